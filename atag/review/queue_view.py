"""What the queue's view shows: the list, and beside it all that is known of one node or edge."""

from collections.abc import Mapping
from functools import partial
from typing import get_args

from markupsafe import Markup

from atag.etl.explanation import explain_in
from atag.io.html import Mark, marked
from atag.kg.explanation import Evidence, Example
from atag.kg.export.html import count_unit
from atag.kg.graph import Abnormality, Attribute, Graph, Link, Node
from atag.review.addresses import Place, address, subject_address
from atag.review.queues import Item, Kind, item_of, items
from atag.review.session import CachedDerivation
from atag.review.studies import keys_of

LISTED = 100  # items on one page
_QUOTED = 3  # examples of each status
_DRAWN = 14  # neighbours


def queue_values(derivation: CachedDerivation, name: str, place: Place) -> dict[str, object]:
    """Without a subject in the address, the item at its place in the list is open."""
    shown = [
        item
        for item in items(derivation, name, place.kind)
        if (place.decided or not item.verb) and place.find.casefold() in item.title.casefold()
    ]
    at = min(place.at, max(len(shown) - 1, 0))
    current = item_of(derivation, name, place.subject) if place.subject else None
    current = current or (shown[at] if shown else None)
    if is_listed := current is not None and current in shown:
        at = shown.index(current)
    stays_listed = is_listed and place.decided and place.kind != "rare"
    filters = {"kind": place.kind, "find": place.find, "decided": place.decided}
    listed = partial(address, "queue", graph=name, **filters)
    return {
        **filters,
        "tabs": {kind: _waiting(derivation, name, kind) for kind in get_args(Kind)},
        "items": shown,
        "first": at - at % LISTED,
        "size": LISTED,
        "listed": listed,
        "current": current,
        "previous": shown[at - 1] if at else None,
        "following": next(iter(shown[at + is_listed :]), None),
        "after": listed(at=at + stays_listed),
        **(_details(derivation, name, current) if current else {}),
    }


def _waiting(derivation: CachedDerivation, name: str, kind: Kind) -> int | None:
    """Rare findings wait for nothing."""
    return None if kind == "rare" else sum(not each.verb for each in items(derivation, name, kind))


def _details(derivation: CachedDerivation, name: str, item: Item) -> dict[str, object]:
    graph, sources = derivation.graph(name), derivation.sources(name)
    explanation = explain_in(derivation, name, **item.names, examples=_QUOTED)
    # What the graph leaves out has no edges, and is drawn with what it is seen with.
    together = derivation.tally(name).links if explanation.count is None else {}
    cited = [example.study for each in explanation.evidence for example in each.examples]

    def reports_of(evidence: Evidence) -> str:
        return address(
            "reports",
            graph=evidence.dataset,
            finding=item.names["abnormality"],
            attribute=item.names["attribute"],
            status=evidence.status,
            exact=True,
            origin=evidence.origin != "text" and evidence.origin,
            split=not derivation.datasets[evidence.dataset].all_splits and "train",
        )

    return {
        "explanation": explanation,
        "counted": sum(len(derivation.keys(d, all_splits=d.all_splits)) for d in sources),
        "unit": count_unit(graph),
        "threshold": name in derivation.datasets and sources[0].min_count,
        "keys": {d.name: keys_of(derivation.catalogue, d.name, cited) for d in sources},
        "quoted": _quoted,
        "reports_of": reports_of,
        "picture": _picture(graph, item, together),
    }


def _quoted(example: Example, status: str) -> Markup:
    text = " … ".join(example.sentences)
    starts = ((text.find(words), len(words)) for words in example.words)
    return marked(text, [Mark(start, start + size, status) for start, size in starts if start >= 0])


def _picture(graph: Graph, item: Item, together: Mapping[Link, int]) -> dict[str, object]:
    """The item's neighbourhood, as `Drawing` takes it."""
    records = graph.nodes
    counts = dict.fromkeys(item.nodes, item.count) | {n: r.count for n, r in records.items()}
    pairs = {(one, another): edge.count for (one, another), edge in graph.links.items()}
    pairs |= {(a, b): count for (a, b), count in together.items() if item.subject in (a, b)}
    pairs |= {(Node(n.abnormality), n): count for n, count in counts.items() if n.attribute}
    near = [pair for pair in pairs if pair[0] in item.nodes or pair[1] in item.nodes]
    near.sort(key=lambda pair: -pairs[pair])
    if item.nodes[0].attribute:  # then the abnormality's other attributes
        owner = Node(item.nodes[0].abnormality)
        near += [(a, b) for a, b in pairs if a == owner and b.attribute and b not in item.nodes]
    around = dict.fromkeys([*item.nodes, *(n for pair in near for n in pair if n in counts)])
    nodes = list(around)[: _DRAWN + 1]
    return {
        "unit": count_unit(graph),
        "left_off": len(around) - len(nodes),
        "nodes": [
            {
                "name": node.name,
                "count": counts[node],
                "kind": _kind(records.get(node)),
                "href": subject_address(graph.name, node),
                "current": node in item.nodes,
            }
            for node in nodes
        ],
        "edges": [
            {
                "ends": [nodes.index(a), nodes.index(b)],
                "count": pairs[a, b],
                "href": a.sibling(b.name) == b and subject_address(graph.name, Link(a, b)),
                "current": (a, b) == item.subject,
            }
            for a, b in near
            if a in nodes and b in nodes
        ],
    }


def _kind(record: Abnormality | Attribute | None) -> str:
    if isinstance(record, Attribute):
        return record.type
    return "abnormality" if record else "left out"
