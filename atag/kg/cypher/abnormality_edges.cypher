MATCH (a:Abnormality)-[edge:LINKED_TO {workspace: $workspace}]->(b:Abnormality)
WHERE a.atag_key STARTS WITH $part AND b.atag_key STARTS WITH $part
RETURN a.name AS source, b.name AS target, edge.reasons AS reasons, edge.count AS count
ORDER BY edge.position
