"""Another labeler's labels, from the CSV that the CheXpert labeler or CheXbert writes."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from atag.errors import AtagError, shown
from atag.extract.chexpert import LABELS
from atag.metrics.habits import wording
from atag.metrics.inputs import checked_ids
from atag.metrics.pairs import Pairs
from atag.metrics.reading import Reports
from atag.tables import Record, read_numbered_rows

_TEXT_COLUMNS = ("Reports", "Report Impression")
_UNMENTIONED = ("", "na", "nan", "null")
_VALUE = re.compile(r"(0|-?1)(?:[.,]0*)?(?:e\+?0+)?")


def with_labels(pairs: Pairs, references: Path, generated: Path) -> Pairs:
    """Rows are matched by an `id` column, where other ids may occur too, or else by order."""
    return replace(
        pairs,
        references=replace(pairs.references, labels=_labels(references, pairs, pairs.references)),
        generated=replace(pairs.generated, labels=_labels(generated, pairs, pairs.generated)),
    )


def _labels(path: Path, pairs: Pairs, reports: Reports) -> NDArray[np.int8]:
    rows = list(read_numbered_rows(path, LABELS, ["id", *_TEXT_COLUMNS]))
    if any(row["id"] for _, row in rows):
        by_id = dict(zip(checked_ids(path, rows), rows, strict=True))
        if lacking := [study for study in pairs.ids if study not in by_id]:
            raise AtagError(
                f"{path} has no labels for {len(lacking)} of the reports, such as "
                f"{shown(lacking[0])!r}. Add them, or drop its id column to match by row."
            )
        rows = [by_id[study] for study in pairs.ids]
    elif len(rows) != len(reports):
        raise AtagError(
            f"{path} has {len(rows)} rows of labels for {len(reports)} reports. "
            "Give a row for each report, in order, or add an id column."
        )
    _refuse_misplaced(path, [row for _, row in rows], pairs, reports)
    values = [[_value(path, number, row, label) for label in LABELS] for number, row in rows]
    return np.array(values, np.int8)


def _value(path: Path, number: int, row: Record, label: str) -> int:
    if (cell := row[label].lower()) in _UNMENTIONED:
        return 0
    if not (match := _VALUE.fullmatch(cell)):
        raise AtagError(
            f"{path}, row {number}: {label} is not 1 (present), 0 (absent), -1 (uncertain) or "
            "empty. Use the CheXpert labeler's encoding."
        )
    return int(match[1])


def _refuse_misplaced(path: Path, rows: list[Record], pairs: Pairs, reports: Reports) -> None:
    """The labelers copy each text into their output, which shows up swapped or sorted files."""
    known = set(map(wording, {*pairs.references.texts, *pairs.generated.texts})) - {""}
    copies = (wording(" ".join(row[column] for column in _TEXT_COLUMNS)) for row in rows)
    misplaced = sum(
        copy in known and copy != wording(text)
        for copy, text in zip(copies, reports.texts, strict=True)
    )
    if 2 * misplaced > len(rows):
        raise AtagError(
            f"Most rows of {path} label another report than the one that they are matched to. "
            "Check that the two label files are not swapped, and keep the reports' order."
        )
