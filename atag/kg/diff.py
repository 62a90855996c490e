"""What differs between two graphs."""

from collections.abc import Iterator
from typing import Any, Literal, get_args

from msgspec import Struct

from atag.kg.graph import Graph

Kind = Literal["abnormality", "attribute", "edge", "attribute edge"]
_COMPARED = ("count", "concept", "includes", "reasons")


class Change(Struct, frozen=True):
    """A node or edge, with the fields that differ. It is None on a side that lacks it."""

    kind: Kind
    name: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None

    def __str__(self) -> str:
        if self.before and self.after:
            fields = (
                f"{field} {_shown(old)} -> {_shown(self.after[field])}"
                for field, old in self.before.items()
            )
            return f"~ {self.kind} {self.name}: {'; '.join(fields)}"
        sign, only = ("-", self.before) if self.before else ("+", self.after or {})
        return f"{sign} {self.kind} {self.name} ({only['count']})"


def _shown(value: object) -> str:
    return f"[{', '.join(value)}]" if isinstance(value, tuple) else str(value)


def _parts(graph: Graph) -> dict[tuple[Kind, str], dict[str, Any]]:
    def fields(record: Struct) -> dict[str, Any]:
        return {field: getattr(record, field) for field in _COMPARED if hasattr(record, field)}

    parts: dict[tuple[Kind, str], dict[str, Any]] = {}
    for node, record in graph.nodes.items():
        parts["attribute" if node.attribute else "abnormality", str(node)] = fields(record)
    for link, edge in graph.links.items():
        parts["attribute edge" if link.source.attribute else "edge", str(link)] = fields(edge)
    return parts


def changes(before: Graph, after: Graph) -> Iterator[Change]:
    """Abnormalities first, then attributes, then edges; each by name."""
    old, new = _parts(before), _parts(after)
    order = get_args(Kind)
    for key in sorted(old.keys() | new.keys(), key=lambda key: (order.index(key[0]), key[1])):
        if key not in old or key not in new:
            yield Change(*key, old.get(key), new.get(key))
        elif differing := [field for field in old[key] if old[key][field] != new[key][field]]:
            was, now = ({field: side[key][field] for field in differing} for side in (old, new))
            yield Change(*key, was, now)
