"""The graph as one file for `dgl.load_graphs`.

Graph 0 joins the abnormalities, and graph i the attributes of abnormality i. In each, node 0 is the
global node, edges run both ways, and every node has a self-loop. The label `names` holds the JSON
export as UTF-8 bytes. A checksum follows, which DGL ignores.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
import numpy as np

from atag.errors import AtagError, require
from atag.kg.export.json_file import from_document, not_a_graph, parse_document, to_document
from atag.kg.graph import Abnormality, Attribute, Edge, Graph

_MAGIC = (0xDD2E4FF046B4A13F).to_bytes(8, "little")
# DGL pads its header with whatever lay in memory, which has no place in a file to be shared.
_HEADER, _PADDED_HEADER = 32, 4096
_CHECKSUM = b"\0atag-sha256:"


def _dgl() -> ModuleType:
    if sys.version_info >= (3, 12) and not find_spec("dgl"):
        raise AtagError(
            "DGL files need DGL 1.1.3, which has no build for Python 3.12 or later. Use Python "
            "3.11, or the JSON format, which holds the same graph."
        )
    os.environ.setdefault("DGLBACKEND", "pytorch")  # or DGL writes a settings file in the home
    return require("dgl", extra="dgl")


def is_dgl(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(_MAGIC)) == _MAGIC


def write_dgl(graph: Graph) -> bytes:
    dgl = _dgl()
    graphs = [
        _to_dgl(graph.abnormalities, graph.edges),
        *(_to_dgl(a.attributes, a.edges) for a in graph.abnormalities),
    ]
    names = np.frombuffer(bytearray(msgspec.json.encode(to_document(graph))), dtype=np.uint8)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "graph.bin")
        try:
            dgl.save_graphs(str(path), graphs, {"names": dgl.backend.tensor(names)})
            dgl.load_graphs(str(path))  # saving does not always notice a full disk
        except dgl.DGLError:
            raise AtagError(f"DGL could not write to {path.parents[1]}. Is it full?") from None
        content = path.read_bytes()
    content = content[:_HEADER].ljust(_PADDED_HEADER, b"\0") + content[_PADDED_HEADER:]
    return content + _CHECKSUM + hashlib.sha256(content).digest()


def _to_dgl(nodes: Sequence[Abnormality | Attribute], edges: Sequence[Edge]) -> Any:
    dgl = _dgl()
    index = {node.name: position for position, node in enumerate(nodes, start=1)}
    counts = {(0, 0): 0}
    for position, node in enumerate(nodes, start=1):
        counts[position, position] = counts[0, position] = counts[position, 0] = node.count
    for edge in edges:
        one, another = index[edge.source], index[edge.target]
        counts[one, another] = counts[another, one] = edge.count
    ends = sorted(counts)
    graph = dgl.graph(tuple(map(list, zip(*ends, strict=True))), num_nodes=len(nodes) + 1)
    graph.ndata["count"] = dgl.backend.tensor([0, *(node.count for node in nodes)])
    graph.edata["count"] = dgl.backend.tensor([counts[end] for end in ends])
    return graph


def _loads_elsewhere(path: Path) -> bool:
    """Whether another process survives reading the file: some damage makes DGL abort."""
    trial = [sys.executable, "-Pc", "import dgl, sys; dgl.load_graphs(sys.argv[1])", str(path)]
    return subprocess.run(trial, capture_output=True, check=False).returncode == 0


def read_dgl(path: Path) -> Graph:
    """The file's DGL graphs decide what is joined, so edges changed in DGL take effect."""
    body, marked, checksum = path.read_bytes().rpartition(_CHECKSUM)
    if marked and checksum != hashlib.sha256(body).digest():  # a file that DGL saved has none
        raise not_a_graph(path, "it is damaged")
    dgl = _dgl()
    if not marked and not _loads_elsewhere(path):
        raise not_a_graph(path, "DGL finds it damaged")
    graphs, labels = dgl.load_graphs(str(path))
    if "names" not in labels:
        raise not_a_graph(path, "it has no label `names`")
    content = labels["names"].numpy().tobytes()
    named = from_document(parse_document(content, path), path)
    groups = [named.names, *([b.name for b in a.attributes] for a in named.abnormalities)]
    if [graph.num_nodes() - 1 for graph in graphs] != list(map(len, groups)):
        raise not_a_graph(path, "its graphs and its names differ in number")

    document = to_document(named)
    holders = (document, *document["abnormalities"])
    for holder, names, graph in zip(holders, groups, graphs, strict=True):
        ends = list(zip(*(end.tolist() for end in graph.edges()), strict=True))
        if not all(0 <= node <= len(names) for edge in ends for node in edge):
            raise not_a_graph(path, "an edge ends outside its graph")
        pairs = {tuple(sorted((names[u - 1], names[v - 1]))) for u, v in ends if u and v}
        holder["edges"] = sorted(pairs)
    return from_document(document, path)
