"""Stored findings in words: a short description, or the sentence that each came from."""

import polars as pl
import sqlalchemy as sa

from atag.etl.catalogue.bulk import batches
from atag.etl.catalogue.evidence import Quoter
from atag.etl.catalogue.schema import studies


def described() -> pl.Expr:
    """A mention, as in "uncertain nodule (left, 8 mm)"."""
    doubt = pl.when(status="uncertain").then(pl.lit("uncertain "))
    size = pl.col("size_mm").cast(pl.String).str.strip_suffix(".0") + " mm"
    details = pl.col("attributes").list.concat(size).list.join(", ")
    brackets = pl.when(details != "").then(pl.format(" ({})", details))
    return pl.concat_str(doubt, "abnormality", brackets, ignore_nulls=True).alias("description")


def joined(column: str) -> pl.Expr:
    """A study's values, each once, in one cell."""
    return pl.col(column).unique(maintain_order=True).str.join(" | ")


def sentences_of(catalogue: sa.Connection, spans: pl.DataFrame, origin: str) -> pl.Series:
    """The sentence or code at each row's `study`, `start` and `end`. Labels have none."""
    quotes = []
    query = sa.select(*studies.c["key", "id", "text", "codes"])
    for batch in batches(spans.select("study", "start", "end").iter_rows()):
        stored = catalogue.execute(query.where(studies.c.key.in_({row[0] for row in batch})))
        quoters = {row.key: Quoter(row.id, row.text, row.codes) for row in stored}
        quotes += [
            quoters[key].quote(origin, start, end) if end else "" for key, start, end in batch
        ]
    return pl.Series("sentence", quotes, dtype=pl.String)
