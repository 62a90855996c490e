"""Making decisions, reading the log, and what awaits review."""

from msgspec import Struct

from atag.etl.catalogue.decisions import read_log
from atag.etl.catalogue.derivation import Derivation
from atag.etl.catalogue.validation import record_decision
from atag.etl.graphs import current_catalogue
from atag.kg.curation import Decision, Verb, current_user
from atag.kg.graph import Abnormality
from atag.workspace import WorkspaceLike


def decide(
    verb: Verb,
    graph: str | None = None,
    abnormality: str = "",
    attribute: str = "",
    other: str = "",
    *,
    why: str,
    who: str | None = None,
    workspace: WorkspaceLike = None,
) -> Decision:
    """Record one curation decision, and apply it to the graphs.

    Args:
        verb: accept, reject, pin, link, merge, remap or undo.
        graph: A dataset, `shared` or `union`. It may be left out if there is one dataset.
        abnormality: Its name, a synonym or its concept id.
        attribute: With one, the decision is about that attribute of the abnormality.
        other: The far end of an edge, the node to merge into, the concept to remap to, or the id
            of the decision to undo.
        why: The reason, for the log.
        who: By default `ATAG_USER`, or the login name.

    Example:
        decide("merge", "iu", "mass", other="nodule", why="They differ only in size")
    """
    with current_catalogue(workspace, write=True) as catalogue:
        derivation = Derivation(catalogue)
        decision = Decision(
            graph=graph or ("" if verb == "undo" else derivation.dataset(None).name),
            verb=verb,
            abnormality=abnormality,
            attribute=attribute,
            other=other,
            who=current_user() if who is None else who,
            why=why,
        )
        return record_decision(derivation, decision)


def curation_log(graph: str | None = None, workspace: WorkspaceLike = None) -> list[Decision]:
    """Every decision, oldest first. `in_force` tells which of them stand."""
    with current_catalogue(workspace) as catalogue:
        log = read_log(catalogue)
        if graph and all(decision.graph != graph for decision in log):
            Derivation(catalogue).sources(graph)  # a mistyped name is not an empty log
    return [decision for decision in log if graph in (None, decision.graph)]


class Unreviewed(Struct, frozen=True):
    abnormality: str
    attribute: str
    concept: str
    count: int
    uncertain: int | None
    """None for an attribute, and where the labels carry no doubt."""


def review_queue(graph: str | None = None, workspace: WorkspaceLike = None) -> list[Unreviewed]:
    """The nodes that no standing decision is about, the most often present or suspected first."""
    with current_catalogue(workspace) as catalogue:
        derivation = Derivation(catalogue)
        name = graph or derivation.dataset(None).name
        nodes = derivation.graph(name).nodes
        reviewed = {decision.subject for decision in derivation.decisions(name)}
    queue = [
        Unreviewed(
            *node,
            record.concept,
            record.count,
            record.uncertain if isinstance(record, Abnormality) else None,
        )
        for node, record in nodes.items()
        if node not in reviewed
    ]
    return sorted(queue, key=lambda item: -(item.count + (item.uncertain or 0)))
