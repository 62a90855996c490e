"""The queries that a curator finds in Browser. A file's first two lines are its title and help.

Each is set in a form from `browser/`, which takes what she typed and explains an empty answer.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from atag.kg.cypher import statement

FIELDS = (
    *("abnormality", "attribute", "other", "other_attribute", "other_graph"),
    *("concept", "decision", "status", "why"),
)
"""What a curator can fill in, or set as parameters."""

_STUDIES = "Studies"
# By folder: each file, and the fields that it asks for.
_READING: dict[str, dict[str, list[str]]] = {
    "Explore": {
        "overview": [],
        **{name: ["abnormality"] for name in ("abnormality", "attributes", "neighbours", "radlex")},
        "shared": ["other_graph"],
    },
    "Review": {
        name: []
        for name in ("review_abnormalities", "review_attributes", "review_edges", "decisions")
    },
    _STUDIES: {"examples": ["abnormality", "status"], "cohort": ["abnormality", "attribute"]},
}
# The verb, whether it names a second node, the title, and what it does.
_VERBS = (
    ("accept", False, "Accept an {}", "Takes it off the review queue."),
    ("reject", False, "Reject an {}", "Removes it from the graph and from the labels."),
    ("pin", False, "Pin an {}", "Keeps it in the graph, however rare it is."),
    ("merge", True, "Merge an {} into another", "The first then counts as the second."),
    ("remap", False, "Remap an {}", "Ties it to another RadLex concept."),
    ("accept", True, "Accept an {} edge", "Marks the edge between the two as reviewed."),
    ("reject", True, "Reject an {} edge", "Removes the edge between the two."),
    ("link", True, "Add an {} edge", "Joins the two."),
)


@dataclass(frozen=True, slots=True)
class SavedQuery:
    folder: str
    title: str
    help: str
    cypher: str

    @property
    def text(self) -> str:
        return f"// {self.title}\n// {self.help}\n{self.cypher}"


def saved_queries() -> dict[str, SavedQuery]:
    """Every saved query, by title."""
    queries = [
        _reading(folder, name, fields)
        for folder, files in _READING.items()
        for name, fields in files.items()
    ]
    queries += [_deciding(kind, *verb) for kind in ("abnormality", "attribute") for verb in _VERBS]
    undo = _decide("undo", other="decision")
    queries.append(
        SavedQuery("Review", "Undo a decision", "Takes back the one with this id.", undo)
    )
    return {query.title: query for query in queries}


def _form(fields: Sequence[str]) -> str:
    """Binds `asked`. What is typed is never mixed with parameters left from another query."""
    if not fields:
        return "WITH {} AS asked\n"
    blanks = ", ".join(f'{field}: ""' for field in fields)
    parameters = ", ".join(f"{field}: ${field}" for field in fields)
    return statement("browser/form", Blanks=f"{{{blanks}}}", Parameters=f"{{{parameters}}}")


def _reading(folder: str, name: str, fields: Sequence[str]) -> SavedQuery:
    title, help, query = statement(f"saved/{name}").strip().split("\n", 2)
    query = query.replace("$abnormality", "finding_term.node")
    query = query.replace("$other_graph", "asked.other_graph")
    returned = re.split(r"\nORDER BY", query.rpartition("\nRETURN ")[2])[0]
    columns = [expression.split()[-1] for expression in returned.split(",")]
    cypher = _form(fields) + statement(
        "browser/read",
        NeedsStudies=str(folder == _STUDIES).lower(),
        Query=query,
        First=columns[0],
        Columns=", ".join(columns),
    )
    return SavedQuery(folder, title.removeprefix("// "), help.removeprefix("// "), cypher)


def _deciding(kind: str, verb: str, paired: bool, title: str, help: str) -> SavedQuery:
    of_attribute = kind == "attribute"
    second = "other_attribute" if of_attribute else "other"
    other = second if paired else "concept" if verb == "remap" else ""
    cypher = _decide(verb, "abnormality", "attribute" if of_attribute else "", other)
    folder = "Curate attributes" if of_attribute else "Curate abnormalities"
    return SavedQuery(folder, title.format(kind), help, cypher)


def _decide(verb: str, abnormality: str = "", attribute: str = "", other: str = "") -> str:
    """The arguments name the fields that hold those parts of the decision."""
    parts = {"Abnormality": abnormality, "Attribute": attribute, "Other": other}
    values = {part: f"asked.{field}" if field else "''" for part, field in parts.items()}
    form = _form([*filter(None, parts.values()), "why"])
    return form + statement("browser/decide", Verb=verb, **values)
