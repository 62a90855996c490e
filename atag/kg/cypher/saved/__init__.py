"""The queries that a curator finds in Browser. A file's first two lines are its title and help."""

import json
import re
from dataclasses import dataclass

from atag.kg.cypher import statement

_READING = {
    "Explore": ("overview", "abnormality", "attributes", "neighbours", "radlex", "shared"),
    "Review": ("review_abnormalities", "review_attributes", "review_edges", "decisions"),
    "Studies": ("examples", "cohort"),
}
_EXAMPLES = {
    "abnormality": "pleural effusion",
    "attribute": "left",
    "other": "atelectasis",
    "other_attribute": "small",
    "other_graph": "mimic",
    "concept": "RID34539",
    "decision": "d0123456789",
    "why": "...",
}
_KNOWN = {
    "abnormality": "(a:Abnormality {workspace: $workspace, graph: $graph}) RETURN a.name",
    "attribute": "(b:Attribute {workspace: $workspace, graph: $graph, abnormality: $abnormality})"
    " RETURN b.name",
    "decision": "(d:Decision {workspace: $workspace, graph: $graph}) RETURN d.id",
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
    def parameters(self) -> list[str]:
        """What the curator must set."""
        used = set(re.findall(r"\$(\w+)", self.cypher))
        return [name for name in _EXAMPLES if name in used]

    @property
    def setters(self) -> list[str]:
        """Browser's commands that set those, and leave the other parameters alone."""
        return [f":param {name} => {json.dumps(_EXAMPLES[name])};" for name in self.parameters]

    @property
    def text(self) -> str:
        comments = (self.title, self.help, *self.setters)
        return "".join(f"// {line}\n" for line in comments) + self.cypher


def saved_queries() -> dict[str, SavedQuery]:
    """Every saved query, by title."""
    queries = [_reading(folder, name) for folder, names in _READING.items() for name in names]
    queries += [_deciding(kind, *verb) for kind in ("abnormality", "attribute") for verb in _VERBS]
    undo = _decide("decision", "undo", ["$decision"], "''", "''", "$decision")
    queries.append(
        SavedQuery("Review", "Undo a decision", "Takes back the one with this id.", undo)
    )
    return {query.title: query for query in queries}


def _reading(folder: str, name: str) -> SavedQuery:
    title, help, cypher = statement(f"saved/{name}").split("\n", 2)
    return SavedQuery(folder, title.removeprefix("// "), help.removeprefix("// "), cypher)


def _deciding(kind: str, verb: str, paired: bool, title: str, help: str) -> SavedQuery:
    """Each form has a query of its own, so that a parameter left from another cannot change it."""
    of_attribute = kind == "attribute"
    second = "$other_attribute" if of_attribute else "$other"
    other = second if paired else "$concept" if verb == "remap" else "''"
    needed = [f"${kind}", second] if paired else [f"${kind}"]
    if verb in ("pin", "merge"):  # the first may be too rare to be in the graph
        del needed[0]
    attribute = "$attribute" if of_attribute else "''"
    cypher = _decide(kind, verb, needed, "$abnormality", attribute, other)
    folder = "Curate attributes" if of_attribute else "Curate abnormalities"
    return SavedQuery(folder, title.format(kind), help, cypher)


def _decide(
    kind: str, verb: str, needed: list[str], abnormality: str, attribute: str, other: str
) -> str:
    return statement(
        "saved/decide",
        Kind=kind,
        Known=_KNOWN[kind],
        Needed=f"[{', '.join(needed)}]",
        Verb=verb,
        Abnormality=abnormality,
        Attribute=attribute,
        Other=other,
    )
