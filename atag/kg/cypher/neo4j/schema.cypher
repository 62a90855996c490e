// Only ATAG's nodes have atag_key, so this binds nobody else's.
CREATE CONSTRAINT atag_<Label> IF NOT EXISTS FOR (node:<Label>) REQUIRE node.atag_key IS UNIQUE
