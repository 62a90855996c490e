MATCH (a:Attribute)-[edge:LINKED_TO {workspace: $workspace}]->(b:Attribute)
WHERE a.atag_key STARTS WITH $part AND b.atag_key STARTS WITH $part
RETURN a.abnormality AS abnormality, a.name AS source, b.name AS target, edge.reasons AS reasons,
       edge.count AS count
ORDER BY edge.position
