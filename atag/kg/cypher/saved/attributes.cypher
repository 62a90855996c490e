// Attributes by type and count
// The same as a table: side, place, size or severity, change and pattern.
MATCH (b:Attribute {workspace: $workspace, graph: $graph, abnormality: $abnormality})
RETURN b.type AS type, b.name AS attribute, b.count AS studies, b.concept AS concept
ORDER BY type, studies DESC, attribute
