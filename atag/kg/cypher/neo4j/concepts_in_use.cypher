// The concepts that have a relationship, label or property which is not the ontology's own.
MATCH (concept:Concept) WHERE concept.atag_key STARTS WITH $part AND (
  size(labels(concept)) > 1 OR any(key IN keys(concept) WHERE NOT key IN $properties) OR EXISTS {
    (concept)-[link]-()
    WHERE NOT (type(link) IN ['IS_A', 'RELATED_TO'] AND coalesce(link.workspace, '') = $workspace)
  })
RETURN concept.atag_key AS key
