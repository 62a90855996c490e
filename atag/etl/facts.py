"""A dataset's findings, read from the catalogue as columns."""

import polars as pl
import sqlalchemy as sa

from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.schema import attributes, findings, studies
from atag.etl.frames import read_packed
from atag.kg.building.facts import COLUMNS, Facts


def shaping(dataset: Dataset, *, all_splits: bool) -> sa.ColumnElement[bool]:
    """The dataset's labelled studies: the training split's, or all."""
    labelled = sa.and_(studies.c.dataset == dataset.name, studies.c.labelled)
    return labelled if all_splits else labelled & (studies.c.split == "train")


def read_keys(catalogue: sa.Connection, among: sa.ColumnElement[bool]) -> pl.Series:
    query = sa.select(studies.c.key).where(among)
    return read_packed(catalogue, query, pl.Schema({"study": pl.Int64})).to_series()


def read_facts(catalogue: sa.Connection, dataset: Dataset) -> Facts:
    """What the dataset's origin says of its labelled studies, in every split."""
    labelled = shaping(dataset, all_splits=True)
    query = (
        sa.select(findings.c.study, findings.c.abnormality, attributes.c.name, findings.c.status)
        .select_from(findings.outerjoin(attributes))
        .where(
            findings.c.study.in_(sa.select(studies.c.key).where(labelled)),
            findings.c.origin == dataset.origin,
            findings.c.status != "absent",
        )
    )
    rows = read_packed(catalogue, query, pl.Schema({**COLUMNS, "present": pl.String()}))
    return Facts(read_keys(catalogue, labelled), rows.with_columns(pl.col("present") == "present"))
