"""References and generated reports, from the field's files, and from frames and lists."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, cast

from atag.errors import AtagError, redact_id
from atag.io.archives import File
from atag.io.encoding import open_text
from atag.io.ids import UniqueIds, place
from atag.io.tables import (
    SUFFIXES,
    Table,
    column_key,
    is_frame,
    location,
    read_cells,
    read_header,
    read_numbered_rows,
)
from atag.metrics.pairs import Pairs, as_texts, match_ids
from atag.metrics.sections import with_headers
from atag.types import SECTIONS

Source: TypeAlias = Table | Iterable[object]
"""A path, a frame, a list or Series of reports, a mapping from id to report, or one report."""

ID = ("id", "study_id", "image_id", "uid", "dicom_id")
REFERENCE = (
    *("reference", "references", "ground truth", "ref", "refs", "gt", "gts"),
    *("reference_report", "ground_truth_report", "gt_report"),
)
GENERATED = (
    *("generated", "prediction", "predictions", "model_prediction", "hypothesis", "hypotheses"),
    *("hyp", "hyps", "pred", "res", "generated_report", "predicted_report", "pred_report"),
)
_EITHER = ("report", "text", "caption", "Report Impression")
_SECTIONS = {name: (f"{name}_text", f"section_{name}", name) for name in SECTIONS}
_TEXTS = (*REFERENCE, *GENERATED, *_EITHER, *(n for names in _SECTIONS.values() for n in names))
_TEXT_KEYS = frozenset(map(column_key, _TEXTS))
_LINES = (".txt", ".tok")
_R2GEN_SPLIT = "R2Gen's split"


@dataclass(frozen=True, repr=False)
class Columns:
    """Any source as columns of strings. A bare list of reports is the column `text`."""

    location: str
    columns: Mapping[str, list[str]]
    rows: Sequence[int]
    """Each row's number, for messages."""
    from_file: bool = False
    index: Any = None
    """That of a pandas Series or frame."""

    def column(self, names: Iterable[str]) -> list[str] | None:
        """The first of these that there is."""
        headers = {column_key(header): header for header in self.columns}
        found = (headers[key] for key in map(column_key, names) if key in headers)
        return next((self.columns[header] for header in found), None)

    def ids(self) -> list[str] | None:
        if not any(ids := self.column(ID) or []):
            return None
        unique = UniqueIds()
        for study, row in zip(ids, self.rows, strict=True):
            unique.add(study, self.location, row)
        return ids

    def reports(self, own: Sequence[str], section: str = "both") -> list[str]:
        """One side's reports: a column of its `own`, or else a general one, or the sections."""
        if (texts := self.column(own)) is not None:
            return texts
        parts = {str(name): self.column(headers) for name, headers in _SECTIONS.items()}
        if parts.get(section) is None and (texts := self.column(_EITHER)) is not None:
            return texts
        if not any(parts.values()):
            raise AtagError(f"{self.location} has no column {own[0]!r} or 'report'. Add one.")
        return list(map(with_headers, *(part or [""] * len(self.rows) for part in parts.values())))

    def others(self) -> dict[str, list[str]]:
        """The columns that hold neither reports nor ids."""
        known = _TEXT_KEYS | set(map(column_key, ID))
        return {n: cells for n, cells in self.columns.items() if column_key(n) not in known}

    def where(self, name: str, value: str) -> "Columns":
        kept = [at for at, cell in enumerate(self.columns[name]) if cell == value]
        columns = {name: [cells[at] for at in kept] for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=[self.rows[at] for at in kept])


def read_pairs(generated: Source, references: Source | None, section: str) -> Pairs:
    """From one source with both sides, or from two, matched by id or else by position."""
    ours = read_columns(generated, "The list of generated reports")
    if references is None:
        pairs = _from_one(ours, section)
    else:
        theirs = read_columns(references, "The list of references")
        if _R2GEN_SPLIT in theirs.columns:
            theirs = theirs.where(_R2GEN_SPLIT, "test")
        pairs = _from_two(theirs, ours, section)
    name = Path(ours.location).name if ours.from_file else ""
    return replace(pairs, name=name).in_section(section)


def read_splits(source: Source, section: str) -> Iterable[tuple[str, str, str]]:
    """The split, text and place of each report of a table with `split`, or R2Gen's annotation."""
    table = read_columns(source, "The corpus")
    if (splits := table.column([_R2GEN_SPLIT, "split"])) is None:
        raise AtagError(f"{table.location} has no column 'split'. Add it.")
    places = (place(table.location, row) for row in table.rows)
    return zip(splits, table.reports(REFERENCE, section), places, strict=True)


