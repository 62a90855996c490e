MATCH (g:Graph) WHERE g.atag_key STARTS WITH $part
RETURN g.name AS name, g.all_splits AS all_splits
ORDER BY name
