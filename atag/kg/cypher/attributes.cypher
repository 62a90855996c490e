MATCH (b:Attribute) WHERE b.atag_key STARTS WITH $part
RETURN b.abnormality AS abnormality, b.name AS name, b.concept AS concept, b.type AS type,
       b.count AS count, b.includes AS includes
ORDER BY b.position
