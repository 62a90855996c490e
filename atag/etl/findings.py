"""A dataset's stored findings as flat tables: all of them, or one patient's over time."""

from datetime import date
from pathlib import Path
from typing import IO, get_args

import polars as pl
import sqlalchemy as sa

from atag.console import logger
from atag.errors import AtagError
from atag.etl.catalogue.datasets import Dataset, Origin
from atag.etl.catalogue.derivation import Derivation
from atag.etl.catalogue.patients import read_patients
from atag.etl.catalogue.queries import has_unread, read_frame, read_mentions
from atag.etl.catalogue.schema import UNLISTED, findings, studies
from atag.etl.cohort import count_undated, searchable
from atag.etl.graphs import current_catalogue
from atag.etl.search.advice import read_recommendations
from atag.etl.search.novelty import with_new
from atag.etl.search.period import in_period
from atag.etl.search.wording import described, joined, sentences_of
from atag.extract.finding import Status
from atag.io.atomic import atomic_path, refuse_existing
from atag.io.tables import write_rows
from atag.patients import patient_key
from atag.workspace import Workspace, WorkspaceLike

_STUDY = ("id", "patient", "date", "exam", "split")
_FINDING = ("abnormality", "concept", "status", "attributes", "size_mm", "tip", "malpositioned")


def export_findings(
    dataset: str | None = None,
    out: Path | str | None = None,
    *,
    since: date | str | None = None,
    until: date | str | None = None,
    origin: Origin | None = None,
    sentences: bool = False,
    overwrite: bool = False,
    workspace: WorkspaceLike = None,
) -> pl.DataFrame:
    """Return a row for each finding, denied ones too, and write them to any `out`.

    `out` ends in .parquet or .csv, and holds patient data. `origin` is by default the graph's.

    Example:
        export_findings("ours").filter(abnormality="nodule", status="present")["size_mm"]
    """
    path = Path(out) if out else None
    if path and path.suffix.lower() not in (".parquet", ".csv"):
        raise AtagError(f"The name {path} does not say its format. End it in .parquet or .csv.")
    if path and not overwrite:
        refuse_existing(path)
    with current_catalogue(Workspace(workspace)) as catalogue:
        record = Derivation(catalogue).dataset(dataset)
        origin = origin or record.origin
        among = searchable(catalogue, record, origin)
        if origin == "text":
            record.require_details()
        if (since or until) and (undated := count_undated(catalogue, record, among)):
            logger.warning(f"Studies left out because they have no date: {undated:,}.")
        table = _findings(catalogue, among & in_period(since, until), origin)
        quoted = [sentences_of(catalogue, table, origin)] if sentences else []
    table = table.select(*_STUDY, *_FINDING, "start", "end", *quoted)
    if path:
        with atomic_path(path, overwrite=overwrite) as draft:
            if path.suffix.lower() == ".parquet":
                table.write_parquet(draft)
            else:
                with draft.open("w", encoding="utf-8") as stream:
                    write_csv(table, stream)
    return table


def write_csv(table: pl.DataFrame, stream: IO[str]) -> None:
    flat = table.with_columns(pl.col(pl.List(pl.String)).list.join("; "))
    write_rows(stream, flat.columns, flat.iter_rows())


def patient_timeline(
    patient: str, dataset: str | None = None, workspace: WorkspaceLike = None
) -> pl.DataFrame:
    """A patient's studies by date, with their findings, their advice and what could not be read.

    A finding that the previous study lacked is marked as new. Undated studies come last.

    Example:
        patient_timeline("0042", "ours").select("date", "findings")
    """
    with current_catalogue(Workspace(workspace)) as catalogue:
        derivation = Derivation(catalogue)
        record = derivation.dataset(dataset)
        theirs = _studies_of(catalogue, record, str(patient).strip())
        mentions = read_mentions(catalogue, theirs, record.origin, None, ["present", "uncertain"])
        lexicon = derivation.lexicon([record])
        mentions = with_new(catalogue, record.origin, lexicon, mentions, theirs)
        note = sa.case(
            (studies.c.split == UNLISTED, "not in the split file"),
            (~studies.c.labelled, "not read: " + sa.func.coalesce(studies.c.skipped, "unlabelled")),
            (has_unread(), "some text is unread"),
            else_="",
        )
        table = _studies(catalogue, theirs, note.label("note"))
        for name, rows in (
            ("findings", mentions.with_columns(described())),
            ("recommendations", read_recommendations(catalogue, theirs)),
        ):
            cells = rows.group_by("study").agg(joined("description").alias(name))
            table = table.join(cells, on="study", how="left").with_columns(
                pl.col(name).fill_null("")
            )
    table = table.sort("date", "id", nulls_last=True)
    return table.select("date", "id", "exam", "findings", "recommendations", "note")


def _studies_of(catalogue: sa.Connection, dataset: Dataset, patient: str) -> sa.ColumnElement[bool]:
    known = read_patients(catalogue, dataset.name)
    if patient not in known:
        alike = sorted(each for each in known if patient_key(each) == patient_key(patient))
        guess = f"Did you mean {alike[0]!r}?" if alike else "Give the id as the source has it."
        raise AtagError(f"{dataset.name} has no patient {patient!r}. {guess}")
    return (studies.c.dataset == dataset.name) & (studies.c.patient == patient)


def _studies(
    catalogue: sa.Connection, among: sa.ColumnElement[bool], *others: sa.Label[str]
) -> pl.DataFrame:
    query = sa.select(studies.c.key.label("study"), *studies.c[_STUDY], *others).where(among)
    names = query.selected_columns.keys()
    schema = pl.Schema({name: pl.Int64 if name == "study" else pl.String for name in names})
    return read_frame(catalogue, query, schema)


def _findings(
    catalogue: sa.Connection, among: sa.ColumnElement[bool], origin: Origin
) -> pl.DataFrame:
    own = findings.c.study.in_(sa.select(studies.c.key).where(among)) & (
        findings.c.origin == origin
    )
    named = sa.select(*findings.c["abnormality", "concept"]).where(own).distinct()
    concepts = {row.abnormality: row.concept for row in catalogue.execute(named)}
    placed = findings.c.tip.is_not(None) | findings.c.malpositioned.is_not(None)
    schema = {"study": pl.Int64, "number": pl.Int32, "tip": pl.String, "malpositioned": pl.Boolean}
    query = sa.select(*findings.c[tuple(schema)]).where(own, placed)
    return (
        read_mentions(catalogue, among, origin, None, get_args(Status))
        .with_columns(concept=pl.col("abnormality").replace(concepts))
        .join(read_frame(catalogue, query, pl.Schema(schema)), on=["study", "number"], how="left")
        .join(_studies(catalogue, among), on="study")
        .sort("id", "number")
    )
