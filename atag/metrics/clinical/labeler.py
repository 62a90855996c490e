"""Reports as the metrics see them, and what the extractor finds in each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, cached_property
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from atag.errors import AtagError
from atag.extract.chexpert import LABELS, chexpert_labels
from atag.extract.finding import Finding, FindingAttribute
from atag.io.markup import plain_text
from atag.kg.ontology.lexicon import Lexicon
from atag.metrics.measure import Flags, Indices
from atag.metrics.sections import section_of

MAX_CHARACTERS = 100_000
_COUNTED = {"negative": ("present",), "positive": ("present", "uncertain")}


@dataclass(frozen=True, slots=True, repr=False)
class Reports:
    texts: list[str]
    """As they were given, line breaks and headers included. The clinical metrics read these."""
    bodies: list[str]
    """Their Findings and Impression without the headers. The text metrics read these."""
    labels: NDArray[np.int8] | None = None
    """Another labeler's, as reports by `LABELS`: 1 is present and -1 uncertain."""

    @classmethod
    def of(cls, texts: Iterable[str], labels: NDArray[np.int8] | None = None) -> "Reports":
        """Markup is decoded as `atag-kg label` does it. Accents and line ends are made alike."""
        texts = list(texts)
        for number, text in enumerate(texts, 1):
            if len(text) > MAX_CHARACTERS:
                raise AtagError(
                    f"Report {number} is over the limit of {MAX_CHARACTERS:,} characters. "
                    "Put each report in a row of its own."
                )
        texts = [normalize("NFC", plain_text(t)).replace("\r\n", "\n").strip() for t in texts]
        return cls(texts, [section_of(text, "both") for text in texts], labels)

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Indices) -> "Reports":
        texts, bodies = ([side[row] for row in rows.tolist()] for side in (self.texts, self.bodies))
        return Reports(texts, bodies, None if self.labels is None else self.labels[rows])

    def in_section(self, section: str) -> "Reports":
        if section == "both":
            return self
        texts = [section_of(text, section) for text in self.texts]
        return Reports(texts, texts, self.labels)

    def filled(self) -> "Reports":
        return self.take(np.flatnonzero(list(map(bool, self.bodies))))


@dataclass(frozen=True)
class LabelledText:
    findings: Sequence[Finding]
    labels: Sequence[int]
    understood: bool
    """Whether the extractor could interpret all of it."""

    @cached_property
    def present(self) -> dict[str, frozenset[FindingAttribute]]:
        """Each abnormality that some mention asserts, with the attributes of all such mentions."""
        present = defaultdict[str, frozenset[FindingAttribute]](frozenset)
        for finding in self.findings:
            if finding.status == "present":
                present[finding.abnormality] |= set(finding.attributes)
        return dict(present)

    @cached_property
    def keywords(self) -> set[str]:
        attributes = {modifier.name for finding in self.findings for modifier in finding.attributes}
        return attributes | {finding.abnormality for finding in self.findings}


class Labeler:
    """Reads each distinct text once. The lexicon is loaded only if something is read."""

    def __init__(self, lexicon: Callable[[], Lexicon], uncertain: str) -> None:
        self.lexicon = cache(lexicon)
        self.counted = _COUNTED[uncertain]
        """The statuses that count as positive."""
        self._readings: dict[str, LabelledText] = {}

    def counting(self, uncertain: str) -> "Labeler":
        """With another policy for uncertain findings, and the same memory."""
        other = copy(self)
        other.counted = _COUNTED[uncertain]
        return other

    def read(self, reports: Reports) -> list[LabelledText]:
        from atag.extract.parallel import read_many  # slow to import, and text metrics need none

        unread = [text for text in dict.fromkeys(reports.texts) if text not in self._readings]
        found = read_many(unread, self.lexicon()) if unread else ()
        for text, extraction in zip(unread, found, strict=True):
            labels = [extraction.labels[label] or 0 for label in LABELS]
            understood = not (extraction.unread or (text and extraction.skipped))
            self._readings[text] = LabelledText(extraction.findings, labels, understood)
        return [self._readings[text] for text in reports.texts]

    def positives(self, reports: Reports) -> Flags:
        """Reports by `LABELS`, from the labels that came with the reports or else from ours."""
        labels = reports.labels
        if labels is None:
            labels = np.array([reading.labels for reading in self.read(reports)], np.int8)
        return np.isin(labels, (1, -1) if "uncertain" in self.counted else 1)

    def asserted(self, reports: Reports) -> list[set[str]]:
        """The concepts of each report's abnormalities, under the policy for uncertain findings."""
        return [
            {finding.concept for finding in reading.findings if finding.status in self.counted}
            for reading in self.read(reports)
        ]

    @cached_property
    def label_of(self) -> dict[str, str]:
        """The CheXpert label that each abnormality sets, for those that set one."""
        lexicon = self.lexicon()
        label_of: dict[str, str] = {}
        for name, concept in lexicon.ids_by_name(lexicon.abnormalities).items():
            labels = chexpert_labels([Finding(name, concept, "present", (), 0, 0)], lexicon)
            for label in LABELS:
                if labels[label] and label != "No Finding":
                    label_of[name] = label
        return label_of


def presence(found: Sequence[Iterable[str]], names: Sequence[str]) -> Flags:
    """Reports by `names`, from the names found in each."""
    columns = {name: column for column, name in enumerate(names)}
    matrix = np.zeros((len(found), len(names)), bool)
    cells = [row * len(names) + columns[name] for row, each in enumerate(found) for name in each]
    matrix.flat[cells] = True
    return matrix
