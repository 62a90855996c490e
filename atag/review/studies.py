"""Reading one study, and correcting its findings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import get_args

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import replace

from atag.errors import AtagError, redact_id
from atag.etl.catalogue.corrections import (
    Review,
    append_review,
    signed,
    standing_reviews,
    text_digest,
)
from atag.etl.catalogue.schema import attributes, findings, studies, unread
from atag.etl.highlights import MarkedReport
from atag.extract.extractor import Extractor
from atag.extract.finding import Finding, FindingAttribute, Span, Status
from atag.kg.criteria import CriterionReader
from atag.kg.names import require_name
from atag.kg.ontology.lexicon import Lexicon
from atag.review.session import CachedDerivation, SessionLike, derive

_MALPOSITIONED = "malpositioned"


class StoredStudy(MarkedReport, frozen=True):
    """A study with the findings that count now: its reviewer's, or else the extractor's."""

    key: int
    split: str
    codes: list[str]
    review: Review | None


class Correction(Struct, frozen=True):
    """A finding as a reviewer states it. The names may be synonyms, or "left effusion".

    `start` and `end` are its words in the report, if there are any.
    """

    abnormality: str
    status: Status = "present"
    attributes: tuple[str, ...] = ()
    start: int = 0
    end: int = 0
    size_mm: float | None = None
    tip: str | None = None
    malpositioned: bool | None = None

    @classmethod
    def of(cls, finding: Finding) -> "Correction":
        names = tuple(sorted({attribute.name for attribute in finding.attributes}))
        details = finding.start, finding.end, finding.size_mm, finding.tip, finding.malpositioned
        return cls(finding.abnormality, finding.status, names, *details)

    def __str__(self) -> str:
        size, tip = self.size_mm and f"{self.size_mm:g} mm", self.tip and f"tip {self.tip}"
        details = filter(None, [self.status, *self.attributes, size, tip])
        return f"{self.abnormality} ({', '.join(map(str, details))})"


def read_study(
    study: str, dataset: str | None = None, *, workspace: SessionLike = None
) -> StoredStudy:
    """One study's report, findings, unread spans and review, by its id.

    >>> [finding.abnormality for finding in read_study("1001", "iu").findings]
    """
    with derive(workspace) as derivation:
        return _study(derivation, derivation.dataset(dataset).name, study)


def review_study(
    study: str,
    dataset: str | None = None,
    *,
    add: Iterable[str | Correction] | str = (),
    remove: Iterable[str | Correction] | str = (),
    why: str,
    who: str | None = None,
    workspace: SessionLike = None,
) -> Review:
    """Correct a study's findings, or with neither `add` nor `remove`, confirm them.

    From then on they count in place of the extracted ones, until the report itself is amended.

    Args:
        add: Phrases such as "small left effusion" or "no pneumothorax", or `Correction`s.
        remove: Abnormalities, of which every mention goes, or the `Correction.of` one finding.

    >>> review_study("1001", "iu", remove="mass", add="possible left nodule", why="Misread")
    """
    with derive(workspace, write=True) as derivation:
        record = derivation.dataset(dataset)
        stored, lexicon = _study(derivation, record.name, study), derivation.lexicon([record])
        if not stored.text:
            raise AtagError(
                f"Study {redact_id(study)} has no report, so there is nothing to review."
            )
        kept = stored.findings
        for unwanted in [remove] if isinstance(remove, str) else remove:
            kept = _without(kept, unwanted, stored, lexicon)
        for wanted in [add] if isinstance(add, str) else add:
            kept = [*kept, *(f for f in _findings(wanted, stored.text, lexicon) if f not in kept)]
        in_order = sorted(kept, key=lambda finding: (finding.start == finding.end, finding.start))
        return _record(derivation, record.name, stored, in_order, who, why)


def undo_review(
    study: str,
    dataset: str | None = None,
    *,
    review: str | None = None,
    why: str,
    who: str | None = None,
    workspace: SessionLike = None,
) -> Review:
    """Take back a study's last review. Given the id of a `review`, it must be that one.

    >>> undo_review("1001", "iu", why="The wrong study")
    """
    with derive(workspace, write=True) as derivation:
        name = derivation.dataset(dataset).name
        stored = _study(derivation, name, study)
        if not stored.review:
            raise AtagError(f"Study {redact_id(study)} has no review to undo.")
        if review not in (None, stored.review.id):
            raise AtagError(f"{stored.review.who} has reviewed this study since. Undo that first.")
        return _record(derivation, name, stored, None, who, why)


def difference(before: list[Finding], after: list[Finding]) -> str:
    """Such as "Removed: mass (present). Added: nodule (uncertain, left)."."""
    sentences = []
    for verb, these, those in (("Removed", before, after), ("Added", after, before)):
        kept = set(map(Correction.of, those))
        if only := [str(each) for each in map(Correction.of, these) if each not in kept]:
            sentences.append(f"{verb}: {'; '.join(only)}.")
    return " ".join(sentences)


def read_studies(catalogue: sa.Connection, keys: Sequence[int]) -> list[StoredStudy]:
    """In the order of `keys`."""
    described, found, spans = defaultdict(list), defaultdict(list), defaultdict(list)
    query = attributes.select().where(attributes.c.study.in_(keys))
    for study, number, *attribute in catalogue.execute(query):
        described[study, number].append(FindingAttribute(*attribute))
    query = findings.select().where(findings.c.study.in_(keys), findings.c.origin != "annotations")
    for row in catalogue.execute(query.order_by(findings.c.number)):
        said = tuple(described[row.study, row.number])
        details = row.start, row.end, row.size_mm, row.tip, row.malpositioned
        found[row.study].append(Finding(row.abnormality, row.concept, row.status, said, *details))
    for study, _, *span in catalogue.execute(unread.select().where(unread.c.study.in_(keys))):
        spans[study].append(Span(*span))

    among = studies.c.key.in_(keys)
    reviews = standing_reviews(catalogue, among)
    rows = {row.key: row for row in catalogue.execute(studies.select().where(among))}
    return [
        StoredStudy(
            id=row.id,
            text=row.text,
            findings=found[row.key],
            unread=spans[row.key],
            skipped=row.skipped if row.text else None,
            key=row.key,
            split=row.split,
            codes=(row.codes or "").splitlines(),
            review=reviews.get(row.key),
        )
        for row in (rows[key] for key in keys if key in rows)
    ]


def keys_of(catalogue: sa.Connection, dataset: str, ids: Iterable[str]) -> dict[str, int]:
    query = sa.select(studies.c.id, studies.c.key).filter_by(dataset=dataset)
    return {row.id: row.key for row in catalogue.execute(query.where(studies.c.id.in_(list(ids))))}


def _study(derivation: CachedDerivation, dataset: str, study: str) -> StoredStudy:
    keys = keys_of(derivation.catalogue, dataset, [str(study)])
    if not keys:
        raise AtagError(f"{dataset} has no study {redact_id(str(study))!r}. Check the id.")
    return read_studies(derivation.catalogue, list(keys.values()))[0]


def _without(
    kept: list[Finding], unwanted: str | Correction, study: StoredStudy, lexicon: Lexicon
) -> list[Finding]:
    if isinstance(unwanted, str):
        name = require_name(unwanted, "abnormality", lexicon.abnormalities, lexicon)
        rest = [finding for finding in kept if finding.abnormality != name]
    else:
        name = unwanted.abnormality
        place = next((i for i, f in enumerate(kept) if Correction.of(f) == unwanted), len(kept))
        rest = kept[:place] + kept[place + 1 :]
    if rest == kept:
        cause = f" {study.review.who} has reviewed it." if study.review else ""
        raise AtagError(
            f"The study does not have that finding of {name}, so nothing was saved.{cause} "
            "Look at its findings again."
        )
    return rest


def _findings(wanted: str | Correction, text: str, lexicon: Lexicon) -> list[Finding]:
    if isinstance(wanted, str):
        extraction = Extractor(lexicon).read(wanted)
        if extraction.unread or not extraction.findings:
            raise AtagError(
                "A phrase to add was not understood. Word it like 'small left effusion', "
                "'possible pneumonia' or 'no pneumothorax', or give a Correction."
            )
        return [replace(finding, start=0, end=0) for finding in extraction.findings]

    if wanted.status not in get_args(Status):
        raise AtagError(f"A status is present, absent or uncertain, not {wanted.status!r}.")
    if not 0 <= wanted.start <= wanted.end <= len(text):
        raise AtagError(
            f"A finding's start and end must lie in the report's {len(text):,} characters."
        )
    if wanted.size_mm is not None and not 0 < wanted.size_mm < 1000:
        raise AtagError(f"A size is above 0 and below 1,000 mm, not {wanted.size_mm:g}.")
    name, names = _names(wanted, lexicon)
    ids = lexicon.ids_by_name(lexicon.attributes)
    said = tuple(FindingAttribute(n, ids[n], lexicon.attributes[ids[n]]) for n in sorted(names))
    placed = None if wanted.malpositioned is None else False
    concept = lexicon.ids_by_name(lexicon.abnormalities)[name]
    details = (
        wanted.start,
        wanted.end,
        wanted.size_mm,
        wanted.tip,
        _MALPOSITIONED in names or placed,
    )
    return [Finding(name, concept, wanted.status, said, *details)]


def _names(wanted: Correction, lexicon: Lexicon) -> tuple[str, set[str]]:
    """The abnormality and its attributes, also from "left effusion" or "mild bibasilar"."""
    try:
        return require_name(wanted.abnormality, "abnormality", lexicon.abnormalities, lexicon), {
            require_name(each, "attribute", lexicon.attributes, lexicon)
            for each in wanted.attributes
        }
    except AtagError:
        with suppress(AtagError):
            phrase = ": ".join([wanted.abnormality, *wanted.attributes])
            read = CriterionReader(lexicon, {}, exact=True).read(phrase)
            name, *names = chain(read.abnormalities, *read.attributes)
            if len(names) == len(read.attributes) and not read.sizes:  # no "left or right"
                return name, set(names)
        raise


def _record(
    derivation: CachedDerivation,
    dataset: str,
    study: StoredStudy,
    found: list[Finding] | None,
    who: str | None,
    why: str,
) -> Review:
    digest = text_digest(study.text)
    review = Review(
        dataset=dataset, study=study.id, text_digest=digest, findings=found, **signed(who, why)
    )
    append_review(derivation.catalogue, review)
    record = derivation.datasets[dataset]
    derivation.extract_again(record, [study.key], derivation.lexicon([record]))
    return review
