// The graph at a glance
// The abnormalities, joined by their 60 most frequent edges.
MATCH (a:Abnormality {workspace: $workspace, graph: $graph})-[edge:LINKED_TO]->(b:Abnormality)
RETURN a, edge, b
ORDER BY edge.count DESC, a.name, b.name
LIMIT 60
