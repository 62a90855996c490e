"""Two logs of curation that act on extraction: reviews of single studies, and added terms.

Like the log of decisions, they only grow, until a patient or the dataset is removed.
"""

import hashlib
import secrets
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

import msgspec
import sqlalchemy as sa
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from atag.errors import AtagError
from atag.etl.catalogue.schema import reviews, studies, terms
from atag.extract.finding import Extraction, Finding
from atag.kg.curation import current_user, now
from atag.kg.ontology.words import normal_phrase

REMOVED = "removed"
"""The kind of a `Term` that takes an earlier one out of the lexicon."""


class Review(Struct, frozen=True, kw_only=True):
    """One study's findings as a reviewer left them. They take the place of the extracted ones."""

    id: str = field(default_factory=lambda: f"r{secrets.token_hex(5)}")
    dataset: str
    study: str
    text_digest: str
    """Of the report that was read. The review lapses if the report is amended."""
    findings: list[Finding] | None
    """None undoes the study's last review."""
    who: str
    made_at: str = field(default_factory=now)
    why: str

    def over(self, extraction: Extraction) -> Extraction:
        """A reviewer has read all of the report, so nothing in it is unread."""
        return replace(extraction, findings=self.findings, unread=[], skipped=None)

    def as_origin(self, origin: str) -> list[Finding]:
        """In place of one origin's findings. Only the text has spans, and codes deny nothing."""
        if origin == "text":
            return self.findings or []
        kept = (f for f in self.findings or () if origin == "labels" or f.status != "absent")
        return [replace(finding, start=0, end=0) for finding in kept]

    def __repr__(self) -> str:
        return f"<Review {self.id} by {self.who}>"


class Term(Struct, frozen=True, kw_only=True):
    """A row of a lexicon file, with who added it and why."""

    dataset: str
    term: str
    concept: str
    kind: str
    type: str
    who: str
    made_at: str = field(default_factory=now)
    why: str

    @property
    def row(self) -> dict[str, str]:
        return {"term": self.term, "concept": self.concept, "kind": self.kind, "type": self.type}

    def __str__(self) -> str:
        meaning = {"ignore": "is ignored", REMOVED: "is no longer a term"}.get(self.kind)
        return f"“{self.term}” {meaning or f'names the {self.kind} {self.concept or self.term}'}"


def signed(who: str | None, why: str) -> dict[str, str]:
    """Who made an entry of a log, by default the user, and why."""
    signature = {"who": current_user() if who is None else who, "why": why}
    for name, value in signature.items():
        if not value.strip():
            raise AtagError(f"A decision must say who made it and why. Fill in {name!r}.")
    return signature


def text_digest(text: str) -> str:
    """Without white space, which differs from one export of a report to the next."""
    return hashlib.blake2b("".join(text.split()).encode(), digest_size=12).hexdigest()


def append_review(catalogue: sa.Connection, review: Review) -> None:
    """With the study's patient, by whom it is found and deleted even after the study has gone."""
    study = sa.select(studies.c.patient, studies.c.text)
    patient, text = catalogue.execute(
        study.filter_by(dataset=review.dataset, id=review.study)
    ).one()
    findings = None if review.findings is None else _stored(review.findings, text)
    row = asdict(review) | {"findings": findings, "patient": patient}
    catalogue.execute(reviews.insert().values(row))


def read_reviews(
    catalogue: sa.Connection, among: sa.ColumnElement[bool], *, lapsed: bool = False
) -> dict[int, list[Review]]:
    """By study key, the log of each study that meets `among`, for its report as it is now.

    With `lapsed`, the reviews of its earlier wordings instead, without their findings.
    """
    same = (studies.c.dataset == reviews.c.dataset) & (studies.c.id == reviews.c.study)
    columns = (studies.c.key, studies.c.text, *reviews.c[Review.__struct_fields__])
    query = sa.select(*columns).join_from(reviews, studies, same).where(among)
    logs = defaultdict(list)
    for key, text, *values in catalogue.execute(query.order_by(reviews.c.position)):
        row = dict(zip(Review.__struct_fields__, values, strict=True))
        if (row["text_digest"] != text_digest(text)) == lapsed:
            if row["findings"] is not None:
                row["findings"] = [] if lapsed else _restored(row["findings"], text)
            logs[key].append(Review(**row))
    return logs


def _stored(findings: list[Finding], text: str) -> str:
    """As JSON, with spans that do not count white space, and so outlast a change of it."""
    places = _printed(text)
    return msgspec.json.encode(
        [
            replace(each, start=bisect_left(places, each.start), end=bisect_left(places, each.end))
            for each in findings
        ]
    ).decode()


def _restored(stored: str, text: str) -> list[Finding]:
    places = _printed(text)
    return [
        replace(each, start=places[each.start], end=places[each.end - 1] + 1)
        if each.start < each.end
        else replace(each, start=0, end=0)
        for each in msgspec.json.decode(stored, type=list[Finding])
    ]


def _printed(text: str) -> list[int]:
    return [place for place, character in enumerate(text) if not character.isspace()]


def not_undone(log: Iterable[Review]) -> list[Review]:
    """Of one study's log. The last of them stands."""
    kept: list[Review] = []
    for review in log:
        kept = kept[:-1] if review.findings is None else [*kept, review]
    return kept


def standing_reviews(catalogue: sa.Connection, among: sa.ColumnElement[bool]) -> dict[int, Review]:
    """By study key."""
    kept = {key: not_undone(log) for key, log in read_reviews(catalogue, among).items()}
    return {key: each[-1] for key, each in kept.items() if each}


def lapsed_reviews(catalogue: sa.Connection, among: sa.ColumnElement[bool]) -> set[int]:
    """The keys of the studies that were amended after their review, and have had none since."""
    logs = read_reviews(catalogue, among, lapsed=True)
    lapsed = {key for key, log in logs.items() if not_undone(log)}
    return lapsed and lapsed - standing_reviews(catalogue, among).keys()


def append_term(catalogue: sa.Connection, term: Term) -> None:
    catalogue.execute(terms.insert().values(asdict(term)))


def read_terms(catalogue: sa.Connection, dataset: str) -> list[Term]:
    """The dataset's log, oldest first."""
    query = sa.select(*terms.c[Term.__struct_fields__]).where(terms.c.dataset == dataset)
    return [Term(**row) for row in catalogue.execute(query.order_by(terms.c.position)).mappings()]


def standing_terms(catalogue: sa.Connection, dataset: str) -> dict[str, Term]:
    """By phrase, in normal form."""
    last = {normal_phrase(term.term): term for term in read_terms(catalogue, dataset)}
    return {phrase: term for phrase, term in last.items() if term.kind != REMOVED}
