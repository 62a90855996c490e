// Browser styles nodes by label alone.
MATCH (node:Attribute) WHERE node.atag_key STARTS WITH $part
REMOVE node:SideAttribute:PlaceAttribute:SizeAttribute:ChangeAttribute:PatternAttribute
SET node:$(toUpper(left(node.type, 1)) + substring(node.type, 1) + 'Attribute')
