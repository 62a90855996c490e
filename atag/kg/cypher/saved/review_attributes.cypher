// Attributes that await review
// Those with no decision in force, the most frequent first.
MATCH (b:Attribute {workspace: $workspace, graph: $graph})
WHERE NOT EXISTS {
  MATCH (d:Decision {workspace: $workspace, graph: $graph, standing: true})
  WHERE d.abnormality = b.abnormality AND d.attribute = b.name AND (d.other = '' OR d.verb = 'remap')
}
RETURN b.abnormality AS abnormality, b.name AS attribute, b.type AS type, b.count AS studies
ORDER BY studies DESC, abnormality, attribute
