"""The graph as JSON, written and read back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from atag.errors import AtagError, refuse_newer
from atag.io.atomic import UNDECODABLE
from atag.kg.graph import Edge, Graph

FORMAT = 1


def to_document(graph: Graph) -> dict[str, Any]:
    """`edges` are pairs of names; `edge_details` has their reasons and counts."""
    document = {"format": FORMAT, **msgspec.to_builtins(graph)}
    for holder in (document, *document["abnormalities"]):
        holder.pop("uncertain", None)
        holder["edge_details"] = holder["edges"]
        holder["edges"] = [(edge["source"], edge["target"]) for edge in holder["edges"]]
    return document


def write_json(graph: Graph) -> bytes:
    return msgspec.json.format(msgspec.json.encode(to_document(graph))) + b"\n"


class _Edges(msgspec.Struct):
    edges: list[tuple[str, str]] = []
    edge_details: list[Edge] = []

    def detailed(self) -> list[Edge]:
        details = {frozenset((edge.source, edge.target)): edge for edge in self.edge_details}
        pairs = {frozenset(pair): pair for pair in self.edges if pair[0] != pair[1]}
        return [details.get(key) or Edge(*pair) for key, pair in pairs.items()]


class _Outline(_Edges):
    format: int = FORMAT
    abnormalities: list[_Edges] = []


def from_document(document: dict[str, Any], path: Path) -> Graph:
    """The pairs in `edges` decide what is joined, so that a user need edit only those."""
    try:
        outline = msgspec.convert(document, _Outline)
        refuse_newer(f"The graph {path}", outline.format, FORMAT)
        holders = (document, *document.get("abnormalities", ()))
        for holder, edges in zip(holders, (outline, *outline.abnormalities), strict=True):
            holder["edges"] = msgspec.to_builtins(edges.detailed())
        graph = msgspec.convert({"name": path.stem} | document, Graph)
    except msgspec.ValidationError as error:
        raise not_a_graph(path, error) from None
    _check_names(graph.names, graph.edges, path)
    for abnormality in graph.abnormalities:
        _check_names([b.name for b in abnormality.attributes], abnormality.edges, path)
    return graph


def parse_document(content: str | bytes, path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(content, type=dict[str, Any])
    except UNDECODABLE as error:
        raise not_a_graph(path, error) from None


def not_a_graph(path: Path, cause: object) -> AtagError:
    return AtagError(
        f"{path} is not a graph that can be read ({cause}). "
        "Make one with: atag-kg export --graph NAME --format json (or dgl)"
    )


def _check_names(names: Sequence[str], edges: Sequence[Edge], path: Path) -> None:
    known: set[str] = set()
    for name in names:
        if not name or name in known:
            raise AtagError(
                f"{path} has an empty or repeated node name, {name!r}. Remove that node."
            )
        known.add(name)
    for edge in edges:
        if not known.issuperset((edge.source, edge.target)):
            raise AtagError(
                f"{path} joins {edge.source!r} and {edge.target!r} but lacks one of those nodes. "
                "Remove the edge, or add the node."
            )
