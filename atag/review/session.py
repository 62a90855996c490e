"""A workspace that stays open, so that its findings are read once and not for each view."""

import time
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from threading import Lock
from typing import Any, TypeVar, get_args
from uuid import uuid4

import polars as pl
import sqlalchemy as sa
from msgspec.structs import replace

from atag.etl.catalogue.bulk import batches
from atag.etl.catalogue.database import open_catalogue, writer_lock
from atag.etl.catalogue.datasets import Dataset, Origin, ontology_hash, write_dataset
from atag.etl.catalogue.derivation import Derivation
from atag.etl.catalogue.findings import has_origin
from atag.etl.catalogue.queries import has_unread, read_mentions, read_packed
from atag.etl.catalogue.schema import datasets, decisions, studies
from atag.etl.graphs import current_catalogue
from atag.etl.ingest.findings import extract_again
from atag.extract.finding import Status
from atag.kg.building.facts import Facts
from atag.kg.building.tally import Tally
from atag.kg.graph import Graph
from atag.kg.ontology.concept import Concept
from atag.kg.ontology.lexicon import Lexicon
from atag.workspace import Workspace, WorkspaceLike

Value = TypeVar("Value")
Memory = dict[Hashable, tuple[object, Any]]
"""Each value with the version of what it was made from."""


class Session:
    """Give one as the `workspace` of many calls, and they share what was read.

    It notices what other programs change. Neo4j catches up when it is next used.

    >>> session = Session("atag-workspace")
    >>> [find_reports(finding=name, workspace=session).total for name in ("mass", "nodule")]
    """

    def __init__(self, workspace: WorkspaceLike = None) -> None:
        self.workspace = Workspace(workspace)
        self.last_write = 0.0
        """By `time.monotonic`."""
        self._memory: Memory = {}
        self._in_use = Lock()

    @contextmanager
    def derive(self, *, write: bool = False) -> Iterator["CachedDerivation"]:
        with ExitStack() as stack:
            if write:  # first, so that views are answered while a build keeps this waiting
                self.last_write = time.monotonic()
                stack.enter_context(writer_lock(self.workspace))
            stack.enter_context(self._in_use)
            catalogue = stack.enter_context(open_catalogue(self.workspace, write=write))
            yield CachedDerivation(catalogue, self._memory)


SessionLike = Session | WorkspaceLike


@contextmanager
def derive(workspace: SessionLike, *, write: bool = False) -> Iterator["CachedDerivation"]:
    """One transaction on the catalogue."""
    if isinstance(workspace, Session):
        with workspace.derive(write=write) as derivation:
            yield derivation
    else:
        with current_catalogue(Workspace(workspace), write=write) as catalogue:
            yield CachedDerivation(catalogue, {})


