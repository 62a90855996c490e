WITH *, [kind IN ['abnormality', 'attribute'] | head(COLLECT {
  MATCH (term:Term {workspace: $workspace, graph: $graph, kind: kind})
  WHERE replace(toLower(trim(asked[kind])), '-', ' ') IN term.phrases RETURN term
})] AS terms
WITH asked, terms[0] AS finding_term, terms[1] AS attribute_term
WITH *, CASE
  WHEN NOT EXISTS { (:Graph {workspace: $workspace, name: $graph}) }
    THEN 'There is no graph named "' + $graph + '". Choose one with :param graph => "NAME"'
  WHEN asked.abnormality IS NOT NULL AND finding_term IS NULL
    THEN 'No abnormality is named "' + asked.abnormality + '".'
  WHEN asked.attribute <> '' AND attribute_term IS NULL
    THEN 'No attribute is named "' + asked.attribute + '".'
  WHEN NOT toLower(trim(asked.status)) IN ['', 'present', 'uncertain', 'absent']
    THEN 'The status is present, uncertain or absent, or empty for all three.'
  WHEN asked.other_graph IS NOT NULL AND NOT EXISTS { (:Graph {workspace: $workspace, name: asked.other_graph}) }
    THEN 'There is no graph named "' + asked.other_graph + '".'
  WHEN <NeedsStudies> AND NOT EXISTS { (:Evidence {workspace: $workspace, dataset: $graph}) }
    THEN 'No studies of ' + $graph + ' are loaded. For a dataset, run: atag-kg serve --with-studies'
  WHEN NOT <NeedsStudies> AND finding_term IS NOT NULL
    AND NOT EXISTS { (:Abnormality {workspace: $workspace, graph: $graph, name: finding_term.node}) }
    THEN 'The graph ' + $graph + ' has no ' + finding_term.node + ': it is too rare, or was rejected.'
END AS fault
OPTIONAL CALL (asked, finding_term, attribute_term, fault) {
WITH 1 AS checked WHERE fault IS NULL
<Query>
}
RETURN coalesce(<First>, fault, 'There are none.') AS <Columns>
