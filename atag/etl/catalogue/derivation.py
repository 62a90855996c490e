"""Graphs as they follow from the catalogue, which is the source of truth."""

from collections.abc import Sequence

import sqlalchemy as sa
from msgspec.structs import replace

from atag.errors import AtagError
from atag.etl.catalogue.datasets import (
    NO_DATASET,
    Dataset,
    list_datasets,
    read_dataset,
    read_lexicon,
    read_ontology,
)
from atag.etl.catalogue.decisions import read_log
from atag.etl.catalogue.queries import read_facts, read_keys, shaping
from atag.kg.building.corrections import Corrections
from atag.kg.building.derive import dataset_graph, shared_graph
from atag.kg.building.facts import Facts
from atag.kg.building.zhang import zhang_graph
from atag.kg.curation import Decision, in_force
from atag.kg.graph import SHARED, ZHANG, Graph
from atag.kg.ontology.concept import Concept, Ontology
from atag.kg.ontology.lexicon import Lexicon


def workspace_ontology(catalogue: sa.Connection) -> Ontology:
    """RadLex, if it was given, and the lexicons' concepts that it lacks, such as the local ones."""
    concepts: dict[str, Concept] = dict(Lexicon.builtin().concepts)
    for dataset in reversed(list_datasets(catalogue)):
        concepts |= read_lexicon(catalogue, dataset.name).concepts
    radlex = read_ontology(catalogue) or Ontology("chest lexicon", {})
    return replace(radlex, concepts=dict(sorted((concepts | radlex.concepts).items())))


class Derivation:
    """The graphs of one catalogue transaction. Each dataset's findings are read once."""

    def __init__(self, catalogue: sa.Connection) -> None:
        self.catalogue = catalogue
        self.datasets = {dataset.name: dataset for dataset in list_datasets(catalogue)}
        self._lexicons: dict[str, Lexicon] = {}
        self._facts: dict[str, Facts] = {}

    @property
    def names(self) -> list[str]:
        """The workspace's own graphs: one for each dataset, and `shared` if there are several."""
        return [*self.datasets, SHARED] if len(self.datasets) > 1 else list(self.datasets)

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
        if name == SHARED:
            raise AtagError(
                "The shared graph needs at least two datasets, and this workspace has "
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

    def facts(self, dataset: Dataset, *, all_splits: bool) -> Facts:
        if dataset.name not in self._facts:
            self._facts[dataset.name] = read_facts(self.catalogue, dataset)
        facts = self._facts[dataset.name]
        if all_splits:
            return facts
        return facts.among(read_keys(self.catalogue, shaping(dataset, all_splits=False)))

    def graph(self, name: str, min_count: int | None = None, *, training: bool = False) -> Graph:
        """By default as it was built. With `training`, only training studies ever shape it."""
        sources = self.sources(name)
        if min_count is not None and min_count < 1:
            raise AtagError(f"--min-count must be 1 or more, not {min_count}.")
        lexicon = self.lexicon(sources)
        wide = [dataset.all_splits and not training for dataset in sources]
        facts = Facts.pooled(
            [self.facts(d, all_splits=w) for d, w in zip(sources, wide, strict=True)]
        )
        if name == ZHANG:
            graph = zhang_graph(facts, lexicon)
        elif name == SHARED:
            parts = [self.graph(dataset.name, min_count, training=training) for dataset in sources]
            graph = shared_graph(parts, facts, lexicon, self.corrections(name))
        else:
            threshold = min_count or sources[0].min_count
            graph = dataset_graph(name, facts, lexicon, threshold, self.corrections(name))
        return replace(graph, all_splits=any(wide))

    def decisions(self, name: str) -> list[Decision]:
        """Those in force for one graph."""
        return [
            decision for decision in in_force(read_log(self.catalogue)) if decision.graph == name
        ]

    def corrections(self, name: str) -> Corrections:
        return Corrections(self.decisions(name), self.lexicon(self.sources(name)))
