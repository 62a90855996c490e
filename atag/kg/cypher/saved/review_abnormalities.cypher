// Abnormalities that await review
// Those with no decision in force. The most often reported or suspected come first.
MATCH (a:Abnormality {workspace: $workspace, graph: $graph})
WHERE NOT EXISTS {
  MATCH (d:Decision {workspace: $workspace, graph: $graph, standing: true, attribute: ''})
  WHERE d.abnormality = a.name AND (d.other = '' OR d.verb = 'remap')
}
RETURN a.name AS abnormality, a.count AS present, a.uncertain AS uncertain, a.concept AS concept
ORDER BY present + coalesce(uncertain, 0) DESC, abnormality
