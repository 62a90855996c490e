"""Extracting the findings of stored studies, and storing them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import tee
from typing import NamedTuple

import sqlalchemy as sa

from atag.console import track
from atag.etl.catalogue.bulk import batches, delete_where, insert_rows
from atag.etl.catalogue.datasets import Dataset, Origin
from atag.etl.catalogue.schema import attributes, findings, studies
from atag.etl.readers.study import Study
from atag.extract.annotations import annotated_findings
from atag.extract.chexpert import reassures
from atag.extract.finding import Finding
from atag.extract.sections import findings_and_impression
from atag.kg.ontology.lexicon import Lexicon


class StoredReport(NamedTuple):
    key: int
    id: str
    text: str
    codes: str | None


TextFindings = Callable[[Iterable[StoredReport]], Iterator[list[Finding]]]
"""Gives the findings in each report's text, in order."""


def store_findings(
    catalogue: sa.Connection, keys: Sequence[int], lexicon: Lexicon, find: TextFindings
) -> None:
    """Replace these studies' findings, of both origins."""
    delete_where(catalogue, keys, attributes.c.study, findings.c.study)
    reports, ahead = tee(_reports(catalogue, sorted(keys)))
    extracted = track(zip(reports, find(ahead), strict=True), "Extracting", len(keys))
    for batch in batches(extracted):
        finding_rows: list[tuple[object, ...]] = []
        attribute_rows: list[tuple[object, ...]] = []
        for (key, _, _, codes), in_text in batch:
            in_codes = annotated_findings(codes.split("\n"), lexicon) if codes else []
            for number, found in enumerate([*in_text, *in_codes]):
                origin = "text" if number < len(in_text) else "annotations"
                what = (found.abnormality, found.concept, found.status)
                finding_rows.append((key, number, origin, *what, found.start, found.end))
                for said in dict.fromkeys(found.attributes):
                    attribute_rows.append((key, number, said.name, said.concept, said.type))
        insert_rows(catalogue, findings, finding_rows)
        insert_rows(catalogue, attributes, attribute_rows)
    if catalogue.dialect.name == "postgresql":  # the graph's queries follow before autovacuum does
        catalogue.exec_driver_sql(f"ANALYZE {studies}, {findings}, {attributes}")


def renew_sections(catalogue: sa.Connection, keys: Sequence[int]) -> None:
    """Cut these reports into Findings and Impression again, unless their source kept them apart."""
    query = sa.select(studies.c.key, studies.c.text, studies.c.findings, studies.c.impression)
    for batch in batches(keys):
        renewed = [
            {"study": key, "findings": parts[0], "impression": parts[1]}
            for key, text, *stored in catalogue.execute(query.where(studies.c.key.in_(batch)))
            if text != Study.text_of(*stored)
            and [*(parts := findings_and_impression(text))] != stored
        ]
        if renewed:
            update = studies.update().where(studies.c.key == sa.bindparam("study"))
            catalogue.execute(update, renewed)


def has_origin(origin: Origin) -> sa.ColumnElement[bool]:
    return studies.c.text != "" if origin == "text" else studies.c.codes.is_not(None)


def mark_labelled(catalogue: sa.Connection, dataset: Dataset) -> None:
    """A study with nothing of the dataset's origin, or a placeholder, is unknown, not normal."""
    own, labelled = studies.c.dataset == dataset.name, has_origin(dataset.origin)
    wrong = own & (studies.c.labelled != labelled)
    catalogue.execute(studies.update().where(wrong).values(labelled=labelled))
    if dataset.origin == "text":
        found = sa.exists().where(findings.c.study == studies.c.key, findings.c.origin == "text")
        silent = sa.select(studies.c.key, studies.c.text).where(own, labelled, ~found)
        placeholders = [key for key, text in catalogue.execute(silent) if not reassures(text)]
        for batch in batches(placeholders):
            unknown = studies.update().where(studies.c.key.in_(batch))
            catalogue.execute(unknown.values(labelled=False))


def _reports(catalogue: sa.Connection, keys: Sequence[int]) -> Iterator[StoredReport]:
    query = sa.select(studies.c.key, studies.c.id, studies.c.text, studies.c.codes)
    for batch in batches(keys):
        rows = catalogue.execute(query.where(studies.c.key.in_(batch)).order_by(studies.c.key))
        yield from map(StoredReport._make, rows.all())
