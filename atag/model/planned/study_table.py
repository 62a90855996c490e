"""A table with a row for each study and a column for each finding: probabilities, or labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from atag.console import logger
from atag.errors import AtagError, redact_id
from atag.extract.annotations import label_name
from atag.io import tables
from atag.io.ids import UniqueIds, name_ids, place
from atag.kg.graph import Abnormality, Attribute, Graph, Node
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import normal_phrase

ID_COLUMNS = ("id", "study id", "image id", "image index", "dicom id", "image", "path", "file")
_EMPTY = ("", "na", "n/a", "nan", "null", "none")
_EXPECTED_COLUMNS = (*ID_COLUMNS, "no finding", "normal", "")


@dataclass(frozen=True, repr=False)
class StudyTable:
    ids: list[str]
    columns: dict[Node, Tensor]
    """NaN for an empty cell."""

    def matrix(self, nodes: Sequence[Node]) -> Tensor:
        """[studies, nodes], with NaN for a column that the table lacks."""
        matrix = torch.full((len(self.ids), len(nodes)), math.nan)
        for at, node in enumerate(nodes):
            matrix[:, at] = self.columns.get(node, math.nan)
        return matrix

    def graph(self, lexicon: Lexicon) -> Graph:
        """Its columns' findings, without edges."""
        ids = lexicon.ids_by_name(lexicon.abnormalities)
        attribute_ids = lexicon.ids_by_name(lexicon.attributes)

        def abnormality(name: str) -> Abnormality:
            own = [n.attribute for n in self.columns if n.abnormality == name and n.attribute]
            typed = [(b, attribute_ids[b], lexicon.attributes[attribute_ids[b]]) for b in own]
            return Abnormality(name, ids[name], 0, tuple(Attribute(*b, count=0) for b in typed))

        return Graph("table", tuple(abnormality(n.name) for n in self.columns if not n.attribute))


def read_probabilities(table: tables.Table, lexicon: Lexicon, id_column: str | None) -> StudyTable:
    expected = "a probability from 0 to 1. Divide percentages by 100; take the sigmoid of logits"
    return _read(table, lexicon, id_column, _probability, expected)


def read_labels(table: tables.Table, lexicon: Lexicon, id_column: str | None) -> StudyTable:
    """1 or 0, and NaN for uncertain. An empty cell is 0, as in CheXpert's tables."""
    return _read(table, lexicon, id_column, _label, "1 (present), 0 (absent) or -1 (uncertain)")


def _probability(cell: str) -> float:
    if cell in _EMPTY:
        return math.nan
    if not 0 <= (value := float(cell)) <= 1:
        raise ValueError(cell)
    return value


def _label(cell: str) -> float:
    if cell in (*_EMPTY, "false", "true"):
        return float(cell == "true")
    if (value := float(cell)) not in (1, 0, -1):
        raise ValueError(cell)
    return math.nan if value < 0 else value


def _read(
    table: tables.Table,
    lexicon: Lexicon,
    id_column: str | None,
    parse: Callable[[str], float],
    expected: str,
) -> StudyTable:
    id_names = (id_column,) if id_column else ID_COLUMNS
    unique, ids = UniqueIds("Give each study one row."), list[str]()
    rows: list[dict[Node, float]] = []
    for sheet in tables.find_sheets(table, (), id_names):
        keys = [*map(tables.column_key, sheet.header)]
        key = next(name for name in id_names if tables.column_key(name) in keys)
        columns = _finding_columns(sheet.header, key, lexicon, sheet.location)
        for number, cells in tables.records(sheet, [key, *columns.values()]):
            ids.append(unique.add(cells[key], sheet.location, number))
            rows.append({})
            for node, column in columns.items():
                try:
                    rows[-1][node] = parse(cells[column].lower().replace(",", "."))
                except ValueError:
                    where = place(sheet.location, number)
                    raise AtagError(f"{where}: {column} is not {expected}.") from None
    if not rows:
        raise AtagError(f"{tables.location(table)} has no rows.")
    nodes = dict.fromkeys(node for row in rows for node in row)
    return StudyTable(ids, {n: torch.tensor([row.get(n, math.nan) for row in rows]) for n in nodes})


def _finding_columns(
    header: Sequence[str], key: str, lexicon: Lexicon, location: str
) -> dict[Node, str]:
    columns: dict[Node, str] = {}
    expected, skipped = {*map(tables.column_key, (key, *_EXPECTED_COLUMNS))}, []
    for column in (name.strip() for name in header):
        if tables.column_key(column) in expected:
            continue
        if not (node := _node(column, lexicon)):
            skipped.append(column)
        elif columns.setdefault(node, column) != column:
            raise AtagError(
                f"{location}: {columns[node]!r} and {column!r} both mean {node}. Keep one."
            )
    for node, column in columns.items():
        if Node(node.abnormality) not in columns:
            raise AtagError(f"{location} has {redact_id(column)!r}, but no {node.abnormality!r}.")
    if not columns:
        raise AtagError(
            f"No column of {location} names a finding. Give each finding a column, with a name "
            "such as Cardiomegaly, pleural_effusion or 'pleural effusion/left'."
        )
    if skipped:
        logger.warning(f"These columns name no finding, and are skipped: {name_ids(skipped)}.")
    return columns


def _node(column: str, lexicon: Lexicon) -> Node | None:
    """From "Pleural_Effusion", or for an attribute, from "pleural effusion/left"."""
    if name := label_name(column, lexicon):
        return Node(name)
    finding, _, attribute = column.partition("/")
    if not (name := label_name(finding, lexicon)):
        return None
    concepts = [
        c for c in lexicon.terms.get(normal_phrase(attribute), ()) if c in lexicon.attributes
    ]
    return Node(name, lexicon.concepts[concepts[0]].name) if len(concepts) == 1 else None
