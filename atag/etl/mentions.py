"""Every mention of some abnormalities, read from the catalogue as columns."""

from collections.abc import Collection

import polars as pl
import sqlalchemy as sa

from atag.etl.catalogue.schema import attributes, findings, studies
from atag.etl.facts import read_frame

_COLUMNS = pl.Schema(
    {
        "study": pl.Int64,
        "number": pl.Int32,
        "abnormality": pl.String,
        "status": pl.String,
        "start": pl.Int32,
        "end": pl.Int32,
        "attributes": pl.String,
    }
)


def read_mentions(
    catalogue: sa.Connection,
    among: sa.ColumnElement[bool],
    origin: str,
    abnormalities: Collection[str],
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
            findings.c.abnormality.in_(abnormalities),
            findings.c.status.in_(statuses),
        )
    )
    rows = read_frame(catalogue, query, _COLUMNS)
    return (
        rows.group_by(columns).agg(pl.col("attributes").drop_nulls().sort()).sort("study", "number")
    )


def read_identities(catalogue: sa.Connection, among: sa.ColumnElement[bool]) -> pl.DataFrame:
    """The key, id, patient and split of the studies that meet `among`, by id."""
    schema = pl.Schema({"study": pl.Int64, **dict.fromkeys(("id", "patient", "split"), pl.String)})
    query = sa.select(*studies.c["key", "id", "patient", "split"]).where(among)
    return read_frame(catalogue, query, schema).sort("id")


def has_any(names: Collection[str]) -> pl.Expr:
    """Whether a mention has one of these attributes."""
    return pl.col("attributes").list.eval(pl.element().is_in(list(names))).list.any()
