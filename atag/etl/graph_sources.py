"""A graph by whatever a user names: one of the workspace's, a file, a snapshot or a run."""

from pathlib import Path

from atag.errors import AtagError
from atag.etl.catalogue.derivation import Derivation
from atag.io.archives import File
from atag.io.encoding import read_text
from atag.kg.export.dgl_file import is_dgl, read_dgl
from atag.kg.export.json_file import from_document, not_a_graph, parse_document
from atag.kg.graph import BUILT_IN_GRAPHS, Graph
from atag.snapshot import has_graph, is_snapshot, read_graph, verified_manifest

_LONGEST_FILE = 50_000_000  # characters


def graph_path(name: str, derivation: Derivation) -> Path | None:
    """The path that `name` is, unless it names a graph of the workspace. Those come first."""
    if name in (*derivation.datasets, *BUILT_IN_GRAPHS):
        return None
    path = Path(name)
    if path.is_file() or has_graph(path):
        return path
    if path.suffix or path.name != name:
        raise AtagError(f"{name} is not a graph file, a snapshot or a run. Check the path.")
    return None


def read_graph_path(path: Path, min_count: int | None = None) -> Graph:
    if min_count is not None:
        raise AtagError(f"The nodes of {path} are fixed. Leave out --min-count, or name a dataset.")
    if path.is_dir():
        if is_snapshot(path):
            verified_manifest(path)
        return read_graph(path)
    if is_dgl(path):
        return read_dgl(path)
    text = read_text(File.at(path), _LONGEST_FILE)
    if text is None:
        raise not_a_graph(path, f"it has more than {_LONGEST_FILE:,} characters")
    return from_document(parse_document(text, path), path)


def find_graph(name: str, derivation: Derivation, min_count: int | None = None) -> Graph:
    path = graph_path(name, derivation)
    return read_graph_path(path, min_count) if path else derivation.graph(name, min_count)
