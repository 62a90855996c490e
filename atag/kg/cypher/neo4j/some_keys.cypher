MATCH (node:<Label>) WHERE node.atag_key STARTS WITH $part
RETURN node.atag_key LIMIT 2000
