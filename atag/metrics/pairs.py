"""What is scored: references, and the reports that were generated for them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from atag.errors import AtagError, redact_id
from atag.metrics.clinical.labeler import Reports
from atag.metrics.measure import Flags, Indices
from atag.metrics.outputs import RunOutputs
from atag.metrics.sections import has_sections


@dataclass(frozen=True, slots=True, repr=False)
class Pairs:
    """A run's pairs come with the rest of its outputs."""

    ids: list[str]
    references: Reports
    generated: Reports
    outputs: RunOutputs | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The other columns of the table that the generated reports came in."""
    section: str = "both"
    name: str = ""
    """Of the file or run."""
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not len(self.ids) == len(self.references) == len(self.generated):
            raise AtagError(
                f"There are {len(self.references)} references and {len(self.generated)} generated "
                "reports. Give one generated report, even an empty one, for each reference."
            )

    def __repr__(self) -> str:
        return f"<Pairs of {len(self.ids):,} references and generated reports>"

    @classmethod
    def of(
        cls, references: Iterable[object], generated: Iterable[object], ids: Iterable[object] = ()
    ) -> "Pairs":
        """From lists or Series of reports, or two single reports. Ids are by default 1, 2, 3…

        >>> Pairs.of(["No effusion.", "Cardiomegaly."], ["Clear lungs.", None]).generated.texts
        ['Clear lungs.', '']
        """
        theirs, ours = (Reports.of(as_texts(side)) for side in (references, generated))
        return cls([*map(str, ids)] or [*map(str, range(1, len(theirs) + 1))], theirs, ours)

    @classmethod
    def of_run(cls, outputs: RunOutputs, section: str = "both") -> "Pairs":
        """The studies that have a reference. `section` is the one that `outputs` holds."""
        every = cls.of(outputs.references, outputs.generated, outputs.ids)
        pairs = every.take(np.flatnonzero(written(outputs)))
        return replace(pairs, outputs=outputs, section=section)

    def take(self, rows: Indices) -> "Pairs":
        return replace(
            self,
            ids=[self.ids[row] for row in rows],
            references=self.references.take(rows),
            generated=self.generated.take(rows),
            columns={name: [cells[row] for row in rows] for name, cells in self.columns.items()},
        )

    def in_section(self, section: str) -> "Pairs":
        """Pairs whose reference lacks the section are left out, as published work does."""
        if section == self.section:
            return self
        if self.outputs or self.section != "both":
            raise AtagError(f"These pairs hold the section {self.section!r}, not {section!r}.")
        title, notes = section.title(), []
        for side, reports in {"References": self.references, "Reports": self.generated}.items():
            if whole := sum(bool(text) and not has_sections(text) for text in reports.texts):
                notes.append(f"{side} with no section headers, taken whole as {title}: {whole}.")
        theirs, ours = self.references.in_section(section), self.generated.in_section(section)
        kept = np.flatnonzero(list(map(bool, theirs.texts)))
        if lacking := len(theirs) - len(kept):
            notes.append(f"Pairs left out, as the reference has no {title}: {lacking}.")
        pairs = replace(self, references=theirs, generated=ours, section=section, notes=notes)
        return pairs.take(kept)


def as_texts(reports: Iterable[object], place: str = "The list") -> list[str]:
    """A missing value is an empty report, and a list of one report is that report."""
    texts = []
    for number, report in enumerate([reports] if isinstance(reports, str) else reports, 1):
        if isinstance(report, list | tuple) and len(report) == 1:
            (report,) = report
        if isinstance(report, str):
            texts.append(report)
        elif str(report) in ("None", "nan", "<NA>"):
            texts.append("")
        else:
            raise AtagError(
                f"{place}: report {number} is of type {type(report).__name__}. Give one string "
                "for each study: tokens, and several references for a study, are not supported."
            )
    return texts


def match_ids(
    wanted: Sequence[str], given: Sequence[str], first: object, second: object
) -> Indices:
    """Where each of `first`'s ids lies among `second`'s, which must be the same ones."""
    rows = {study: row for row, study in enumerate(given)}
    for ids, others, has, lacks in (
        (wanted, rows, first, second),
        (given, {*wanted}, second, first),
    ):
        if unmatched := [study for study in ids if study not in others]:
            raise AtagError(
                f"{lacks} lacks {len(unmatched)} of the ids in {has}, such as "
                f"{redact_id(unmatched[0])!r}. Give both the same ids."
            )
    return np.array([rows[study] for study in wanted], np.intp)


def written(outputs: RunOutputs) -> Flags:
    """Which studies have a reference."""
    return np.array([bool(text.strip()) for text in outputs.references], bool)
