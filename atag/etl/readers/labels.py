"""Datasets without reports: a table of images with their labels, and perhaps one of boxes."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from atag.console import logger
from atag.errors import AtagError, redact_id
from atag.etl.readers import columns
from atag.etl.readers.boxes import BOX_COLUMNS, IMAGE_COLUMNS, NAME_COLUMNS
from atag.etl.readers.details import detail_columns, read_details, sampled
from atag.etl.readers.source import Source
from atag.etl.readers.stray_text import without_stray_findings
from atag.extract.annotations import label_name
from atag.extract.finding import Status
from atag.io import tables
from atag.io.archives import split_name
from atag.io.formats import Sheet
from atag.io.ids import place
from atag.io.tables import Table, column_key
from atag.kg.ontology.lexicon import Lexicon

_BLANKS = ("", "na", "nan", "null", "none")  # as R, pandas and SQL write them
_STATUSES: dict[str, Status | None] = {
    **dict.fromkeys(["1", "true", "yes", "y", "x", "present", "positive", "pos"], "present"),
    **dict.fromkeys(["0", "false", "no", "n", "absent", "negative", "neg"], "absent"),
    **dict.fromkeys(["-1", "−1", "uncertain"], "uncertain"),  # noqa: RUF001
    **dict.fromkeys([*_BLANKS, "n/a", "unknown", "?"]),
}
_PRECEDENCE = ("absent", "uncertain", "present")
_NO_FINDING = ("no finding", "no findings", "normal")
_CHEXPERT_PATH = re.compile(r"(patient\d+)/study\d+(?=/)")


@dataclass(slots=True, repr=False)
class LabelledRow:
    """One image, or one study, of a table of labels."""

    id: str
    """Empty if the table has no ids."""
    place: str
    details: dict[str, str]
    labels: dict[str, Status] = field(default_factory=dict)


def holds_labels(table: Table) -> bool:
    """Whether a table names images and has no report text."""
    if tables.read_header(table, columns.MAIN_TEXT):
        return False
    return bool(tables.read_header(table, IMAGE_COLUMNS))


def labelled_rows(
    sources: Iterable[Table], source: Source, lexicon: Lexicon, known: Sequence[str] = ()
) -> list[LabelledRow]:
    """Labels come in a column each, or as a list of names in one column.

    Such a list says that the rest are absent: all that any row names, and those in `known`. One
    with a name that is not understood does not, since that may be a misspelling of any of them.
    """
    rows: list[LabelledRow] = []
    listed: list[LabelledRow] = []
    unmapped: dict[str, str] = {}
    for table in sources:
        for sheet in tables.find_sheets(table, (), IMAGE_COLUMNS):
            found, as_list = _sheet_rows(sheet, source, lexicon, unmapped)
            rows += found
            listed += found if as_list else ()
    names = chain((label_name(name, lexicon) for name in known), *(row.labels for row in listed))
    absent: dict[str, Status] = dict.fromkeys(filter(None, names), "absent")
    for row in listed:
        if row.details.pop("listed", ""):
            row.labels = absent | row.labels
    if not any(row.labels for row in rows):
        raise AtagError(
            f"{source.path or 'The frame'} has no column 'text', and no labels that name an "
            "abnormality. Add either, or name your reports' column with --text-column, or map "
            "your labels with --lexicon."
        )
    if unmapped:
        named = [name + where for name, where in unmapped.items()][:20]
        logger.warning(
            f"These labels name no abnormality and are left out: {', '.join(named)}. "
            "Rename them, or map them with --lexicon."
        )
    return rows


def merge_labels(labels: dict[str, Status], more: Iterable[tuple[str, Status]]) -> None:
    """Present wins over uncertain, and uncertain over absent."""
    for name, status in more:
        labels[name] = max(status, labels.get(name, status), key=_PRECEDENCE.index)


def _sheet_rows(
    sheet: Sheet, source: Source, lexicon: Lexicon, unmapped: dict[str, str]
) -> tuple[list[LabelledRow], bool]:
    sample, sheet = sampled(sheet)
    details = detail_columns(sheet, sample, source)
    if details.keys().isdisjoint(["frontal", "lateral", "image", "images", "image path"]):
        details["image"] = columns.matching(sheet.header, IMAGE_COLUMNS)[0]
    for view in columns.matching(sheet.header, ("frontal/lateral", "projection"))[:1]:
        details.setdefault("view", view)
    key = source.id_column or next(iter(columns.matching(sheet.header, ("id", "study id"))), "id")
    taken = {*map(column_key, (key, *details.values(), *BOX_COLUMNS, *_NO_FINDING)), ""}
    others = [name.strip() for name in sheet.header if column_key(name) not in taken]
    mapped = {column: name for column in others if (name := label_name(column, lexicon))}
    lists = [] if mapped else columns.matching(sheet.header, NAME_COLUMNS)[:1]
    if lists and (value := columns.matching(sheet.header, ("value", "status", "present"))):
        raise AtagError(
            f"{sheet.location} has both {lists[0]!r} and {value[0]!r}. Give each label a column of "
            "its own, or list only those that are present."
        )
    read = [key, *details.values(), *lists]
    sheet = sheet._replace(rows=without_stray_findings(sheet, (), read, set()))
    normal = columns.matching(sheet.header, _NO_FINDING)
    records = list(tables.records(sheet, [key, *details.values(), *others, *lists, *normal]))

    statuses: dict[str, set[Status | None]] = defaultdict(set)
    rows = []
    for number, cells in records:
        row = LabelledRow(cells[key], place(sheet.location, number), read_details(cells, details))
        if match := _CHEXPERT_PATH.search(row.details.get("image", "").replace("\\", "/")):
            row.id = row.id or match[0]
            row.details = {"patient": match[1], "patient column": details["image"]} | row.details
        for column in mapped:
            statuses[column].add(status := _status(cells[column], row.place, column))
            merge_labels(row.labels, [(mapped[column], status)] if status else ())
        understood = True
        for label in (word.strip() for name in lists for word in re.split("[|;,]", cells[name])):
            if name := label_name(label, lexicon):
                row.labels[name] = "present"
            elif label and label.lower().replace("_", " ") not in _NO_FINDING:
                unmapped.setdefault(redact_id(label), f" (first in row {number})")
                understood = False
            if label:
                row.details["listed"] = "whole" * understood
        rows.append(row)

    for column in others:
        values = {_plain(cells[column]) for _, cells in records}
        if column not in mapped and "1" in values and values <= {"1", "0", "-1", ""}:
            unmapped[column] = ""
    # In CheXpert's encoding a blank means "not mentioned", which the field takes as absent. So it
    # does in a column of ticks. Beside ones and zeros alone, it means that nobody looked.
    chexpert = columns.matching(sheet.header, _NO_FINDING[:2]) or any(
        "uncertain" in seen for seen in statuses.values()
    )
    ticked = [column for column, seen in statuses.items() if seen == {"present", None}]
    for row, (_, cells) in zip(rows, records, strict=True):
        blank = {column for column in (*mapped, *normal) if cells[column].lower() in _BLANKS}
        if chexpert and len(blank) == len(mapped) + len(normal):
            continue  # nobody has labelled this row
        for column in mapped if chexpert else ticked:
            if column in blank:
                row.labels.setdefault(mapped[column], "absent")
    return rows, bool(lists)


def _plain(cell: str) -> str:
    """`1.0`, `1,0` and `1.00E+00` are all 1."""
    number = re.fullmatch(r"\+?(-?[01])(?:[.,]0*)?(?:[eE]\+?0+)?", cell)
    return number[1] if number else cell.lower()


def _status(cell: str, where: str, column: str) -> Status | None:
    if (value := _plain(cell)) not in _STATUSES:
        raise AtagError(
            f"{where}: {column} is not 1 (present), 0 (absent), -1 (uncertain) or empty. Correct "
            "it, or rename the column if it is no label."
        )
    return _STATUSES[value]


def label_tables(source: Source) -> list[Path]:
    """The source's tables, if all of them are of images and labels or boxes."""
    path = Path(source.path)
    names = sorted(os.listdir(path)) if path.is_dir() else [path.name]  # noqa: PTH208
    names = [name for name in names if split_name(name)[1] in tables.SUFFIXES]
    found = [source.folder / name for name in names if not name.startswith((".", "~$"))]
    return found if all(each.is_file() and holds_labels(each) for each in found) else []
