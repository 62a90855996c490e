// Example sentences
// Sentences that call the abnormality present, uncertain or absent. Needs --with-studies.
MATCH (e:Example {workspace: $workspace, dataset: $graph, abnormality: $abnormality})
RETURN e.status AS status, e.attributes AS attributes, e.sentence AS sentence, e.study AS study
ORDER BY CASE status WHEN 'present' THEN 0 WHEN 'uncertain' THEN 1 ELSE 2 END, attributes
