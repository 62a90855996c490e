"""Keeps held-out patients and images out of training, where datasets or graph files meet."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import polars as pl
from msgspec import UNSET

from atag.console import logger
from atag.errors import AtagError
from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.derivation import Derivation
from atag.etl.catalogue.queries import read_identities_of
from atag.etl.catalogue.schema import studies
from atag.io.identity import sharing_a_file
from atag.io.ids import name_ids
from atag.kg.graph import SHARED, Graph
from atag.patients import patient_key, unidentified
from atag.types import SPLITS

_NAMED = 5


def studies_to_withhold(derivation: Derivation, datasets: Sequence[Dataset]) -> pl.Series:
    """Of each patient who is in two splits, the studies outside the more held-out one.

    Each dataset is split on its own. Public datasets number their own patients, so ids are compared
    only between datasets of one layout.
    """

    def layout(dataset: Dataset) -> str:
        return dataset.source.layout if dataset.source else ""

    withheld = [pl.Series(dtype=pl.Int64)]
    for kind, group in groupby(sorted(datasets, key=layout), layout):
        names = sorted({dataset.name for dataset in group})
        if len(names) < 2:
            continue
        among = studies.c.dataset.in_(names) & studies.c.split.in_(SPLITS)
        if kind == "table":  # a report's id stands in for a patient that is not known
            unnamed = [each.name for each in datasets if not each.patient_column]
            among &= studies.c.dataset.not_in(unnamed) | (studies.c.patient != studies.c.id)
        table = read_identities_of(derivation.catalogue, among)
        table = table.filter(pl.col("patient") != unidentified("") + pl.col("id"))
        keys = pl.Series([patient_key(patient) for patient in table["patient"]], dtype=pl.String)
        split = pl.col("split").cast(pl.Enum(SPLITS))
        leaking = table.with_columns(key=keys).filter(split < split.max().over("key"))
        if patients := sorted(set(leaking["patient"])):
            logger.warning(
                f"Patients in two splits of {' and '.join(names)}: {len(patients):,} "
                f"({name_ids(patients, _NAMED)}). Only their studies in the more held-out "
                f"split are used, so the snapshot and its graph leave out {len(leaking):,}."
            )
        withheld.append(leaking["study"])
    return pl.concat(withheld)


def refuse_shared_images(datasets: Sequence[Dataset], table: pl.DataFrame) -> None:
    """One dataset's test images could be another's training images."""
    if len(datasets) < 2:
        return
    roots = {dataset.name: dataset.image_root for dataset in datasets}
    owners = defaultdict(set)
    for name, files in table.select("dataset", "images").iter_rows():
        for file in files:
            owners[Path(roots[name], file["path"])].add(name)
    for one, another, *_ in map(sorted, sharing_a_file(owners)):
        raise AtagError(
            f"The datasets {one} and {another} hold the same images, so training on both "
            f"would train on test images. Choose one of them, as with --dataset {one}."
        )


def refuse_other_split(
    graph: Graph, file: Path, derivation: Derivation, datasets: Sequence[Dataset]
) -> None:
    """A graph from a file must not have been counted on studies that are now held out."""
    if graph.all_splits:
        raise AtagError(
            f"Validation and test studies shaped the graph in {file}, so it must not be trained "
            "on. Export it again from a build without --all-splits."
        )
    for dataset in datasets:
        now = derivation.split_name(dataset)
        if graph.splits is UNSET:
            if graph.name in (dataset.name, SHARED):
                logger.warning(
                    f"{file} does not record which split of {dataset.name} shaped it. Unless that "
                    f"was the present one ({now}), export the graph again."
                )
        elif (then := dict(graph.splits).get(dataset.name, now)) != now:
            raise AtagError(
                f"The graph in {file} was counted on another split of {dataset.name} ({then}) than "
                f"the present one ({now}), so test studies shaped it. Export it again, or build "
                f"{dataset.name} with that split."
            )
