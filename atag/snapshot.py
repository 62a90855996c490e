"""The snapshot: one graph, its lexicon and the labelled studies, as an immutable folder.

It is all that training sees. It holds report text, so it is patient data.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from atag.errors import AtagError, NewerFormatError
from atag.extract.chexpert import LABELS
from atag.extract.parallel import read_many
from atag.io.atomic import UNDECODABLE, atomic_path, read_versioned, sha256, verify_hashes
from atag.kg.building.facts import NORMAL
from atag.kg.graph import ZHANG, Graph, Node
from atag.kg.membership import node_columns
from atag.kg.ontology.lexicon import Lexicon

FORMAT = 2
_MANIFEST = "snapshot.json"
_GRAPH, _LABELS, _LEXICON, _STUDIES, _DATASETS = _FILES = (
    "graph.json",
    "labels.safetensors",
    "lexicon.json",
    "studies.parquet",
    "datasets.json",  # since format 2
)

_BOX = pl.Struct(
    {"abnormality": pl.String, "image": pl.String}
    | dict.fromkeys(("left", "top", "right", "bottom"), pl.Float64)
)
_FORMAT_1_COLUMNS = pl.Schema(
    {
        "dataset": pl.String(),
        "id": pl.String(),
        "patient": pl.String(),
        "split": pl.String(),  # train, validation or test
        "findings": pl.String(),
        "impression": pl.String(),
        "labelled": pl.Boolean(),  # if not, its row of labels means unknown, not normal
        "normal": pl.Boolean(),  # known to have no abnormality, in the graph or outside it
        "present": pl.List(pl.String),  # the abnormalities that it has, in the graph or outside it
        # Paths are relative to the dataset's image root. A view is frontal, lateral or null.
        "images": pl.List(pl.Struct({"path": pl.String, "view": pl.String})),
    }
)
_FORMAT_2_COLUMNS = pl.Schema(
    {
        "indication": pl.String(),
        "partial": pl.Boolean(),  # it has unread text or labels alone, so it may have more
        "unknown": pl.List(pl.String),  # abnormalities that are only suspected, or left blank
        "in_text": pl.List(pl.String),  # the concepts that its report asserts or suspects
        "observations": pl.List(pl.String),  # the CheXpert labels that its report sets to 1
        "boxes": pl.List(_BOX),
    }
)
STUDY_COLUMNS = pl.Schema(_FORMAT_1_COLUMNS | _FORMAT_2_COLUMNS)

_FROM_BOXES = ["left", "right", "upper", "middle", "lower"]

Flags = NDArray[np.bool_]


class Scope(msgspec.Struct, frozen=True):
    """What a dataset labels. Of anything else, its studies say nothing."""

    origin: Literal["text", "annotations", "labels"] = "text"
    abnormalities: frozenset[str] | None = None
    """None means all."""
    attributes: frozenset[str] | None = None

    def covers(self, members: Sequence[Sequence[str]]) -> bool:
        """Whether it labels a node that stands for these abnormalities, each with its ancestors."""
        if self.abnormalities is None or not members:
            return self.origin != "labels"
        names = self.abnormalities
        if not any(name in names for name, *_ in members):
            return False
        # "No hernia" rules out a hiatal hernia, but "no nodule" does not rule out every lesion.
        return self.origin != "labels" or not any(map(names.isdisjoint, members))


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
    abnormalities: Flags
    """Studies by `graph.names`: whether it is present. See `known` for what False means."""
    attributes: Flags
    """Studies by `graph.pairs`."""
    image_roots: dict[str, str]
    datasets: dict[str, Scope] = field(default_factory=dict)
    format: int = FORMAT

    def __repr__(self) -> str:
        return f"<Snapshot of {len(self.studies):,} studies, labelled by {self.graph.name}>"

    @cached_property
    def content_hash(self) -> str:
        """The same for the same data, whichever store or Parquet writer it came through."""
        digest = hashlib.sha256(msgspec.json.encode(self.graph) + self.lexicon.to_json())
        for rows in self._stored_studies.iter_slices():
            digest.update(msgspec.json.encode(rows.rows()))
        digest.update(np.packbits(self.abnormalities).tobytes())
        digest.update(np.packbits(self.attributes).tobytes())
        if self.format > 1:
            digest.update(msgspec.json.encode(self.datasets, order="deterministic"))
        return digest.hexdigest()

    @property
    def _stored_studies(self) -> pl.DataFrame:
        return self.studies if self.format > 1 else self.studies.select(*_FORMAT_1_COLUMNS)

    @property
    def reports(self) -> pl.Series:
        """Each study's Findings with its Impression."""
        return (self.studies["findings"] + " " + self.studies["impression"]).str.strip_chars()

    def labels(self) -> dict[Node, Flags]:
        """Each node's column."""
        nodes = (*map(Node, self.graph.names), *(Node(*pair) for pair in self.graph.pairs))
        return dict(zip(nodes, (*self.abnormalities.T, *self.attributes.T), strict=True))

    @cached_property
    def known(self) -> Flags:
        """Studies by `graph.names`: whether the study says that it is present, or that it is not.

        It is False for an unlabelled study, for a finding that is only suspected or is named only
        by a subtype, and for one that the study's dataset does not label.
        """
        ids = self.lexicon.ids_by_name(self.lexicon.abnormalities)
        members = [{node.name, *node.includes} & ids.keys() for node in self.graph.abnormalities]
        kinds = [[self.lexicon.kinds[ids[name]] for name in names] for names in members]
        known = self._by_dataset(lambda scope: [scope.covers(each) for each in kinds])
        known &= ~_flags(self.studies["unknown"], members)
        if self.format > 1 and self.graph.name != ZHANG:  # whose nodes exclude each other
            known &= ~self._has_subtype(members)
        if NORMAL in self.graph.names:
            known[:, self.graph.names.index(NORMAL)] = self.known_normal
        labelled: Flags = self.studies["labelled"].to_numpy()
        return (known & labelled[:, None]) | self.abnormalities

    @cached_property
    def known_attributes(self) -> Flags:
        """Studies by `graph.pairs`. Without a report, only a box tells: of a side and a zone."""
        nodes = [(a, b) for a in self.graph.abnormalities for b in a.attributes]
        described = self._by_dataset(
            lambda scope: [
                scope.attributes is None or not scope.attributes.isdisjoint((b.name, *b.includes))
                for _, b in nodes
            ]
        )
        column = {name: number for number, name in enumerate(self.graph.names)}
        owners = [column[a.name] for a, _ in nodes]
        boxed = np.zeros_like(self.abnormalities)
        boxed[self.boxes["row"].to_numpy(), self.boxes["column"].to_numpy()] = True
        placed = np.array([b.name in _FROM_BOXES for _, b in nodes], dtype=np.bool_)
        known: Flags = self.known[:, owners] & (described | (boxed[:, owners] & placed))
        return known | self.attributes

    @cached_property
    def known_normal(self) -> Flags:
        """Whether `studies["normal"]` can be trusted where it is False, as a label to learn."""
        settled = ~pl.col("partial") | (pl.col("present").list.len() > 0)
        return self.studies.select(pl.col("labelled") & settled).to_series().to_numpy(writable=True)

    @cached_property
    def text_labels(self) -> Flags:
        """Studies by `graph.names`: what the report asserts or suspects, or else the labels."""
        members: list[set[str]] = [set() for _ in self.graph.names]
        for concept, column in node_columns(self.graph, self.lexicon).items():
            members[column].add(concept)
        has_report = (self.reports != "").to_numpy()[:, None]
        return np.where(has_report, _flags(self._texts["in_text"], members), self.abnormalities)

    @cached_property
    def observations(self) -> Flags:
        """Studies by the 14 CheXpert labels: whether the report sets it to 1."""
        return _flags(self._texts["observations"], [{label} for label in LABELS])

    @cached_property
    def boxes(self) -> pl.DataFrame:
        """Each box of one of the graph's abnormalities, in fractions of the image.

        The columns are `row` (in `studies`), `column` (in `graph.names`), `abnormality`, `image`
        (its path), `left`, `top`, `right` and `bottom`.
        """
        nodes = enumerate(self.graph.abnormalities)
        columns = {name: number for number, a in nodes for name in (a.name, *a.includes)}
        drawn = self.studies.select("boxes").with_row_index("row").explode("boxes").unnest("boxes")
        column = pl.col("abnormality").replace_strict(columns, default=None, return_dtype=pl.UInt32)
        return drawn.select("row", column.alias("column"), pl.exclude("row")).drop_nulls("column")

    @cached_property
    def _texts(self) -> pl.DataFrame:
        """Format 1 did not store what the reports say, so they are read now."""
        if self.format > 1:
            return self.studies
        rows = [
            (
                [finding.concept for finding in each.findings if finding.status != "absent"],
                [label for label, value in each.labels.items() if value == 1],
            )
            for each in read_many(self.reports, self.lexicon)
        ]
        schema = dict.fromkeys(("in_text", "observations"), pl.List(pl.String))
        return pl.DataFrame(rows, schema, orient="row")

    def _has_subtype(self, members: list[set[str]]) -> Flags:
        """A report of a hydropneumothorax is no example of a study without a pneumothorax."""
        kinds = self.lexicon.kinds.values()
        subtypes = [{k[0] for k in kinds if not names.isdisjoint(k)} for names in members]
        named = _flags(self.studies["present"].list.concat(self.studies["unknown"]), subtypes)
        return named & self._by_dataset(lambda scope: [scope.origin != "labels"])

    def _by_dataset(self, flags_of: Callable[[Scope], list[bool]]) -> Flags:
        names, rows = np.unique(self.studies["dataset"].to_numpy(), return_inverse=True)
        flags = [flags_of(self.datasets.get(name, Scope())) for name in names]
        return np.array(flags, dtype=np.bool_)[rows]

    def save(self, folder: Path | str) -> None:
        with atomic_path(Path(folder)) as draft:
            draft.mkdir(mode=0o700)
            (draft / _GRAPH).write_bytes(msgspec.json.encode(self.graph))
            (draft / _LEXICON).write_bytes(self.lexicon.to_json())
            if self.format > 1:
                scopes = msgspec.json.encode(self.datasets, order="deterministic")
                (draft / _DATASETS).write_bytes(scopes)
            self._stored_studies.write_parquet(draft / _STUDIES)
            labels = {"abnormalities": self.abnormalities, "attributes": self.attributes}
            packed = {name: np.packbits(matrix, axis=1) for name, matrix in labels.items()}
            save_file(packed, draft / _LABELS)
            files = {name: sha256(draft / name) for name in _files(self.format)}
            manifest = Manifest(self.format, self.content_hash, files, self.image_roots)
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

        def labels(name: str, columns: int) -> Flags:
            return np.unpackbits(packed[name], axis=1, count=columns).view(np.bool_)

        studies = read_studies(folder)
        if manifest.format > 1:
            scopes = msgspec.json.decode((folder / _DATASETS).read_bytes(), type=dict[str, Scope])
        else:
            scopes = dict.fromkeys(manifest.image_roots, Scope())
            studies = studies.with_columns(
                pl.lit({"indication": "", "partial": False}.get(name, []), kind).alias(name)
                for name, kind in _FORMAT_2_COLUMNS.items()
            )
        return cls(
            graph=graph,
            lexicon=Lexicon.from_json((folder / _LEXICON).read_bytes()),
            studies=studies,
            abnormalities=labels("abnormalities", len(graph.names)),
            attributes=labels("attributes", len(graph.pairs)),
            image_roots=manifest.image_roots,
            datasets=scopes,
            format=manifest.format,
        )


def _flags(lists: pl.Series, members: Sequence[Iterable[str]]) -> Flags:
    """Lists by sets: whether the list has a member of the set."""
    columns = pl.DataFrame(
        [(name, column) for column, names in enumerate(members) for name in names],
        {"name": pl.String, "column": pl.Int64},
        orient="row",
    )
    cells = lists.to_frame("name").with_row_index().explode("name").join(columns, on="name")
    flags = np.zeros((len(lists), len(members)), dtype=np.bool_)
    flags[cells["index"].to_numpy(), cells["column"].to_numpy()] = True
    return flags


def _files(format: int) -> tuple[str, ...]:
    return _FILES if format > 1 else _FILES[:-1]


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
    hashes = {name: manifest.files.get(name) for name in _files(manifest.format)}
    verify_hashes(folder, hashes, remedy="Export the snapshot anew.")
    return manifest
