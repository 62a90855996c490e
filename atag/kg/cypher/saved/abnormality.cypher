// An abnormality and its attributes
// Attributes are coloured by type, and each arrow has its number of studies.
MATCH (a:Abnormality {workspace: $workspace, graph: $graph, name: $abnormality})
OPTIONAL MATCH (a)-[has:HAS_ATTRIBUTE]->(b:Attribute)
RETURN a, has, b
