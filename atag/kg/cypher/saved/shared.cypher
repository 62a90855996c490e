// What two datasets share
// The abnormalities that both graphs have, with the attributes that both give them.
MATCH (a:Abnormality {workspace: $workspace, graph: $graph}),
      (b:Abnormality {workspace: $workspace, graph: $other_graph})
WHERE a.name = b.name
OPTIONAL MATCH (a)-[:HAS_ATTRIBUTE]->(mine:Attribute)
WHERE EXISTS { MATCH (b)-[:HAS_ATTRIBUTE]->(theirs:Attribute) WHERE theirs.name = mine.name }
RETURN a.name AS abnormality, a.count AS studies, b.count AS studies_in_other,
       collect(mine.name) AS attributes
ORDER BY studies DESC, abnormality
