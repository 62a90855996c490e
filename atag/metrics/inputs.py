"""References, generated reports and another labeler's labels, from users' files."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from atag.errors import AtagError, redact_id
from atag.extract.chexpert import LABELS
from atag.io.archives import File
from atag.io.encoding import open_text
from atag.io.tables import Record, read_cells, read_numbered_rows, read_rows
from atag.metrics.clinical.labeler import Reports
from atag.metrics.clinical.repetition import wording
from atag.metrics.pairs import Pairs, match_ids
from atag.types import SECTIONS

REFERENCE_COLUMNS = ("reference", "ground truth", "report", "text")
GENERATED_COLUMNS = ("generated", "prediction", "hypothesis", "report", "text")
_LONE_HEADERS = {*REFERENCE_COLUMNS, *GENERATED_COLUMNS, *SECTIONS, "0"}  # "0" is pandas'


@dataclass(frozen=True, slots=True)
class Side:
    """One file's reports. Without ids they are known by their rows."""

    path: Path
    texts: list[str]
    ids: list[str] | None = None


def read_pairs(path: Path) -> Pairs:
    """One table of `id,reference,generated`."""
    try:
        rows = list(read_numbered_rows(path, ["reference", "generated"], ["id"]))
    except AtagError as error:
        if not path.is_file() or has_columns(path, "reference"):
            raise
        raise AtagError(f"{error} Or name a file of references with --references.") from None
    ids = checked_ids(path, rows) if any(row["id"] for _, row in rows) else ()
    references, generated = ([row[side] for _, row in rows] for side in ("reference", "generated"))
    return Pairs.of(references, generated, ids)


def read_side(path: Path, columns: Sequence[str]) -> Side:
    """A table with ids and the first of `columns` that it has, or a bare list of reports."""
    if path.suffix.lower() == ".txt":
        with open_text(File.at(path)) as text:
            return Side(path, [line.strip() for line in text])
    if not has_columns(path, "id") and ".json" not in path.name.lower():
        return Side(path, _lone_column(path, columns))
    if column := next((name for name in columns if has_columns(path, name)), None):
        rows = list(read_numbered_rows(path, ["id", column]))
        return Side(path, [row[column] for _, row in rows], checked_ids(path, rows))
    rows = list(read_numbered_rows(path, ["id"], any_of=[*columns, *SECTIONS]))
    return Side(path, [joined_sections(row) for _, row in rows], checked_ids(path, rows))


def pair_up(references: Side, generated: Side) -> Pairs:
    """By id, or by row if neither file has ids."""
    if references.ids is not None and generated.ids is not None:
        rows = match_ids(references.ids, generated.ids, references.path, generated.path)
        return Pairs.of(references.texts, [generated.texts[row] for row in rows], references.ids)
    if references.ids is not None or generated.ids is not None:
        without = generated if generated.ids is None else references
        raise AtagError(f"{without.path} has no id column, and the other file has. Add one.")

    wanted = _trimmed(references.texts, 0)
    given = _trimmed(generated.texts, len(wanted))
    if len(wanted) != len(given):
        raise AtagError(
            f"{references.path} has {len(wanted)} rows and {generated.path} has {len(given)}. "
            "Files without ids are matched by row, so they must be equally long."
        )
    kept = [row for row, pair in enumerate(zip(wanted, given, strict=True)) if any(pair)]
    return Pairs.of([wanted[row] for row in kept], [given[row] for row in kept])


def has_columns(path: Path, *columns: str) -> bool:
    with suppress(AtagError):
        next(read_rows(path, columns), None)
        return True
    return False


def joined_sections(row: Record) -> str:
    return " ".join(row[section] for section in SECTIONS)


def checked_ids(path: Path, rows: Sequence[tuple[int, Record]]) -> list[str]:
    first_row: dict[str, int] = {}
    for number, row in rows:
        if not row["id"]:
            raise AtagError(f"{path}, row {number} has no id. Give it one.")
        if first_row.setdefault(row["id"], number) != number:
            raise AtagError(
                f"{path} has the id {redact_id(row['id'])!r} in rows {first_row[row['id']]} and "
                f"{number}. Give each report an id of its own."
            )
    return list(first_row)


def _lone_column(path: Path, columns: Sequence[str]) -> list[str]:
    """Commas are part of the text, unless they cut every row into as many cells."""
    rows = list(read_cells(path))
    texts = [",".join(cells).strip().rstrip(",") for cells in rows]
    if texts and texts[0].lower() in _LONE_HEADERS:
        return texts[1:]
    filled = [cells for cells, text in zip(rows, texts, strict=True) if text]
    several = len(set(map(len, filled))) == 1 and any("".join(cells[1:]) for cells in filled)
    if several or any(has_columns(path, name) for name in (*columns, *SECTIONS)):
        raise AtagError(
            f"{path} has several columns, and none is named id. Name one so, or keep only the "
            "reports, with quotation marks around those that hold a comma."
        )
    return texts


def _trimmed(texts: list[str], keep: int) -> list[str]:
    """Without the empty rows at the end that lie past `keep`."""
    filled = max((row for row, text in enumerate(texts, 1) if text), default=0)
    return texts[: max(filled, keep)]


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
                f"{redact_id(lacking[0])!r}. Add them, or drop its id column to match by row."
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
