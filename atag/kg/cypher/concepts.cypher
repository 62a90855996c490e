UNWIND $keys AS key
MATCH (c:Concept {atag_key: key})
OPTIONAL MATCH (c)-[:IS_A {workspace: $workspace}]->(parent:Concept)
RETURN c.id AS id, c.name AS name, c.synonyms AS synonyms, c.definition AS definition,
       c.obsolete AS obsolete, collect(parent.id) AS parents
