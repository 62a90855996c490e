MATCH (source:<Source>)-[row:<Type>]->(target:<Target>)
RETURN source.atag_key AS source, target.atag_key AS target, row.*
