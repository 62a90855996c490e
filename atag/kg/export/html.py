"""A graph with its concepts, as text and as a page."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from typing import get_args

import msgspec

from atag.io.atomic import atomic_path
from atag.kg.graph import Abnormality, Graph
from atag.kg.ontology.concept import AttributeType, Concept


@dataclass(frozen=True, slots=True)
class GraphView:
    graph: Graph
    concepts: Mapping[str, Concept]
    """Those of the graph's nodes, and their parents."""
    focus: Abnormality | None = None

    def __str__(self) -> str:
        return "\n".join(self._neighbourhood(self.focus) if self.focus else self._summary())

    def write_html(self, out: Path | str, *, overwrite: bool = False) -> None:
        """One interactive file that needs no network, and holds counts only."""
        from atag.io.html import render_page

        data = {
            "graph": self.graph,
            "concepts": self.concepts,
            "types": get_args(AttributeType),
            "focus": self.focus and self.focus.name,
        }
        page = render_page(__package__, "graph.html", data=msgspec.to_builtins(data))
        with atomic_path(Path(out), overwrite=overwrite) as draft:
            draft.write_text(page, encoding="utf-8")

    def _summary(self) -> Iterator[str]:
        graph = self.graph
        yield (
            f"{graph.name}: {len(graph.names)} abnormalities, {len(graph.pairs)} attributes, "
            f"{len(graph.edges)} edges\n"
        )
        rows = [("abnormality", "studies", "attributes")]
        for node in sorted(graph.abnormalities, key=lambda node: -node.count):
            names = [b.name for b in sorted(node.attributes, key=lambda b: -b.count)]
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            rows.append((node.name, f"{node.count:,}", ", ".join(names[:5]) + more))
        yield from _columns(rows)

    def _neighbourhood(self, node: Abnormality) -> Iterator[str]:
        yield f"{node.name}: present in {node.count:,} studies, uncertain in {node.uncertain:,}"
        if node.includes:
            yield f"Includes: {', '.join(node.includes)}"
        if concept := self.concepts.get(node.concept):
            yield f"Concept: {concept.id}" + (" (local: RadLex lacks it)" if concept.local else "")
            for id in concept.parents:
                yield f"Is a: {self.concepts[id].name} ({id})"
            if concept.definition:
                yield fill(f"Definition: {concept.definition}", 100)

        by_type = defaultdict(list)
        for attribute in sorted(node.attributes, key=lambda attribute: -attribute.count):
            by_type[attribute.type].append(f"{attribute.name} {attribute.count:,}")
        yield "\nAttributes" if by_type else "\nNo attributes"
        for type in get_args(AttributeType):
            if type in by_type:
                yield f"  {type:8} {', '.join(by_type[type])}"

        edges = [
            (other, f"{edge.count:,}", ", ".join(edge.reasons))
            for edge in sorted(self.graph.edges, key=lambda edge: -edge.count)
            for one, other in ((edge.source, edge.target), (edge.target, edge.source))
            if one == node.name
        ]
        yield "\nEdges" if edges else "\nNo edges"
        yield from (f"  {line}" for line in _columns(edges))


def _columns(rows: Sequence[tuple[str, str, str]]) -> Iterator[str]:
    width = max((len(name) for name, _, _ in rows), default=0)
    return (f"{name:{width}}  {count:>7}  {rest}".rstrip() for name, count, rest in rows)
