// Example sentences
// The status is present, uncertain or absent, or empty for all three. Needs --with-studies.
MATCH (e:Example {workspace: $workspace, dataset: $graph})
WHERE e.abnormality IN finding_term.counts AND toLower(trim(asked.status)) IN ['', e.status]
RETURN e.sentence AS sentence, e.status AS status, e.attributes AS attributes, e.study AS study
ORDER BY CASE status WHEN 'present' THEN 0 WHEN 'uncertain' THEN 1 ELSE 2 END, attributes
