// Studies with a finding
// As `atag-kg cohort` finds them, up to 1,000. The attribute may stay empty. Needs --with-studies.
MATCH (c:Concept) WHERE c.atag_key IN finding_term.concept_keys
MATCH (c)<-[finding:HAS_FINDING {status: 'present'}]-(s:Study {dataset: $graph})
WHERE attribute_term IS NULL OR any(name IN finding.attributes WHERE name IN attribute_term.covers
  OR finding_term.name + '/' + name IN attribute_term.covers)
WITH collect(DISTINCT s) AS studies
UNWIND studies[..1000] AS s
RETURN s.id AS study, s.patient AS patient, s.split AS split, size(studies) AS total
ORDER BY study
