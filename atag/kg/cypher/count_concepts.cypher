MATCH (concept:Concept) WHERE concept.atag_key STARTS WITH $part
RETURN count(concept) AS concepts
