"""Every mention of some abnormalities, read from the catalogue as columns."""

from collections.abc import Collection, Iterable

import polars as pl
import sqlalchemy as sa

from atag.etl.catalogue.bulk import batches
from atag.etl.catalogue.schema import attributes, findings, studies
from atag.etl.frames import read_frame, read_packed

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
    rows = read_packed(catalogue, query, _COLUMNS)
    named = pl.col("attributes").filter(pl.col("attributes") != "")
    return rows.group_by(columns).agg(named.sort()).sort("study", "number")


def read_identities(catalogue: sa.Connection, keys: Iterable[int]) -> pl.DataFrame:
    """The key, id, patient and split of some studies."""
    schema = pl.Schema({"study": pl.Int64, **dict.fromkeys(("id", "patient", "split"), pl.String)})
    query = sa.select(*studies.c["key", "id", "patient", "split"])
    parts = (query.where(studies.c.key.in_(batch)) for batch in batches(keys))
    return pl.concat([schema.to_frame(), *(read_frame(catalogue, part, schema) for part in parts)])


def has_any(names: Collection[str]) -> pl.Expr:
    """Whether a mention has one of these attributes."""
    return pl.col("attributes").list.eval(pl.element().is_in(list(names))).list.any()
