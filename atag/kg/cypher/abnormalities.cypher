MATCH (a:Abnormality) WHERE a.atag_key STARTS WITH $part
RETURN a.name AS name, a.concept AS concept, a.count AS count, a.uncertain AS uncertain,
       a.includes AS includes
ORDER BY a.position
