UNWIND $rows AS row
MATCH (source:<Source> {atag_key: row[0]}), (target:<Target> {atag_key: row[1]})
CREATE (source)-[link:<Type>]->(target)
SET link = row[2]
