"""Studies, findings and sentences for a store. Nothing loads them unless it is asked to."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from atag.etl.catalogue.bulk import batches
from atag.etl.catalogue.database import open_catalogue
from atag.etl.catalogue.datasets import Origin, read_dataset
from atag.etl.catalogue.schema import attributes, findings, studies
from atag.extract.sections import sections
from atag.extract.statements import statements
from atag.kg.evidence import Mention, StudyEvidence
from atag.workspace import Workspace


class Quoter:
    """Quotes from one study."""

    def __init__(self, id: str, text: str, codes: str | None) -> None:
        self.id = id
        self._text = text
        self._codes = codes or ""

    @classmethod
    def of(cls, catalogue: sa.Connection, study: int) -> "Quoter":
        query = sa.select(*studies.c["id", "text", "codes"]).where(studies.c.key == study)
        return cls(*catalogue.execute(query).one())

    @cached_property
    def _sentences(self) -> list[tuple[int, int]]:
        return [
            span
            for section in sections(self._text)
            for span in statements(self._text, section.start, section.end)
        ]

    def quote(self, origin: str, start: int, end: int) -> str:
        """The whole sentence or code around a finding's span, on one line."""
        if start == end:  # a reviewer added it, or a table of labels
            return ""
        if origin == "annotations":
            return _one_line(self._codes[start:end])
        if index := bisect_right(self._sentences, start, key=lambda span: span[0]):
            first, last = self._sentences[index - 1]
            if start < last:
                start, end = first, max(end, last + self._text.startswith(".", last))
        return _one_line(self._text[start:end])


def _one_line(text: str) -> str:
    """Also without control characters, which a terminal would obey."""
    if not text.isprintable():
        text = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(text.split())


def study_evidence(dataset: str, workspace: Workspace | None = None) -> Iterator[StudyEvidence]:
    """Stream every study of a dataset, with what counts as present, absent or uncertain in it.

    Where annotations say what is present, the text gives the other statuses.
    """
    with open_catalogue(workspace) as catalogue:
        origin = read_dataset(catalogue, dataset).origin
        own = sa.select(studies.c.key).where(studies.c.dataset == dataset).order_by(studies.c.key)
        for keys in batches(catalogue.scalars(own).all()):
            described = defaultdict(list)
            query = sa.select(*attributes.c["study", "number", "name"])
            for study, number, name in catalogue.execute(query.where(attributes.c.study.in_(keys))):
                described[study, number].append(name)
            found = defaultdict(list)
            rows = (
                findings.select().where(findings.c.study.in_(keys)).order_by(*findings.primary_key)
            )
            for finding in catalogue.execute(rows):
                found[finding.study].append((finding, described[finding.study, finding.number]))
            chosen = studies.select().where(studies.c.key.in_(keys)).order_by(studies.c.key)
            for study in catalogue.execute(chosen).all():
                quoter = Quoter(study.id, study.text, study.codes)
                mentions = _mentions(found[study.key], quoter, origin)
                yield StudyEvidence(study.id, study.patient, study.split, *mentions)


def _mentions(
    found: Sequence[tuple[Any, list[str]]], quoter: Quoter, origin: Origin
) -> tuple[tuple[Mention, ...], tuple[Mention, ...]]:
    """Those that count, and those that can be quoted."""
    counted, quoted = [], []
    present = {f.abnormality for f, _ in found if (f.origin, f.status) == (origin, "present")}
    for finding, names in found:
        written = finding.origin == "text" and finding.end > finding.start
        sentence = quoter.quote("text", finding.start, finding.end) if written else ""
        mention = Mention(
            finding.abnormality, finding.concept, finding.status, tuple(sorted(names)), sentence
        )
        if finding.origin == origin or finding.status != "present":
            counted.append(mention)
        if sentence and (finding.status != "present" or finding.abnormality in present):
            quoted.append(mention)
    return tuple(counted), tuple(quoted)