def _from_one(table: Columns, section: str) -> Pairs:
    """General columns and sections are then the references'."""
    texts = table.column(GENERATED)
    if texts is None or sum(map(_is_text_column, table.columns)) < 2:
        lacking = "generated" if table.column(REFERENCE) is not None else "reference"
        raise AtagError(
            f"{table.location} has no column {lacking!r}. Give it both 'reference' and "
            "'generated', or give the references separately (--references, or references=)."
        )
    named = table.column(["id"]) or len(set(table.column(ID) or ())) == len(texts)
    pairs = Pairs.of(table.reports(REFERENCE, section), texts, (named and table.ids()) or ())
    return replace(pairs, columns=table.others())


def _from_two(theirs: Columns, ours: Columns, section: str) -> Pairs:
    wanted, given = theirs.reports(REFERENCE, section), ours.reports(GENERATED, section)
    their_ids, our_ids = theirs.ids(), ours.ids()
    if their_ids and our_ids:
        rows = match_ids(their_ids, our_ids, theirs.location, ours.location).tolist()
        pairs = Pairs.of(wanted, [given[row] for row in rows], their_ids)
        columns = {name: [cells[row] for row in rows] for name, cells in ours.others().items()}
        return replace(pairs, columns=columns)
    if their_ids or our_ids:
        without = ours if their_ids else theirs
        raise AtagError(f"{without.location} has no id column, and the other side has. Add one.")
    for table in (theirs, ours):
        if table.others():
            raise AtagError(
                f"{table.location} has several columns, and none is named id. Name one so, or keep "
                "only the reports."
            )
    _refuse_other_index(theirs.index, ours.index)
    if theirs.from_file or ours.from_file:
        wanted, given = _without_blank_rows(wanted, given)
    if len(wanted) != len(given):
        raise AtagError(
            f"{theirs.location} has {len(wanted)} rows and {ours.location} has {len(given)}. "
            "Reports without ids are matched by position, so there must be as many of each."
        )
    return Pairs.of(wanted, given)


def read_columns(source: Source, name: str) -> Columns:
    """`name` stands for a source that is no file in messages."""
    if isinstance(source, Mapping):
        return _from_object(source, name)
    if isinstance(source, str) and not is_path(source):
        return _from_list([source], name)
    if isinstance(source, str | PathLike):
        return replace(_from_file(Path(source).expanduser()), from_file=True)
    if isinstance(source, set | frozenset):
        raise AtagError(f"{name} is a set, which has no order. Give a list, or a dict by id.")
    if isinstance(source, Iterable) and not is_frame(source):
        table = _from_list(list(source), name)
    else:
        table = _from_table(cast(Table, source))
    return replace(table, index=cast(Any, source).index) if hasattr(source, "iloc") else table


def is_path(source: str) -> bool:
    """Whether a string names a file, even a missing one, and is not a report."""
    suffixes = "|".join(map(re.escape, (*SUFFIXES, *_LINES, ".gz", ".zip")))
    with suppress(OSError, ValueError):  # too long for a path
        if source.strip(".") and Path(source).exists():
            return True
    return re.fullmatch(rf"(?i).*({suffixes})|[^\s/]*/\S*[^\s.]", source) is not None


def _from_file(path: Path) -> Columns:
    if path.is_dir():
        raise AtagError(f"{path} is a folder. Give a table, or score a run with `atag evaluate`.")
    if path.suffix.lower() in _LINES:
        with open_text(File.at(path)) as text:
            lines = [line.strip() for line in text]
        tabulated = lines and "\t" in lines[0] and any(map(_is_text_column, lines[0].split("\t")))
        return _from_table(path) if tabulated else _from_list(lines, str(path))
    if path.suffix.lower() == ".json":
        if isinstance(document := _json_document(path), dict):
            return _from_object(document, str(path))
        if isinstance(document, list):
            return _from_list(document, str(path))
    return _from_table(path)


def _json_document(path: Path) -> object:
    """None for JSON Lines. It takes the standard parser, since ReXrank's files hold NaN."""
    try:
        with open_text(File.at(path)) as text:
            return json.load(text, object_pairs_hook=lambda items: _object(items, path))
    except RecursionError:
        raise AtagError(f"{path} is nested too deeply to hold reports.") from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or not error.doc.strip():
            return None
        raise AtagError(f"{path} is not valid JSON ({error}). Write it again.") from None


def _from_table(table: Table) -> Columns:
    header = [name for name in read_header(table, _TEXTS) if column_key(name)]
    if len(header) < 2 and ".json" not in location(table).lower():
        return _lone_column(table)
    texts = [name for name in header if _is_text_column(name)]
    rows = list(read_numbered_rows(table, texts or ["text"], header))
    columns = {name: [row[name] for _, row in rows] for name in header}
    return Columns(location(table), columns, [number for number, _ in rows])


