import pytest

from atag.errors import AtagError
from atag.kg.store.read_only import check_read_only


@pytest.mark.parametrize(
    "cypher",
    [
        "",
        "CREATE USER someone SET PASSWORD 'password'",
        "/* MATCH */ INSTALL json",
        "EXPLAIN COPY (RETURN 1) TO 'a.csv'",
        "ATTACH 'other.lbdb' AS other (dbtype lbug)",
        "CALL apoc.export.csv.all('a.csv', {})",
        "call/**/`db`.createLabel('A')",
        "CALL db.labels() YIELD label CALL db.checkpoint() RETURN label",
        "CALL db.labels.more()",
        "CALL { CALL db.checkpoint() }",
        "CALL threads = 1",
        "WITH 1 AS a LOAD/**/FROM 'a.csv' RETURN *",
        "RETURN `apoc`.cypher . runFirstColumnSingle('RETURN 1', {})",
        "RETURN `apoc.cypher.runFirstColumnSingle`('RETURN 1', {})",
        "SHOW TRANSACTIONS YIELD transactionId AS id TERMINATE TRANSACTION id",
        "RETURN '\\\\'; COPY (RETURN 1) TO 'a.csv' //'",
        "RETURN 1 /* a **/ ' */ ; COPY (RETURN 1) TO \"a.csv\" //'",
        "WITH 1 AS a \\u0043ALL db.checkpoint() RETURN a",
    ],
)
def test_refused(cypher):
    with pytest.raises(AtagError):
        check_read_only(cypher)


@pytest.mark.parametrize(
    "cypher",
    [
        "// it's a comment; CALL me\nmatch (c:Concept) return c.name;  ",
        "MATCH (c {name: 'load from; call'}) RETURN c.call AS `call x`, \"it's\", $call",
        "MATCH (a) CALL (a) { RETURN 1 AS recall } RETURN recall",
        "CALL db.labels()",
        "CALL db.schema.visualization",
        "CALL show_tables() RETURN *",
        "RETURN duration.between(date(), date())",
    ],
)
def test_allowed(cypher):
    assert check_read_only(cypher) is None
