"""A dataset's findings, read from the catalogue as columns."""

import polars as pl
import sqlalchemy as sa

from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.schema import attributes, findings, studies
from atag.kg.building.facts import COLUMNS, Facts

_BATCH = 20_000


def read_frame(catalogue: sa.Connection, query: sa.Executable, schema: pl.Schema) -> pl.DataFrame:
    """A query's result, with no more than a batch of it as Python objects at a time."""
    result = catalogue.execute(query, execution_options={"yield_per": _BATCH})
    batches = (
        pl.DataFrame(list(zip(*rows, strict=True)), schema, orient="col")
        for rows in result.partitions()
    )
    return pl.concat([schema.to_frame(), *batches])


def shaping(dataset: Dataset, *, all_splits: bool) -> sa.ColumnElement[bool]:
    """The dataset's labelled studies: the training split's, or all."""
    labelled = sa.and_(studies.c.dataset == dataset.name, studies.c.labelled)
    return labelled if all_splits else labelled & (studies.c.split == "train")


def read_facts(catalogue: sa.Connection, dataset: Dataset, *, all_splits: bool) -> Facts:
    keys = sa.select(studies.c.key).where(shaping(dataset, all_splits=all_splits))
    rows = (
        sa.select(
            findings.c.study,
            findings.c.abnormality,
            sa.func.coalesce(attributes.c.name, ""),
            findings.c.status == "present",
        )
        .select_from(findings.outerjoin(attributes))
        .where(
            findings.c.study.in_(keys),
            findings.c.origin == dataset.origin,
            findings.c.status != "absent",
        )
    )
    return Facts(
        pl.Series(catalogue.scalars(keys).all(), dtype=pl.Int64),
        read_frame(catalogue, rows, COLUMNS),
    )