def _lone_column(table: Table) -> Columns:
    """Empty rows are kept. Commas are part of the text, unless they cut every row alike."""
    rows, name = list(read_cells(table)), location(table)
    texts = [",".join(cells).strip().rstrip(",") for cells in rows]
    first = texts[0] if texts else ""
    if len(first) < 30 and (_is_text_column(first) or first in ("0", ",0")):  # 0 is pandas' header
        return _indexed(rows[1:], name) if first[0] == "," else _from_list(texts[1:], name)
    filled = [cells for cells, text in zip(rows, texts, strict=True) if text]
    if len(set(map(len, filled))) == 1 and any("".join(cells[1:]) for cells in filled):
        raise AtagError(
            f"{name} has several columns, and none is named report, reference or generated. Name "
            "them, or keep only the reports, with quotation marks around those that hold a comma."
        )
    return _from_list(texts, name)


def _indexed(rows: list[list[str]], name: str) -> Columns:
    """Reports beside the index that pandas writes with no header. Unless it counts, it is ids."""
    ids, texts = [row[0] for row in rows if row], [",".join(row[1:]).strip() for row in rows if row]
    counts = ids == [*map(str, range(len(ids)))]
    return Columns(name, {"text": texts} | ({} if counts else {"id": ids}), range(2, len(ids) + 2))


def _from_object(document: Mapping[Any, Any], name: str) -> Columns:
    if document.keys() >= {"train", "test"}:  # R2Gen's annotation.json
        listed = {split: rows for split, rows in document.items() if isinstance(rows, list)}
        return _from_list(
            [{**_row(row), _R2GEN_SPLIT: split} for split, rows in listed.items() for row in rows],
            name,
        )
    if not any(map(_is_text_column, map(str, document))):  # by id, as ReXrank and COCO have it
        return _from_list([{**_row(row), "id": key} for key, row in document.items()], name)
    lists = {
        key: list(value)
        for key, value in document.items()
        if isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    }
    texts = {key: len(value) for key, value in lists.items() if _is_text_column(str(key))}
    if not texts or len(texts) < sum(map(_is_text_column, map(str, document))):
        return _from_list([document], name)
    if len(lengths := set(texts.values())) > 1:
        counts = " and ".join(f"{length} {key}" for key, length in texts.items())
        raise AtagError(f"{name} has {counts}. Make the lists equally long.")
    columns = {key: value for key, value in lists.items() if len(value) in lengths}
    rows = zip(*columns.values(), strict=True)
    return _from_list([dict(zip(columns, row, strict=True)) for row in rows], name)


def _from_list(items: Sequence[object], name: str) -> Columns:
    rows = list(map(_row, items))
    columns = {}
    for key in dict.fromkeys(key for row in rows for key in row) or ["text"]:
        cells = [row.get(key) for row in rows]
        if _is_text_column(str(key)) and key != "findings":
            columns[str(key)] = as_texts(cells, name)
        elif not any(isinstance(cell, list | dict) for cell in cells):
            columns[str(key)] = as_texts(c if c is None or c != c else str(c) for c in cells)
    return Columns(name, columns, range(1, len(rows) + 1))


def _row(item: object) -> Mapping[Any, object]:
    if isinstance(item, list) and len(item) == 1:
        (item,) = item
    return item if isinstance(item, Mapping) else {"text": item}


def _object(items: list[tuple[str, object]], path: Path) -> dict[str, object]:
    if len(entries := dict(items)) < len(items):
        ((key, _),) = Counter(key for key, _ in items).most_common(1)
        raise AtagError(f"{path} has {redact_id(key)!r} twice. Give each report an id of its own.")
    return entries


def _is_text_column(header: str) -> bool:
    return column_key(header) in _TEXT_KEYS


def _refuse_other_index(theirs: Any, ours: Any) -> None:
    """pandas would match these by index, and a list by position, so either may be meant."""
    if theirs is None or ours is None or theirs.equals(ours):
        return
    if {*theirs} == {*ours} or (any(theirs.names) and any(ours.names)):
        raise AtagError(
            "The references and the generated reports have different pandas indexes. Give each "
            "Series with .to_dict() to match them by index, or with .tolist() by position."
        )


def _without_blank_rows(references: list[str], generated: list[str]) -> tuple[list[str], list[str]]:
    """Editors and spreadsheets leave blank rows at the end of a file, and between its rows."""
    references = _trimmed(references, 0)
    generated = _trimmed(generated, len(references))
    if len(references) != len(generated):
        return references, generated
    kept = [pair for pair in zip(references, generated, strict=True) if any(pair)]
    return [pair[0] for pair in kept], [pair[1] for pair in kept]


def _trimmed(texts: list[str], keep: int) -> list[str]:
    """Without the empty rows at the end that lie past `keep`."""
    filled = max((row for row, text in enumerate(texts, 1) if text), default=0)
    return texts[: max(filled, keep)]
