MATCH (node:<Label>) WHERE node.atag_key STARTS WITH $part AND NOT node.atag_key IN $kept
REMOVE node:<Label> SET node:<New>
