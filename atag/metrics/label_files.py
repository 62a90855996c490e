"""Another labeler's labels for the references and the generated reports."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from atag.errors import AtagError, redact_id
from atag.extract.chexpert import LABELS
from atag.io.ids import UniqueIds
from atag.io.tables import Record, Table, location, read_numbered_rows
from atag.metrics.clinical.labeler import Reports
from atag.metrics.clinical.repetition import wording
from atag.metrics.inputs import ID
from atag.metrics.pairs import Pairs
from atag.metrics.sections import section_of

_COPIES = ("Reports", "Report Impression")
"""Where the CheXpert labeler and CheXbert put each text, and `atag-kg label` each id."""
_UNMENTIONED = ("", "na", "nan", "null")
_VALUE = re.compile(r"(0|-?1)(?:[.,]0*)?(?:e\+?0+)?")

Rows = list[tuple[int, Record]]


def with_labels(pairs: Pairs, references: Table, generated: Table) -> Pairs:
    """Rows are matched by their ids, or else by the texts that they copy, or else by order."""
    return replace(
        pairs,
        references=replace(pairs.references, labels=_labels(references, pairs, pairs.references)),
        generated=replace(pairs.generated, labels=_labels(generated, pairs, pairs.generated)),
    )


def _labels(table: Table, pairs: Pairs, reports: Reports) -> NDArray[np.int8]:
    rows, name = list(read_numbered_rows(table, LABELS, [*ID, *_COPIES])), location(table)
    if column := _id_column(rows, pairs):
        rows = _by_id(rows, column, pairs, name)
    else:
        rows = _by_text(rows, reports) or rows
    if len(rows) != len(reports):
        raise AtagError(
            f"{name} has {len(rows)} rows of labels for {len(reports)} reports. "
            "Give a row for each report, in order, or add an id column."
        )
    _refuse_misplaced(name, rows, pairs, reports)
    values = [[_value(name, number, row, label) for label in LABELS] for number, row in rows]
    return np.array(values, np.int8)


def _id_column(rows: Rows, pairs: Pairs) -> str | None:
    """A column with some of the reports' ids, or else one that holds ids of other reports."""
    cells = {name: {row[name] for _, row in rows} - {""} for name in (*ID, *_COPIES)}
    candidates = [name for name in cells if not cells[name].isdisjoint(pairs.ids)]
    if cells["id"]:
        return "id"
    if not candidates and pairs.ids != [str(n) for n in range(1, len(pairs.ids) + 1)]:
        prose = re.compile(r"\s|\.$")
        candidates = [n for n in cells if cells[n] and not any(map(prose.search, cells[n]))]
    return next(iter(candidates), None)


def _by_id(rows: Rows, column: str, pairs: Pairs, name: str) -> Rows:
    ids = UniqueIds()
    by_id = {ids.add(row[column], name, number): (number, row) for number, row in rows}
    if lacking := [study for study in pairs.ids if study not in by_id]:
        raise AtagError(
            f"{name} has no labels for {len(lacking)} of the reports, such as "
            f"{redact_id(lacking[0])!r}. Add them, or drop its {column} column to match by row."
        )
    return [by_id[study] for study in pairs.ids]


def _by_text(rows: Rows, reports: Reports) -> Rows | None:
    """The rows that copy these reports, unless they are in order already or some are lacking."""
    copies, wanted = [_copy(row) for _, row in rows], list(map(wording, reports.bodies))
    by_text = dict(zip(copies, rows, strict=True))
    if copies == wanted or not by_text.keys() >= set(wanted):
        return None
    return [by_text[text] for text in wanted]


def _copy(row: Record) -> str:
    return wording(section_of(" ".join(row[column] for column in _COPIES), "both"))


def _value(name: str, number: int, row: Record, label: str) -> int:
    if (cell := row[label].lower()) in _UNMENTIONED:
        return 0
    if not (match := _VALUE.fullmatch(cell)):
        raise AtagError(
            f"{name}, row {number}: {label} is not 1 (present), 0 (absent), -1 (uncertain) or "
            "empty. Use the CheXpert labeler's encoding."
        )
    return int(match[1])


def _refuse_misplaced(name: str, rows: Rows, pairs: Pairs, reports: Reports) -> None:
    known = set(map(wording, {*pairs.references.bodies, *pairs.generated.bodies})) - {""}
    misplaced = sum(
        (copy := _copy(row)) in known and copy != wording(text)
        for (_, row), text in zip(rows, reports.bodies, strict=True)
    )
    if 2 * misplaced > len(rows):
        raise AtagError(
            f"Most rows of {name} label another report than the one that they are matched to. "
            "Check that the two label files are not swapped."
        )
