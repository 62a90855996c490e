MATCH (loaded:Evidence) WHERE loaded.atag_key STARTS WITH $part
RETURN loaded.dataset AS dataset, loaded.revision AS revision
