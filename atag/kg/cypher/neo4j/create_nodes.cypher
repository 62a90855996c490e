UNWIND $rows AS row
CREATE (node:<Label>)
SET node = row
