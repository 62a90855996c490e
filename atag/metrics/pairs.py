"""What is scored: references, and the reports that were generated for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from atag.errors import AtagError, redact_id
from atag.metrics.clinical.labeler import Reports
from atag.metrics.measure import Flags, Indices
from atag.metrics.outputs import RunOutputs


@dataclass(frozen=True, slots=True)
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

    @classmethod
    def of(
        cls, references: Sequence[str], generated: Sequence[str], ids: Sequence[str] = ()
    ) -> "Pairs":
        """Without `ids`, the pairs are numbered from 1."""
        if isinstance(references, str) or isinstance(generated, str):
            raise AtagError("Give lists of reports, even for a single pair.")
        numbers = map(str, range(1, len(references) + 1))
        return cls(list(ids or numbers), Reports.of(references), Reports.of(generated))

    @classmethod
    def of_run(cls, outputs: RunOutputs) -> "Pairs":
        """The test studies that have a reference."""
        every = cls.of(outputs.references, outputs.generated, outputs.ids)
        return replace(every.take(np.flatnonzero(written(outputs))), outputs=outputs)

    def take(self, rows: Indices) -> "Pairs":
        ids = [self.ids[row] for row in rows]
        return Pairs(ids, self.references.take(rows), self.generated.take(rows), self.outputs)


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
