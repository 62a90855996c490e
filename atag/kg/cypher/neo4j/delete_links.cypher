MATCH (source:<Source>)-[link:<Type> {workspace: $workspace}]->(:<Target>)
WHERE source.atag_key STARTS WITH $part
DELETE link
