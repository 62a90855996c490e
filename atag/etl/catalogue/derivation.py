"""Graphs as they follow from the catalogue, which is the source of truth."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import get_args

import polars as pl
import sqlalchemy as sa
from msgspec.structs import replace

from atag.errors import AtagError
from atag.etl.catalogue.datasets import (
    NO_DATASET,
    Dataset,
    Origin,
    list_datasets,
    read_dataset,
    read_lexicon,
    read_ontology,
)
from atag.etl.catalogue.decisions import read_log
from atag.etl.catalogue.queries import (
    read_facts,
    read_identities,
    read_keys,
    read_mentions,
    shaping,
)
from atag.etl.catalogue.schema import studies
from atag.extract.finding import Status
from atag.kg.building.corrections import Corrections
from atag.kg.building.derive import dataset_graph, pooled_graph
from atag.kg.building.facts import Facts
from atag.kg.building.tally import Tally
from atag.kg.building.zhang import zhang_graph
from atag.kg.curation import Decision, in_force
from atag.kg.graph import SHARED, UNION, ZHANG, Graph
from atag.kg.ontology.concept import Concept, Ontology
from atag.kg.ontology.lexicon import Lexicon
from atag.patients import patient_key, unidentified


def workspace_ontology(catalogue: sa.Connection) -> Ontology:
    """RadLex, if it was given, and the lexicons' concepts that it lacks, such as the local ones."""
    concepts: dict[str, Concept] = dict(Lexicon.builtin().concepts)
    for dataset in reversed(list_datasets(catalogue)):
        concepts |= read_lexicon(catalogue, dataset.name).concepts
    radlex = read_ontology(catalogue) or Ontology("chest lexicon", {})
    return replace(radlex, concepts=dict(sorted((concepts | radlex.concepts).items())))


def check_min_count(min_count: int | None) -> int | None:
    if min_count is not None and min_count < 1:
        raise AtagError(f"--min-count is 1 or more, not {min_count}.")
    return min_count


