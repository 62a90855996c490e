"""Neo4j's bulk load: each part changes at once, in transactions that a hosted server allows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from neo4j import ManagedTransaction, Result, Session

from atag.kg.cypher import statement
from atag.kg.store.rows import LINK_TYPES, LinkType, Part

Item = TypeVar("Item")

STAGES = (_INCOMING := "IncomingConcept", _OUTGOING := "OutgoingConcept")
_BATCH_ROWS = 5_000


def constrain(transaction: ManagedTransaction, labels: Iterable[str]) -> None:
    for label in sorted(labels):
        transaction.run(statement("neo4j/schema", Label=label))


def load(transaction: ManagedTransaction, part: Part) -> None:
    """Nodes are updated in place, so whatever others have tied to them stays."""
    for type in LINK_TYPES:
        if type.source in part.labels:
            _run(transaction, part, "delete_links", type.identifiers)
    stored = {
        label: set(_run(transaction, part, "keys", {"Label": label}).value()[0])
        for label in part.labels
    }
    for label, keys in stored.items():
        if stale := keys.difference(row["atag_key"] for row in part.nodes[label]):
            _run(transaction, part, "delete_nodes", {"Label": label, "Kind": label}, keys=[*stale])
    for label, nodes in part.nodes.items():
        query = "create_nodes" if stored.get(label) == set() else "merge_nodes"
        for batch in _batches(nodes):
            _run(transaction, part, query, {"Label": label}, rows=batch)
    for type, links in part.links.items():
        for some in _batches(links):
            _run(transaction, part, "create_links", type.identifiers, rows=some)
    if "Attribute" in part.labels:
        _run(transaction, part, "label_attributes", {})


def swap_ontology(session: Session, ontology: Part) -> None:
    """All of RadLex is too much for one transaction, but changing its nodes' labels is not.

    So the new concepts are loaded under another label, and one transaction swaps them in.
    That also updates in place the few to which anything else is tied.
    """

    def write(query: str, identifiers: dict[str, str], rows: Sequence[object]) -> None:
        for batch in _batches(rows):
            session.execute_write(
                lambda writing, rows: _run(
                    writing, ontology, query, identifiers, rows=rows
                ).consume(),
                batch,
            )

    def label_of(key: str) -> str:
        return "Concept" if key in in_use else _INCOMING

    def swap(transaction: ManagedTransaction) -> None:
        outgoing = {"Label": "Concept", "New": _OUTGOING}
        _run(transaction, ontology, "relabel_nodes", outgoing, kept=[*in_use])
        load(transaction, in_place)
        _run(
            transaction, ontology, "relabel_nodes", {"Label": _INCOMING, "New": "Concept"}, kept=[]
        )

    for stage in STAGES:  # what an interrupted load left
        delete_all(session, ontology, stage, kind="Concept")
    concepts = ontology.nodes["Concept"]
    own = [*concepts[0]] if concepts else []
    in_use = set(
        session.execute_read(
            lambda reading: _run(reading, ontology, "concepts_in_use", {}, properties=own).value()
        )
    )

    in_place = Part(ontology.workspace, ontology.path, ontology.labels)
    incoming = Part(ontology.workspace, ontology.path, ())
    in_place.nodes["Stamp"] = ontology.nodes["Stamp"]
    for row in concepts:
        part = in_place if row["atag_key"] in in_use else incoming
        part.nodes[label_of(row["atag_key"])].append(row)
    for type, links in ontology.links.items():
        for link in links:
            part = in_place if link[0] in in_use else incoming
            part.links[LinkType(label_of(link[0]), type.name, label_of(link[1]))].append(link)

    write("create_nodes", {"Label": _INCOMING}, incoming.nodes[_INCOMING])
    for type, links in incoming.links.items():
        write("create_links", type.identifiers, links)
    session.execute_write(swap)
    delete_all(session, ontology, _OUTGOING, kind="Concept")


def delete_all(
    session: Session, part: Part, label: str, *, kind: str = "", blank: bool = False
) -> None:
    """Delete a part's nodes of one label, some at a time.

    One that others use is retired as its `kind`, and with `blank` loses its properties.
    """

    def delete_some(transaction: ManagedTransaction) -> bool:
        keys = _run(transaction, part, "some_keys", {"Label": label}).value()
        if blank:
            _run(transaction, part, "blank_nodes", {"Label": label}, keys=keys)
        _run(transaction, part, "delete_nodes", {"Label": label, "Kind": kind or label}, keys=keys)
        return bool(keys)

    while session.execute_write(delete_some):
        pass


def _run(
    transaction: ManagedTransaction,
    part: Part,
    query: str,
    identifiers: dict[str, str],
    **parameters: object,
) -> Result:
    cypher = statement(f"neo4j/{query}", **identifiers)
    return transaction.run(cypher, parameters, workspace=part.workspace, part=part.prefix)


def _batches(rows: Sequence[Item]) -> Iterator[Sequence[Item]]:
    for start in range(0, len(rows), _BATCH_ROWS):
        yield rows[start : start + _BATCH_ROWS]
