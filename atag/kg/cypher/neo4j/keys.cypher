MATCH (node:<Label>) WHERE node.atag_key STARTS WITH $part
RETURN collect(node.atag_key) AS keys
