"""What is scored: references, and the reports that were generated for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from atag.errors import AtagError, redact_id
from atag.metrics.clinical.labeler import Reports
from atag.metrics.measure import Flags, Indices
from atag.metrics.outputs import RunOutputs


@dataclass(frozen=True, slots=True, repr=False)
class Pairs:
    """A run's pairs come with the rest of its outputs."""

    ids: list[str]
    references: Reports
    generated: Reports
    outputs: RunOutputs | None = None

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
    def of_run(cls, outputs: RunOutputs) -> "Pairs":
        """The test studies that have a reference."""
        every = cls.of(outputs.references, outputs.generated, outputs.ids)
        return replace(every.take(np.flatnonzero(written(outputs))), outputs=outputs)

    def take(self, rows: Indices) -> "Pairs":
        ids = [self.ids[row] for row in rows]
        return Pairs(ids, self.references.take(rows), self.generated.take(rows), self.outputs)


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
                "for each study: several references for a study are not supported."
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
    """Which test studies have a reference."""
    return np.array([bool(text.strip()) for text in outputs.references], bool)
