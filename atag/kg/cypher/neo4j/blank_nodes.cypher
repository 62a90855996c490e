// A node that is retired instead of deleted must keep no patient data.
UNWIND $keys AS key
MATCH (node:<Label> {atag_key: key})
SET node = {atag_key: key}
