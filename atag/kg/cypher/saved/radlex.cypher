// RadLex parents and definition
// The abnormality's concept and those above it. A local concept is one that RadLex lacks.
MATCH (a:Abnormality {workspace: $workspace, graph: $graph, name: $abnormality})
MATCH (a)-[:MEANS]->(own:Concept)
MATCH steps = (own)-[:IS_A*0..20]->(c:Concept)
RETURN min(length(steps)) AS level, c.id AS id, c.name AS name, c.local AS local,
       c.definition AS definition
ORDER BY level, id
