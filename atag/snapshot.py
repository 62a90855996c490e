"""The snapshot: one graph, its lexicon and the labelled studies, as an immutable folder.

It is all that training sees. It holds report text, so it is patient data.
"""

import hashlib
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from atag.errors import AtagError, NewerFormatError
from atag.io.atomic import UNDECODABLE, atomic_path, read_versioned, sha256, verify_hashes
from atag.kg.graph import Graph, Node
from atag.kg.ontology.lexicon import Lexicon

FORMAT = 1
_MANIFEST = "snapshot.json"
_GRAPH, _LABELS, _LEXICON, _STUDIES = _FILES = (
    "graph.json",
    "labels.safetensors",
    "lexicon.json",
    "studies.parquet",
)

STUDY_COLUMNS = pl.Schema(
    {
        "dataset": pl.String(),
        "id": pl.String(),
        "patient": pl.String(),
        "split": pl.String(),  # train, validation or test
        "findings": pl.String(),
        "impression": pl.String(),
        "labelled": pl.Boolean(),  # if not, its row of labels means unknown, not normal
        "normal": pl.Boolean(),  # no abnormality at all, in the graph or outside it
        "present": pl.List(pl.String),  # the abnormalities that it has, in the graph or outside it
        # Paths are relative to the dataset's image root. A view is frontal, lateral or null.
        "images": pl.List(pl.Struct({"path": pl.String, "view": pl.String})),
    }
)


class Manifest(msgspec.Struct, frozen=True):
    format: int
    content_hash: str
    files: dict[str, str]
    """Each file's SHA-256."""
    image_roots: dict[str, str]
    """Where each dataset's images lay. Not hashed, since images may move."""


@dataclass(frozen=True, repr=False)
class Snapshot:
    """A graph with labelled studies.

    Example:
        snapshot = Snapshot.load("snapshot")
        snapshot.abnormalities  # a Boolean array: studies by snapshot.graph.names
    """

    graph: Graph
    lexicon: Lexicon
    studies: pl.DataFrame
    abnormalities: NDArray[np.bool_]
    """Studies by `graph.names`."""
    attributes: NDArray[np.bool_]
    """Studies by `graph.pairs`."""
    image_roots: dict[str, str]

    def __repr__(self) -> str:
        return f"<Snapshot of {len(self.studies):,} studies, labelled by {self.graph.name}>"

    @cached_property
    def content_hash(self) -> str:
        """The same for the same data, whichever store or Parquet writer it came through."""
        digest = hashlib.sha256(msgspec.json.encode(self.graph) + self.lexicon.to_json())
        for rows in self.studies.iter_slices():
            digest.update(msgspec.json.encode(rows.rows()))
        digest.update(np.packbits(self.abnormalities).tobytes())
        digest.update(np.packbits(self.attributes).tobytes())
        return digest.hexdigest()

    @property
    def reports(self) -> pl.Series:
        """Each study's Findings with its Impression."""
        return (self.studies["findings"] + " " + self.studies["impression"]).str.strip_chars()

    def labels(self) -> dict[Node, NDArray[np.bool_]]:
        """Each node's column."""
        nodes = (*map(Node, self.graph.names), *(Node(*pair) for pair in self.graph.pairs))
        return dict(zip(nodes, (*self.abnormalities.T, *self.attributes.T), strict=True))

    def save(self, folder: Path | str) -> None:
        with atomic_path(Path(folder)) as draft:
            draft.mkdir(mode=0o700)
            (draft / _GRAPH).write_bytes(msgspec.json.encode(self.graph))
            (draft / _LEXICON).write_bytes(self.lexicon.to_json())
            self.studies.write_parquet(draft / _STUDIES)
            labels = {"abnormalities": self.abnormalities, "attributes": self.attributes}
            packed = {name: np.packbits(matrix, axis=1) for name, matrix in labels.items()}
            save_file(packed, draft / _LABELS)
            files = {name: sha256(draft / name) for name in _FILES}
            manifest = Manifest(FORMAT, self.content_hash, files, self.image_roots)
            (draft / _MANIFEST).write_bytes(msgspec.json.encode(manifest))

    def save_or_reuse(self, folder: Path) -> None:
        """For a folder named by the content hash: keep a sound copy, and replace a damaged one."""
        try:
            manifest = verified_manifest(folder)
        except NewerFormatError:
            raise
        except AtagError:
            shutil.rmtree(folder, ignore_errors=True)
            self.save(folder)
            return
        if manifest.image_roots != self.image_roots:
            moved = msgspec.structs.replace(manifest, image_roots=self.image_roots)
            with atomic_path(folder / _MANIFEST, overwrite=True) as draft:
                draft.write_bytes(msgspec.json.encode(moved))

    @classmethod
    def load(cls, folder: Path | str) -> "Snapshot":
        """Read a snapshot's folder, having checked each file against its hash."""
        folder = Path(folder).expanduser()
        manifest = verified_manifest(folder)
        graph = read_graph(folder)
        packed = load_file(folder / _LABELS)

        def labels(name: str, columns: int) -> NDArray[np.bool_]:
            return np.unpackbits(packed[name], axis=1, count=columns).view(np.bool_)

        return cls(
            graph=graph,
            lexicon=Lexicon.from_json((folder / _LEXICON).read_bytes()),
            studies=read_studies(folder),
            abnormalities=labels("abnormalities", len(graph.names)),
            attributes=labels("attributes", len(graph.pairs)),
            image_roots=manifest.image_roots,
        )


def is_snapshot(folder: Path) -> bool:
    return (folder / _MANIFEST).is_file()


def has_graph(folder: Path) -> bool:
    """True of a snapshot and of a run."""
    return (folder / _GRAPH).is_file()


def has_studies(folder: Path) -> bool:
    """Also true of a snapshot that has lost its other files."""
    return (folder / _STUDIES).is_file()


def written_at(folder: Path) -> datetime:
    return datetime.fromtimestamp((folder / _MANIFEST).stat().st_mtime, UTC)


def read_studies(folder: Path, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.read_parquet(folder / _STUDIES, columns=columns, glob=False)


def read_manifest(folder: Path) -> Manifest:
    return read_versioned(folder / _MANIFEST, Manifest, kind="snapshot", newest=FORMAT)


def read_graph(folder: Path) -> Graph:
    path = folder / _GRAPH
    try:
        return msgspec.json.decode(path.read_bytes(), type=Graph)
    except UNDECODABLE as error:
        raise AtagError(f"{path} is damaged ({error}). Copy or make its folder again.") from error


def verified_manifest(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    hashes = {name: manifest.files.get(name) for name in _FILES}
    verify_hashes(folder, hashes, remedy="Export the snapshot anew.")
    return manifest
