"""A catalogue query's result as a Polars frame."""

from functools import reduce

import polars as pl
import sqlalchemy as sa

_BATCH = 10_000
_FIELD, _RECORD = "\x1f", "\x1e"  # ASCII's separators, which no concept's name has


def read_frame(catalogue: sa.Connection, query: sa.Executable, schema: pl.Schema) -> pl.DataFrame:
    """With no more than a batch of rows as Python objects at a time."""
    batches = (
        pl.DataFrame(list(zip(*rows, strict=True)), schema, orient="col")
        for rows in catalogue.execute(query).partitions(_BATCH)
    )
    return pl.concat([schema.to_frame(), *batches])


def read_packed(
    catalogue: sa.Connection, query: sa.Select[*tuple[object, ...]], schema: pl.Schema
) -> pl.DataFrame:
    """For many rows of integers and concepts' names, in any order. A null string reads as "".

    The database joins them into one string for Polars to parse, which takes a fraction of the time
    that a Python object for each cell would.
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
    return frame.fill_null("")
