// Deleting a node would take other people's relationships to it along, so such a node is retired.
UNWIND $keys AS key
MATCH (node:<Label> {atag_key: key})
CALL (node) { MATCH (node)-[link {workspace: $workspace}]-() DELETE link }
WITH node, EXISTS { (node)--() } AS used
FOREACH (_ IN CASE WHEN used THEN [1] ELSE [] END |
  REMOVE node:<Label>, node.atag_key, node.workspace SET node:Retired<Kind>)
FOREACH (_ IN CASE WHEN used THEN [] ELSE [1] END | DELETE node)
