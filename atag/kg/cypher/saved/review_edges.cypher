// Edges that await review
// Those with no decision in force, the most frequent first.
MATCH (a:Abnormality {workspace: $workspace, graph: $graph})-[edge:LINKED_TO]->(b:Abnormality)
WHERE NOT EXISTS {
  MATCH (d:Decision {workspace: $workspace, graph: $graph, standing: true, attribute: ''})
  WHERE (d.abnormality = a.name AND d.other = b.name) OR (d.abnormality = b.name AND d.other = a.name)
}
RETURN a.name AS abnormality, b.name AS other, edge.count AS studies, edge.reasons AS reasons
ORDER BY studies DESC, abnormality, other
