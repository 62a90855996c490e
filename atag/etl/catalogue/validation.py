"""Checks that a decision makes sense, whether it was typed, read from a file or made in Neo4j."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import get_args

from msgspec.structs import replace

from atag.errors import AtagError
from atag.etl.catalogue.decisions import append_decision, read_log
from atag.etl.catalogue.derivation import Derivation, workspace_ontology
from atag.kg.curation import Decision, Verb, in_force, refusals, undone
from atag.kg.graph import ZHANG, Link, Node
from atag.kg.names import node_named, sibling_named

_NEEDS_OTHER = {
    "link": "the node to link to",
    "merge": "the node to merge into",
    "remap": "the concept's id",
    "undo": "the id of the decision to take back",
}


def record_decision(derivation: Derivation, decision: Decision) -> Decision:
    """Check a decision against the graph as it is now, and add it to the log."""
    log = read_log(derivation.catalogue)
    decision = validated(decision, log, derivation)
    _check_applies(decision, log, derivation)
    append_decision(derivation.catalogue, decision)
    return decision


def validated(decision: Decision, earlier: Sequence[Decision], derivation: Derivation) -> Decision:
    """The decision under the lexicon's own names, with its time in UTC."""
    _check_fields(decision)
    decision = replace(decision, made_at=_in_utc(decision.made_at))
    if decision.verb == "undo":
        target = decision_named(decision.other, earlier)
        undo = replace(decision, graph=target.graph, abnormality="", attribute="", other=target.id)
        refused = refusals(earlier)
        for restored in _restored_by(undo, earlier):
            if restored.id in refused:
                raise AtagError(
                    f"That would bring back `{restored}`, which was refused. {refused[restored.id]}"
                )
        return undo
    if decision.graph == ZHANG:
        raise AtagError("Zhang's graph is a fixed baseline. Curate a dataset's graph, or shared.")

    lexicon = derivation.lexicon(derivation.sources(decision.graph))
    node = node_named(decision.abnormality, decision.attribute, lexicon)
    other = decision.other
    if decision.verb == "remap":
        other = _concept_id(other, derivation)
    elif other and (other := sibling_named(node, other, lexicon).name) == node.name:
        raise AtagError(f"Both names mean {node.name!r}. Name two different nodes.")
    return replace(decision, abnormality=node.abnormality, attribute=node.attribute, other=other)


def _check_applies(decision: Decision, earlier: Sequence[Decision], derivation: Derivation) -> None:
    """Refuse a validated decision that is about something which its graph does not have."""
    if decision.verb == "undo":
        if decision.other in undone(earlier):
            raise AtagError(f"Decision {decision.other} is already undone. See: atag-kg curate log")
        for restored in _restored_by(decision, earlier):
            _check_applies(restored, earlier, derivation)
        return
    name, subject = decision.graph, decision.subject
    node = Node(decision.abnormality, decision.attribute)
    named = [node, node.sibling(decision.other)] if decision.verb == "merge" else [node]
    corrections = derivation.corrections(name)
    for one in subject if isinstance(subject, Link) else named:
        if (survivor := corrections.renamed(one)) != one:
            raise AtagError(f"'{one}' is merged into '{survivor}'. Name that, or undo the merge.")
    if decision.verb == "merge" and corrections.rejects(named[1]):
        raise AtagError(f"'{named[1]}' is rejected. Undo that before you merge into it.")

    needed: list[Node | Link] = [Node(node.abnormality)] if node.attribute else []
    if isinstance(subject, Link):
        needed += subject
    if decision.verb in ("accept", "reject", "remap"):
        needed.append(subject)
    graph = derivation.graph(name)
    there = {*graph.nodes, *graph.links}
    if lacking := next((part for part in needed if part not in there), None):
        state = "already rejected in" if corrections.rejects(lacking) else "not in"
        raise AtagError(
            f"'{lacking}' is {state} the graph {name}. "
            f"See what it has with: atag-kg show --graph {name}"
        )
    last = next((d for d in reversed(derivation.decisions(name)) if d.subject == subject), None)
    if last and str(last) == str(decision):
        raise AtagError(f"`{last}` is already in force, as {last.id} by {last.who}.")


def _restored_by(undo: Decision, earlier: Sequence[Decision]) -> list[Decision]:
    """The decisions that come back into force when an undo is undone."""
    standing = set(in_force(earlier))
    return [decision for decision in in_force([*earlier, undo]) if decision not in standing]


def decision_named(start: str, log: Sequence[Decision]) -> Decision:
    """The decision with this id, or the only one whose id starts so."""
    exact = [decision for decision in log if decision.id == start]
    found = exact or [decision for decision in log if decision.id.startswith(start)]
    if len(found) != 1:
        raise AtagError(
            f"{len(found) or 'No'} decisions have an id that starts with {start!r}. "
            "See their ids with: atag-kg curate log"
        )
    return found[0]


def in_order_made(decisions: Iterable[Decision]) -> list[Decision]:
    """As text, times do not sort: Neo4j writes 0.120 s as `.12Z`, which comes after `.127Z`."""

    def moment(decision: Decision) -> float:
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(decision.made_at).timestamp()
        return 0  # `validated` refuses it

    return sorted(decisions, key=moment)


def _check_fields(decision: Decision) -> None:
    verbs = get_args(Verb)
    if decision.verb not in verbs:
        raise AtagError(f"{decision.verb!r} is no verb of curation. Use one of {', '.join(verbs)}.")
    if decision.verb in _NEEDS_OTHER and not decision.other.strip():
        raise AtagError(f"A decision to {decision.verb} needs {_NEEDS_OTHER[decision.verb]}.")
    if decision.verb == "pin" and decision.other:
        raise AtagError("Only a node can be pinned. To keep an edge, link its nodes.")
    for field, meaning in (("who", "who made it"), ("why", "why it was made")):
        if not getattr(decision, field).strip():
            raise AtagError(f"A decision must say {meaning}. Fill in {field!r}.")


def _in_utc(moment: str) -> str:
    try:
        return datetime.fromisoformat(moment).astimezone(UTC).isoformat(timespec="seconds")
    except (ValueError, OverflowError):
        raise AtagError(
            f"{moment[:40]!r} is not a time in ISO 8601. Write it as 2024-03-01T14:30:00Z."
        ) from None


def _concept_id(typed: str, derivation: Derivation) -> str:
    concepts = workspace_ontology(derivation.catalogue).concepts
    concept = concepts.get(typed.strip()) or concepts.get(typed.strip().upper())
    if concept is None:
        raise AtagError(
            f"This workspace has no concept with the id {typed[:100]!r}. "
            "Give one such as RID34539; for all of RadLex, build with --radlex."
        )
    if concept.obsolete:
        raise AtagError(f"RadLex marks {concept.id} as obsolete. Choose a current concept.")
    return concept.id
