"""Extracting the findings of stored studies, and storing them."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import tee
from typing import NamedTuple

import sqlalchemy as sa
from msgspec.structs import astuple

from atag.console import track
from atag.etl.catalogue.bulk import batches, delete_where, insert_rows
from atag.etl.catalogue.corrections import standing_reviews
from atag.etl.catalogue.datasets import Dataset, Origin
from atag.etl.catalogue.schema import (
    UNLISTED,
    attributes,
    boxes,
    findings,
    recommendations,
    studies,
    unread,
)
from atag.etl.readers.study import Box, Study
from atag.extract.annotations import annotated_findings, labelled_findings
from atag.extract.finding import Extraction, Finding
from atag.extract.sections import report_parts
from atag.kg.ontology.lexicon import Lexicon

EXTRACTED = (attributes, findings, recommendations, unread)
"""The tables that extraction fills, in an order in which their rows can be deleted."""


class StoredReport(NamedTuple):
    key: int
    id: str
    text: str
    exam: str | None
    codes: str | None
    labels: str | None


ReadReports = Callable[[Iterable[StoredReport]], Iterator[Extraction]]
"""Reads each report's text, in order."""


def store_findings(
    catalogue: sa.Connection, keys: Sequence[int], lexicon: Lexicon, read: ReadReports
) -> None:
    """Replace all that was extracted from these studies, of every origin. A review overrules it."""
    delete_where(catalogue, keys, *(table.c.study for table in EXTRACTED))
    reports, ahead = tee(stored_reports(catalogue, sorted(keys)))
    extracted = track(zip(reports, read(ahead), strict=True), "Extracting", len(keys))
    for batch in batches(extracted):
        rows: dict[sa.Table, list[tuple[object, ...]]] = {table: [] for table in EXTRACTED}
        boxed = _boxes(catalogue, [report.key for report, _ in batch if report.labels])
        reviews = standing_reviews(catalogue, studies.c.key.in_([r.key for r, _ in batch]))
        batch = [(r, reviews[r.key].over(e) if r.key in reviews else e) for r, e in batch]
        for report, extraction in batch:
            key, found = report.key, {"text": extraction.findings}
            if report.codes:
                found["annotations"] = annotated_findings(report.codes.split("\n"), lexicon)
            if report.labels:
                found["labels"] = labelled_findings(json.loads(report.labels), boxed[key], lexicon)
            if key in reviews:
                found = {name: reviews[key].as_origin(name) for name in found}
            _add_findings(rows[findings], rows[attributes], key, found)
            for number, advice in enumerate(extraction.recommendations):
                rows[recommendations].append((key, number, *astuple(advice)))
            for number, span in enumerate(extraction.unread):
                rows[unread].append((key, number, *span))
        for table in reversed(EXTRACTED):
            insert_rows(catalogue, table, rows[table])
        _mark_skipped(catalogue, {report.key: each.skipped for report, each in batch})
    if catalogue.dialect.name == "postgresql":  # the graph's queries follow before autovacuum does
        catalogue.exec_driver_sql(f"ANALYZE {studies}, {findings}, {attributes}")


def _add_findings(
    finding_rows: list[tuple[object, ...]],
    attribute_rows: list[tuple[object, ...]],
    key: int,
    by_origin: Mapping[str, Sequence[Finding]],
) -> None:
    number = 0
    for origin, found in by_origin.items():
        for each in found:
            what = (each.abnormality, each.concept, each.status, each.start, each.end)
            details = (each.size_mm, each.tip, each.malpositioned)
            finding_rows.append((key, number, origin, *what, *details))
            for said in dict.fromkeys(each.attributes):
                attribute_rows.append((key, number, said.name, said.concept, said.type))
            number += 1


def _boxes(catalogue: sa.Connection, keys: Sequence[int]) -> dict[int, list[Box]]:
    boxed = defaultdict(list)
    query = sa.select(*boxes.c["study", "abnormality", "x", "y", "width", "height"])
    for key, *box in catalogue.execute(query.where(boxes.c.study.in_(keys))):
        boxed[key].append(Box(*box))
    return boxed


def _mark_skipped(catalogue: sa.Connection, reasons: Mapping[int, str | None]) -> None:
    stored = sa.select(studies.c.key, studies.c.skipped).where(studies.c.key.in_(reasons))
    changed = [
        {"study": key, "skipped": reasons[key]}
        for key, before in catalogue.execute(stored)
        if before != reasons[key]
    ]
    if changed:
        catalogue.execute(studies.update().where(studies.c.key == sa.bindparam("study")), changed)


def renew_sections(catalogue: sa.Connection, keys: Sequence[int]) -> None:
    """Cut these reports into their parts again, unless their source kept them apart."""
    names = ("findings", "impression", "indication")
    query = sa.select(studies.c.key, studies.c.text, *studies.c[names])
    for batch in batches(keys):
        renewed = []
        for key, text, *stored in catalogue.execute(query.where(studies.c.key.in_(batch))):
            if text != Study.text_of(*stored[:2]):
                *sections, indication = report_parts(text)
                if (parts := [*sections, stored[2] or indication or None]) != stored:
                    renewed.append({"study": key, **dict(zip(names, parts, strict=True))})
        if renewed:
            update = studies.update().where(studies.c.key == sa.bindparam("study"))
            catalogue.execute(update, renewed)


def has_origin(origin: Origin) -> sa.ColumnElement[bool]:
    """The studies in use of which this origin says something. A placeholder says nothing."""
    says = {
        "text": (studies.c.text != "") & studies.c.skipped.is_(None),
        "annotations": studies.c.codes.is_not(None),
        "labels": studies.c.labels.is_not(None),
    }
    return says[origin] & (studies.c.split != UNLISTED)


def mark_labelled(catalogue: sa.Connection, dataset: Dataset) -> None:
    """A study that the dataset's origin says nothing of is unknown, not normal."""
    labelled = has_origin(dataset.origin)
    wrong = (studies.c.dataset == dataset.name) & (studies.c.labelled != labelled)
    catalogue.execute(studies.update().where(wrong).values(labelled=labelled))


def stored_reports(catalogue: sa.Connection, keys: Sequence[int]) -> Iterator[StoredReport]:
    query = sa.select(*studies.c[StoredReport._fields])
    for batch in batches(keys):
        rows = catalogue.execute(query.where(studies.c.key.in_(batch)).order_by(studies.c.key))
        yield from map(StoredReport._make, rows.all())
