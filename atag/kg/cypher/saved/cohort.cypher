// Studies with a finding
// Up to 1,000 studies that have the abnormality, or a subtype, with the attribute. Needs --with-studies.
MATCH (:Abnormality {workspace: $workspace, graph: $graph, name: $abnormality})-[:MEANS]->(c:Concept)
MATCH (c)<-[:IS_A*0..]-(:Concept)<-[finding:HAS_FINDING {status: 'present'}]-(s:Study {dataset: $graph})
WHERE $attribute IN finding.attributes
RETURN DISTINCT s.id AS study, s.patient AS patient, s.split AS split
LIMIT 1000