class Derivation:
    """The graphs of one catalogue transaction. Each dataset's findings are read once."""

    def __init__(self, catalogue: sa.Connection) -> None:
        self.catalogue = catalogue
        self.datasets = {dataset.name: dataset for dataset in list_datasets(catalogue)}
        self.withheld = pl.Series(dtype=pl.Int64)
        """The keys of training studies that must not shape a graph."""
        self._lexicons: dict[str, Lexicon] = {}
        self._facts: dict[str, Facts] = {}

    @property
    def names(self) -> list[str]:
        """The workspace's own graphs: each dataset's, and with several, `shared` and `union`.

        Format 1 allowed a dataset to be named `union`, and such a dataset keeps the name.
        """
        pooled = (SHARED, UNION) if len(self.datasets) > 1 else ()
        return list(dict.fromkeys([*self.datasets, *pooled]))

    def dataset(self, name: str | None) -> Dataset:
        """The named dataset or, without a name, the only one."""
        if name:
            return read_dataset(self.catalogue, name)
        if len(self.datasets) == 1:
            return next(iter(self.datasets.values()))
        raise AtagError(
            f"The workspace has several datasets: {', '.join(self.datasets)}. "
            "Say which with --graph, or for a cohort with --dataset."
            if self.datasets
            else NO_DATASET
        )

    def sources(self, name: str) -> list[Dataset]:
        """The datasets that are counted for a graph."""
        if name in self.datasets:
            return [self.datasets[name]]
        if name == ZHANG or name in self.names:
            return list(self.datasets.values())
        if name in (SHARED, UNION):
            raise AtagError(
                f"The {name} graph needs at least two datasets, and this workspace has "
                f"{'only ' + ''.join(self.datasets) if self.datasets else 'none'}. "
                "Build another with: atag-kg build --dataset NAME --source PATH"
            )
        raise AtagError(
            f"There is no graph named {name!r}. Choose from {', '.join([*self.names, ZHANG])}, "
            "or make it with: atag-kg build --dataset NAME --source PATH"
        )

    def lexicon(self, datasets: Sequence[Dataset]) -> Lexicon:
        """All that the datasets' lexicons know. Where they differ, the earlier one wins."""
        for dataset in datasets:
            if dataset.name not in self._lexicons:
                self._lexicons[dataset.name] = read_lexicon(self.catalogue, dataset.name)
        lexicon, *others = [self._lexicons[d.name] for d in datasets] or [Lexicon.builtin()]
        for other in others:
            lexicon = Lexicon(
                other.concepts | lexicon.concepts,
                other.abnormalities | lexicon.abnormalities,
                other.attributes | lexicon.attributes,
                other.terms | lexicon.terms,
            )
        return lexicon

    @cached_property
    def concepts(self) -> dict[str, Concept]:
        return workspace_ontology(self.catalogue).concepts

    def keys(self, dataset: Dataset, *, all_splits: bool) -> pl.Series:
        """Of the dataset's labelled studies: the training split's, or all."""
        return read_keys(self.catalogue, shaping(dataset, all_splits=all_splits))

    def mentions(
        self,
        dataset: Dataset,
        origin: Origin,
        abnormalities: Collection[str] | None = None,
        statuses: Collection[str] = get_args(Status),
    ) -> pl.DataFrame:
        """As `read_mentions` gives them, in all the dataset's studies."""
        own = studies.c.dataset == dataset.name
        return read_mentions(self.catalogue, own, origin, abnormalities, statuses)

    def facts(self, dataset: Dataset, *, all_splits: bool) -> Facts:
        if dataset.name not in self._facts:
            self._facts[dataset.name] = read_facts(self.catalogue, dataset)
        facts = self._facts[dataset.name]
        if all_splits:
            return facts
        keys = self.keys(dataset, all_splits=False)
        return facts.among(keys.filter(~keys.is_in(self.withheld.implode())))

    def graph(self, name: str, min_count: int | None = None, *, training: bool = False) -> Graph:
        """By default as it was built. With `training`, only training studies ever shape it."""
        sources = self.sources(name)
        lexicon, facts = self.lexicon(sources), self._counted(sources, training=training)
        if name in self.datasets:
            [dataset] = sources
            graph = dataset_graph(
                name,
                self.tally(name, training=training),
                lexicon,
                check_min_count(min_count) or dataset.min_count,
                self.corrections(name),
                keep_sides=dataset.origin == "labels",  # boxes are few, and each one teaches
            )
        elif name == ZHANG:
            graph = zhang_graph(facts, lexicon)
        else:
            parts = [self.graph(dataset.name, min_count, training=training) for dataset in sources]
            graph = pooled_graph(name, parts, facts, lexicon, self.corrections(name))
        nodes = graph.abnormalities
        if all(d.origin != "text" for d in sources) and facts.rows["present"].all():  # no doubt
            nodes = tuple(replace(node, uncertain=None) for node in nodes)
        all_splits = not training and any(dataset.all_splits for dataset in sources)
        return replace(graph, abnormalities=nodes, all_splits=all_splits)

    def tally(self, name: str, *, training: bool = False) -> Tally:
        """A graph's counts after its merges, also of the nodes and edges that it leaves out."""
        facts = self._counted(self.sources(name), training=training)
        return Tally(facts.including(self.corrections(name).includes({})))

    def _counted(self, sources: Sequence[Dataset], *, training: bool = False) -> Facts:
        parts = [self.facts(d, all_splits=d.all_splits and not training) for d in sources]
        return Facts.pooled(parts)

    def patient_tally(self, graph: Graph) -> Tally:
        """How many patients have each node and edge of one of the workspace's graphs."""
        facts = self._counted(self.sources(graph.name))
        owners = read_identities(self.catalogue, facts.studies)
        # Studies with an empty patient cell may all be of one patient, who is counted already.
        owners = owners.filter(pl.col("patient") != unidentified("") + pl.col("id"))
        keys = pl.Series([patient_key(patient) for patient in owners["patient"]], dtype=pl.String)
        facts = facts.with_normal().including(graph.includes)
        return Tally(facts, owners.select("study", patient=keys))

    def with_splits(self, graph: Graph) -> Graph:
        """One of the workspace's graphs, with a note of the splits that it was counted on."""
        sources = self.sources(graph.name)
        return replace(graph, splits=tuple((d.name, self.split_name(d)) for d in sources))

    def split_name(self, dataset: Dataset) -> str:
        """How the dataset is split. While this stays the same, no training study is held out."""
        seeded = f"seed {dataset.seed}, fold {dataset.fold}"
        if dataset.resplit:
            return seeded
        if dataset.split_file:
            return f"split file {dataset.fingerprints.get('--split', '')[:12]}".strip()
        counts = sa.select(sa.func.count(), sa.func.count(studies.c.source_split))
        size, given = self.catalogue.execute(counts.where(studies.c.dataset == dataset.name)).one()
        return seeded if not given else "source" if given == size else f"source, then {seeded}"

    def decisions(self, name: str) -> list[Decision]:
        """Those in force for one graph."""
        return [
            decision for decision in in_force(read_log(self.catalogue)) if decision.graph == name
        ]

    def corrections(self, name: str) -> Corrections:
        return Corrections(self.decisions(name), self.lexicon(self.sources(name)))