class CachedDerivation(Derivation):
    """A derivation that reuses what earlier ones made, while its sources are unchanged."""

    def __init__(self, catalogue: sa.Connection, memory: Memory) -> None:
        super().__init__(catalogue)
        self._memory = memory

    def remember(self, key: Hashable, version: object, make: Callable[[], Value]) -> Value:
        if key not in self._memory or self._memory[key][0] != version:
            self._memory[key] = version, make()
        value: Value = self._memory[key][1]
        return value

    @cached_property
    def lexicon_version(self) -> object:
        stored = sa.select(datasets.c.name, datasets.c.lexicon).order_by(datasets.c.name)
        return ontology_hash(self.catalogue), self.catalogue.execute(stored).all()

    @property
    def _revisions(self) -> list[str]:
        return [dataset.revision for dataset in self.datasets.values()]

    @property
    def graph_version(self) -> object:
        last = sa.select(decisions.c.id).order_by(decisions.c.position.desc()).limit(1)
        return self._revisions, self.catalogue.scalar(last)

    @cached_property
    def concepts(self) -> dict[str, Concept]:
        fresh = Derivation(self.catalogue)
        return self.remember("concepts", self.lexicon_version, lambda: fresh.concepts)

    def lexicon(self, datasets: Sequence[Dataset]) -> Lexicon:
        key, make = ("lexicon", *(dataset.name for dataset in datasets)), super().lexicon
        return self.remember(key, self.lexicon_version, lambda: make(datasets))

    def graph(self, name: str, min_count: int | None = None, *, training: bool = False) -> Graph:
        key, make = ("graph", name, min_count, training), super().graph
        return self.remember(
            key, self.graph_version, lambda: make(name, min_count, training=training)
        )

    def tally(self, name: str, *, training: bool = False) -> Tally:
        """Of all decisions, only merges change it."""
        version, make = (self._revisions, self.corrections(name).includes({})), super().tally
        key = ("tally", name, training)
        return self.remember(key, version, lambda: make(name, training=training))

    def studies(self, dataset: Dataset) -> pl.DataFrame:
        """Each study's key (`study`) and `split`, and whether it is `labelled` or `unread`.

        A column for each origin says whether that origin says anything of the study.
        """
        return self._table(dataset, "studies")

    def mentions(
        self,
        dataset: Dataset,
        origin: Origin,
        abnormalities: Collection[str] | None = None,
        statuses: Collection[str] = get_args(Status),
    ) -> pl.DataFrame:
        named = abnormalities is None or pl.col("abnormality").is_in(list(abnormalities))
        return self._table(dataset, origin).filter(named, pl.col("status").is_in(list(statuses)))

    def keys(self, dataset: Dataset, *, all_splits: bool) -> pl.Series:
        labelled = self.studies(dataset).filter("labelled")
        return (labelled if all_splits else labelled.filter(split="train"))["study"]

    def facts(self, dataset: Dataset, *, all_splits: bool) -> Facts:
        key = ("facts", dataset.name, all_splits)
        return self.remember(key, dataset.revision, lambda: self._facts_of(dataset, all_splits))

    def _facts_of(self, dataset: Dataset, all_splits: bool) -> Facts:
        """From the mentions in memory. It has no `partial`, on which no curated graph depends."""
        keys = self.keys(dataset, all_splits=all_splits)
        status, described = pl.col("status"), pl.col("attributes").list.len() > 0
        mentions = self.mentions(dataset, dataset.origin, None, ("present", "uncertain")).lazy()
        asserted = mentions.filter(pl.col("study").is_in(keys.implode()))
        attributes = pl.when(described).then("attributes").otherwise(pl.lit([""]))
        rows = asserted.select(
            "study", "abnormality", attribute=attributes, present=status == "present"
        )
        return Facts(keys, rows.explode("attribute").collect())

    def extract_again(self, dataset: Dataset, keys: list[int], lexicon: Lexicon) -> None:
        """Renew some studies' findings, in the catalogue and in memory."""
        extract_again(self.catalogue, dataset, keys, lexicon)
        renewed = [studies.c.key.in_(batch) for batch in batches(keys)]
        relabelling = studies.update().values(labelled=has_origin(dataset.origin))
        for among in renewed:
            self.catalogue.execute(relabelling.where(among))
        revised = self.datasets[dataset.name] = replace(dataset, revision=uuid4().hex)
        write_dataset(self.catalogue, revised)
        for name in ("studies", *get_args(Origin)):
            revision, table = self._memory.get((name, dataset.name), (None, None))
            if revision == dataset.revision:
                others = table.filter(~pl.col("study").is_in(keys))
                table = pl.concat([others, *(self._read(name, among) for among in renewed)])
                self._memory[name, dataset.name] = revised.revision, table

    def _table(self, dataset: Dataset, name: str) -> pl.DataFrame:
        own = studies.c.dataset == dataset.name
        return self.remember((name, dataset.name), dataset.revision, lambda: self._read(name, own))

    def _read(self, name: str, among: sa.ColumnElement[bool]) -> pl.DataFrame:
        if name != "studies":
            return read_mentions(self.catalogue, among, name, None, get_args(Status))
        flags = {
            "labelled": studies.c.labelled,
            "unread": has_unread() | studies.c.skipped.is_not(None),
            **{origin: has_origin(origin) for origin in get_args(Origin)},
        }
        numbers = (sa.cast(flag, sa.Integer) for flag in flags.values())
        query = sa.select(studies.c.key, studies.c.split, *numbers).where(among)
        schema = pl.Schema({"study": pl.Int64, "split": pl.String, **dict.fromkeys(flags, pl.Int8)})
        return read_packed(self.catalogue, query, schema).cast({pl.Int8: pl.Boolean})
