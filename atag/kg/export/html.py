"""A graph with its concepts, as text and as a page."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import fill
from typing import get_args

import msgspec

from atag.io.atomic import atomic_path
from atag.kg.graph import Abnormality, Graph
from atag.kg.ontology.concept import AttributeType, Concept


def count_unit(graph: Graph) -> str:
    """What the graph's counts count."""
    return "studies of all splits" if graph.all_splits else "training studies"


@dataclass(frozen=True, slots=True)
class GraphView:
    graph: Graph
    concepts: Mapping[str, Concept]
    """Those of the graph's nodes, and their parents."""
    focus: Abnormality | None = None
    synonyms: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)
    """Other phrases by which the page's search finds a name."""

    def __str__(self) -> str:
        return "\n".join(self._neighbourhood(self.focus) if self.focus else self._summary())

    def write_html(self, out: Path | str, *, overwrite: bool = False) -> None:
        """Write one interactive file that needs no network, and holds counts only.

        >>> show("iu").write_html("iu.html")
        """
        from atag.io.html import render_page

        data = {
            "graph": self.graph,
            "concepts": self.concepts,
            "synonyms": self._synonyms(),
            "unit": count_unit(self.graph),
            "types": get_args(AttributeType),
            "focus": self.focus and self.focus.name,
        }
        page = render_page(__package__, "graph.html", data=msgspec.to_builtins(data))
        with atomic_path(Path(out), overwrite=overwrite) as draft:
            draft.write_text(page, encoding="utf-8")

    def _synonyms(self) -> dict[str, list[str]]:
        """The lexicon's and RadLex's other phrases for each name in the graph, shortest first."""
        phrases: dict[str, set[str]] = defaultdict(set)
        for record in self.graph.nodes.values():
            for name in (record.name, *record.includes):
                phrases[name].update(self.synonyms.get(name, ()))
            if concept := self.concepts.get(record.concept):
                phrases[record.name].update((concept.name, *concept.synonyms))
        return {name: sorted(found, key=lambda p: (len(p), p)) for name, found in phrases.items()}

    def _summary(self) -> Iterator[str]:
        graph = self.graph
        yield (
            f"{graph.name}: {len(graph.names)} abnormalities, {len(graph.pairs)} attributes, "
            f"{len(graph.edges)} edges. Counts are of {count_unit(graph)}.\n"
        )
        rows = [("abnormality", "studies", "attributes")]
        for node in sorted(graph.abnormalities, key=lambda node: -node.count):
            names = [b.name for b in sorted(node.attributes, key=lambda b: -b.count)]
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            rows.append((node.name, f"{node.count:,}", ", ".join(names[:5]) + more))
        yield from _columns(rows)

    def _neighbourhood(self, node: Abnormality) -> Iterator[str]:
        unit = count_unit(self.graph)
        doubt = "" if node.uncertain is None else f", uncertain in {node.uncertain:,}"
        yield f"{node.name}: present in {node.count:,} {unit}{doubt}"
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
