// A decision has a position once the catalogue holds it.
MATCH (d:Decision) WHERE d.atag_key STARTS WITH $part AND d.position IS NULL
RETURN d.id AS id, d.graph AS graph, d.verb AS verb, d.abnormality AS abnormality,
       d.attribute AS attribute, d.other AS other, d.who AS who, d.made_at AS made_at, d.why AS why
ORDER BY made_at, id
