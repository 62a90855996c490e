"""Refuses the Cypher that reaches past the graph.

Both databases keep a reader from changing the graph. Yet a reader may still export files, fetch
URLs, install extensions, call procedures or manage users, so those are stopped here.
"""

import re

from atag.errors import AtagError

_TEXT_OR_COMMENT = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|//[^\r\n]*|/\*[^*]*\*/""", re.DOTALL
)
_OPENING = re.compile(
    r"\s*((EXPLAIN|PROFILE)\s+)?(MATCH|OPTIONAL|WITH|UNWIND|RETURN|CALL|SHOW)\b", re.IGNORECASE
)
_SCHEMA_CALL = re.compile(
    r"""\bCALL\s+(
        db\.(labels|relationshipTypes|propertyKeys|schema\.\w+)
      | show_tables | show_connection | table_info
    )(?=\s*\(|\s+YIELD\b|\s*$)""",
    re.IGNORECASE | re.VERBOSE,
)
_FORBIDDEN = re.compile(
    r"""(?<![A-Z_])(
        (?<![.$])CALL(?![A-Z_])(?!\s*[{(])  # a procedure, as opposed to a subquery
      | LOAD\s+(CSV|FROM|WITH|EXTENSION)
      | TERMINATE\s+TRANSACTION
      | [A-Z_]\w*\s*\.\s*\w+\s*\.\s*\w+\s*\(  # plug-ins' functions may run Cypher
    )""",
    re.IGNORECASE | re.VERBOSE,
)

REFUSAL = "A query can only read the graph. To change the graph, use `atag-kg curate`."


def check_read_only(cypher: str) -> None:
    # Neo4j expands these before it looks for quotes, so they could hide a clause.
    if re.search(r"\\u", cypher, re.IGNORECASE):
        raise AtagError("A query cannot hold \\u escapes. Type the character itself.")
    code = _TEXT_OR_COMMENT.sub(_stand_in, cypher).strip().removesuffix(";")
    if "/*" in code:  # the two databases disagree on where such a comment ends
        raise AtagError("A /* comment */ cannot hold an asterisk. Use // instead.")
    if ";" in code:
        raise AtagError("Give one query at a time.")
    if not _OPENING.match(code):
        raise AtagError(f"{REFUSAL} A query starts with MATCH, WITH, UNWIND or RETURN.")
    if _FORBIDDEN.search(_SCHEMA_CALL.sub(" ", code)):
        raise AtagError(f"{REFUSAL} Procedures, plug-ins, files and URLs are out of its reach.")


def _stand_in(match: re.Match[str]) -> str:
    """Nothing for a comment, and a name for anything quoted. A quoted name keeps its dots."""
    if match[0].startswith("/"):
        return " "
    dots = match[0].count(".") if match[0].startswith("`") else 0
    return f" _{'._' * dots} "
