UNWIND $rows AS row
MERGE (node:<Label> {atag_key: row.atag_key})
SET node += row
