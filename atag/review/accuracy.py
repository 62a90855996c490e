"""The extractor's precision and recall on the studies that were reviewed."""

from collections import defaultdict
from collections.abc import Iterable
from math import sqrt
from typing import NamedTuple

from msgspec import Struct

from atag.etl.catalogue.corrections import standing_reviews
from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.findings import stored_reports
from atag.etl.catalogue.schema import studies
from atag.etl.ingest.findings import read_reports
from atag.extract.finding import Extraction, Finding
from atag.review.session import CachedDerivation, SessionLike, derive

_Z = 1.96
_ROWS = ("present", "uncertain", "absent", "attributes of present findings")


class Share(NamedTuple):
    """A proportion, with its 95% Wilson interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, part: int, whole: int) -> "Share | None":
        if not whole:
            return None
        centre = (part + _Z**2 / 2) / (whole + _Z**2)
        margin = _Z * sqrt(part * (whole - part) / whole + _Z**2 / 4) / (whole + _Z**2)
        return cls(part / whole, max(0, centre - margin), min(1, centre + margin))


class Agreement(Struct):
    """How many findings both have (`right`), only the extractor (`false`), or only the reviewer."""

    right: int = 0
    false: int = 0
    missed: int = 0

    @property
    def precision(self) -> Share | None:
        return Share.of(self.right, self.right + self.false)

    @property
    def recall(self) -> Share | None:
        return Share.of(self.right, self.right + self.missed)


class Accuracy(Struct, frozen=True):
    studies: int
    overall: dict[str, Agreement]
    """For each status, and for the attributes of present findings."""
    abnormalities: dict[str, Agreement]
    """Of present findings, the one with the most errors first."""


def extractor_accuracy(dataset: str | None = None, *, workspace: SessionLike = None) -> Accuracy:
    """Read the reviewed reports with today's rules and lexicon, and compare with the reviews.

    A finding counts once in a study. The figures hold for the whole dataset only if the reviewed
    studies were drawn at random.

    >>> extractor_accuracy("iu").overall["present"].recall
    """
    with derive(workspace) as derivation:
        record = derivation.dataset(dataset)
        reviews = standing_reviews(derivation.catalogue, studies.c.dataset == record.name)
        keys = sorted(reviews)
        extractions = unreviewed(derivation, record, keys)

    overall = {row: Agreement() for row in _ROWS}
    abnormalities: dict[str, Agreement] = defaultdict(Agreement)
    for key, extraction in zip(keys, extractions, strict=True):
        found, true = _claims(extraction.findings), _claims(reviews[key].findings or ())
        for claim in found | true:
            row, name, _ = claim
            for tally in (overall[row], *([abnormalities[name]] if row == "present" else [])):
                tally.right += claim in found and claim in true
                tally.false += claim not in true
                tally.missed += claim not in found
    worst = sorted(
        abnormalities.items(), key=lambda r: (-r[1].false - r[1].missed, -r[1].right, r[0])
    )
    return Accuracy(len(keys), overall, dict(worst))


def unreviewed(derivation: CachedDerivation, dataset: Dataset, keys: list[int]) -> list[Extraction]:
    """What the extractor makes of some reports today, whatever their reviews say."""
    reports = stored_reports(derivation.catalogue, keys)
    return list(read_reports(dataset, derivation.lexicon([dataset]), reports))


def _claims(findings: Iterable[Finding]) -> set[tuple[str, str, str]]:
    """Each with its row of the table, its abnormality and perhaps an attribute."""
    claims: set[tuple[str, str, str]] = set()
    for finding in findings:
        claims.add((finding.status, finding.abnormality, ""))
        if finding.status == "present":
            claims |= {(_ROWS[-1], finding.abnormality, each.name) for each in finding.attributes}
    return claims
