// An abnormality's edges
// What it is joined to, why, and how many studies have both.
MATCH (a:Abnormality {workspace: $workspace, graph: $graph, name: $abnormality})
MATCH (a)-[edge:LINKED_TO]-(b:Abnormality)
RETURN b.name AS other, edge.count AS studies, edge.reasons AS reasons
ORDER BY studies DESC, other
