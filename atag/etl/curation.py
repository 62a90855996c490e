"""Making decisions, reading the log, and what awaits review."""

from msgspec import Struct

from atag.etl.catalogue.decisions import append_decision, read_log
from atag.etl.catalogue.derivation import Derivation
from atag.etl.catalogue.validation import check_applies, vetted
from atag.etl.graphs import current_catalogue
from atag.kg.curation import Decision, Verb, current_user
from atag.kg.graph import Abnormality
from atag.workspace import Workspace


def decide(
    verb: Verb,
    graph: str | None = None,
    abnormality: str = "",
    attribute: str = "",
    other: str = "",
    *,
    why: str,
    who: str | None = None,
    workspace: Workspace | None = None,
) -> Decision:
    """Record one decision, and apply it to the graphs. `Decision` tells what `other` means."""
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
        log = read_log(catalogue)
        decision = vetted(decision, log, derivation)
        check_applies(decision, log, derivation)
        append_decision(catalogue, decision)
    return decision


def curation_log(graph: str | None = None, workspace: Workspace | None = None) -> list[Decision]:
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
    uncertain: int


def review_queue(graph: str | None = None, workspace: Workspace | None = None) -> list[Unreviewed]:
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
            record.uncertain if isinstance(record, Abnormality) else 0,
        )
        for node, record in nodes.items()
        if node not in reviewed
    ]
    return sorted(queue, key=lambda item: -(item.count + item.uncertain))
