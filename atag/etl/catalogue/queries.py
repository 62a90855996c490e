"""Studies and their findings, read from the catalogue as Polars frames."""

from collections.abc import Collection, Iterable
from functools import reduce

import polars as pl
import sqlalchemy as sa

from atag.etl.catalogue.bulk import batches
from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.schema import attributes, findings, studies, unread
from atag.kg.building.facts import COLUMNS, Facts

_BATCH = 10_000
_FIELD, _RECORD = "\x1f", "\x1e"  # ASCII's separators, which no concept's name has


def read_frame(catalogue: sa.Connection, query: sa.Selectable, schema: pl.Schema) -> pl.DataFrame:
    """The query's columns have the schema's names."""
    parts = pl.read_database(
        query, catalogue, iter_batches=True, batch_size=_BATCH, schema_overrides=schema
    )
    return pl.concat([schema.to_frame(), *parts])


def read_packed(
    catalogue: sa.Connection, query: sa.Select[*tuple[object, ...]], schema: pl.Schema
) -> pl.DataFrame:
    """For many rows of numbers and concepts' names, in any order. A null string reads as "".

    The database joins them into one string for Polars to parse, which takes a quarter of the time
    of `pl.read_database`.
    """
    cells: list[sa.ColumnElement[str]] = [
        sa.func.coalesce(sa.cast(column, sa.Text), "") for column in query.selected_columns
    ]
    record = reduce(lambda line, cell: line.concat(_FIELD).concat(cell), cells)
    packed = catalogue.scalar(query.with_only_columns(sa.func.aggregate_strings(record, _RECORD)))
    if not packed:
        return schema.to_frame()
    frame = pl.read_csv(
        packed.encode(),
        has_header=False,
        schema=schema,
        separator=_FIELD,
        eol_char=_RECORD,
        quote_char=None,
    )
    return frame.with_columns(pl.col(pl.String).fill_null(""))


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
    rows = rows.with_columns(pl.col("present") == "present")
    partial = {"text": has_unread(), "annotations": sa.false(), "labels": sa.true()}[dataset.origin]
    return Facts(read_keys(catalogue, labelled), rows, read_keys(catalogue, labelled & partial))


def has_unread() -> sa.ColumnElement[bool]:
    return studies.c.key.in_(sa.select(unread.c.study))


_COLUMNS = pl.Schema(
    {
        "study": pl.Int64,
        "number": pl.Int32,
        "abnormality": pl.String,
        "status": pl.String,
        "start": pl.Int32,
        "end": pl.Int32,
        "size_mm": pl.Float64,
        "attributes": pl.String,
    }
)


def read_mentions(
    catalogue: sa.Connection,
    among: sa.ColumnElement[bool],
    origin: str,
    abnormalities: Collection[str] | None,
    statuses: Collection[str],
) -> pl.DataFrame:
    """A row for each finding in the studies that meet `among`, with its attributes as a list."""
    columns = _COLUMNS.names()[:-1]
    query = (
        sa.select(*findings.c[tuple(columns)], attributes.c.name)
        .select_from(findings.outerjoin(attributes))
        .where(
            findings.c.study.in_(sa.select(studies.c.key).where(among)),
            findings.c.origin == origin,
            sa.true() if abnormalities is None else findings.c.abnormality.in_(abnormalities),
            findings.c.status.in_(statuses),
        )
    )
    rows = read_packed(catalogue, query, _COLUMNS)
    named = pl.col("attributes").filter(pl.col("attributes") != "")
    return rows.group_by(columns).agg(named.sort()).sort("study", "number")


_IDENTITY = pl.Schema(
    {"study": pl.Int64(), **dict.fromkeys(("id", "patient", "split", "date"), pl.String())}
)


def read_identities(catalogue: sa.Connection, keys: Iterable[int]) -> pl.DataFrame:
    """The key (as `study`), id, patient, split and date of some studies."""
    parts = (read_identities_of(catalogue, studies.c.key.in_(batch)) for batch in batches(keys))
    return pl.concat([_IDENTITY.to_frame(), *parts])


def read_identities_of(catalogue: sa.Connection, among: sa.ColumnElement[bool]) -> pl.DataFrame:
    query = sa.select(studies.c.key.label("study"), *studies.c[tuple(_IDENTITY)[1:]])
    return read_frame(catalogue, query.where(among), _IDENTITY)


def has_any(names: Collection[str]) -> pl.Expr:
    """Whether a mention has one of these attributes."""
    return pl.col("attributes").list.eval(pl.element().is_in(list(names))).list.any()
