"""An experiment's results as tables of strings."""

import math
from collections.abc import Iterator, Sequence

from atag.experiment.pooling import Pooled
from atag.experiment.summary import DISTINCT, RowResult, Summary
from atag.metrics.bootstrap import CONFIDENCE
from atag.metrics.report.lines import (
    CONSTANTS_NOTE,
    CONTROL_TITLES,
    SECTIONS,
    Line,
    distinct_titles,
)
from atag.metrics.report.paper import Figure, PaperRow, PaperTable
from atag.metrics.report.tables import BETTER, BLANK, Table, number
from atag.metrics.scoring import MODEL

_COLUMNS_ABREAST = 4


def tables(results: Summary) -> Iterator[Table]:
    rows = list(results.rows.values())
    parts = list(_parts(results.design.columns))
    for title, keys in parts:
        if any(not row.records or row.scores.keys() & keys for row in rows):
            yield _scores(title, [results.lines[key] for key in keys], rows)
    differences = [(row, results.differences(row)) for row in rows]
    for title, keys in parts:
        lines = [
            [f"{_name(row)} minus {row.row.against}", *(_cell(gaps.get(k), k, "+") for k in keys)]
            for row, gaps in differences
            if gaps.keys() & keys
        ]
        if lines:
            yield Table(f"{title}: differences", [results.lines[key].title for key in keys], lines)
    header = ["runs", "abnormalities", "attributes", "test studies", "distinct reports", "minutes"]
    yield Table("Each model", header, [_facts(row) for row in rows])


def footnotes(results: Summary) -> list[str]:
    rows, notes = results.rows.values(), _notes(results)
    if any(score.interval for row in rows for score in row.scores.values()):
        several = any(len(row.records) > 1 for row in rows)
        notes.append(
            f"In brackets, the {CONFIDENCE:.0%} interval over the choice of test studies"
            + (" and, for a mean of several runs, over those." if several else ", not over seeds.")
        )
    if any(len(row.systems) > 1 for row in rows):
        notes.append("Controls are shown for the row in brackets. The CSV has those of every row.")
    notes.append("minutes: the training of one run, without the feature cache.")
    return notes


def paper_table(results: Summary) -> PaperTable:
    """Mean ± SD over each row's runs, with controls and published figures below."""
    rows, lines = list(results.rows.values()), list(results.lines.values())

    def figure(row: RowResult, line: Line) -> Figure:
        if score := row.scores.get(line.key):
            return Figure(
                score.value, row.deviation(line.key), None, BETTER * row.beats_controls(line)
            )
        return Figure(missing=BLANK if row.records else row.state)

    models = [PaperRow(_name(row), [figure(row, line) for line in lines]) for row in rows]
    others = [
        PaperRow(
            name, [Figure(scores[key].value if key in scores else None) for key in results.lines]
        )
        for name, scores in _controls(list(results.lines), rows)
    ]
    others += [
        PaperRow(
            f"{row.row.name} (paper)", [Figure(row.published.get(key)) for key in results.lines]
        )
        for row in rows
        if not all(math.isnan(row.published.get(key, math.nan)) for key in results.lines)
    ]
    notes = _notes(results)
    if any(len(row.records) > 1 for row in rows):
        over = (
            "folds and seeds" if any(e.fold is not None for r in rows for e in r.cells) else "seeds"
        )
        notes.append(f"Mean and standard deviation over {over}.")
    return PaperTable(distinct_titles(lines), models, others, [*notes, "The best row is in bold."])


def _notes(results: Summary) -> list[str]:
    design, rows = results.design, results.rows.values()
    notes = [design.title, " ".join(design.note.split()), *results.remarks]
    if design.published:
        notes.append(f"paper: {'; '.join(table.source for table in design.published)}.")
    if any(row.records for row in rows):
        notes += [
            f"No run has the score {key}. Check it against `atag evaluate --json`."
            for key in results.lines
            if not any(key in row.scores for row in rows)
        ]
    if any(len(row.systems) > 1 and any(s.interval for s in row.scores.values()) for row in rows):
        notes.append(f"{BETTER} significantly better than each of its controls (paired interval).")
    if any(row.systems.keys() & CONTROL_TITLES for row in rows):
        notes.append(CONSTANTS_NOTE)
    return [note for note in notes if note]


def _parts(columns: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """The columns by section, a few at a time."""
    section_of = {line.key: title for title, lines in SECTIONS.items() for line in lines}
    section_of = {key: section_of.get(key, "Other scores") for key in columns}
    for title in dict.fromkeys(section_of.values()):
        keys = [key for key, own in section_of.items() if own == title]
        for first in range(0, len(keys), _COLUMNS_ABREAST):
            yield title, keys[first : first + _COLUMNS_ABREAST]


def _scores(title: str, lines: list[Line], rows: Sequence[RowResult]) -> Table:
    """Rows that were run and have none of these scores are left out."""
    keys = [line.key for line in lines]
    rows = [row for row in rows if not row.records or row.scores.keys() & keys]
    controls = list(_controls(keys, rows))
    columns = [[title, *map(_name, rows), *(name for name, _ in controls)]]
    for key, line in zip(keys, lines, strict=True):
        ours = (_model_cell(row, line) for row in rows)
        columns.append([line.title, *ours, *(_cell(s.get(key), key) for _, s in controls)])
        figures = [row.published.get(key, math.nan) for row in rows]
        if not all(map(math.isnan, figures)):
            printed = (number(figure, decimals=_decimals(key)) for figure in figures)
            columns.append(["paper", *printed, *[BLANK] * len(controls)])
    (_, *header), *body = map(list, zip(*columns, strict=True))
    return Table(title, header, body)


def _controls(
    keys: list[str], rows: Sequence[RowResult]
) -> Iterator[tuple[str, dict[str, Pooled]]]:
    """Those of the first row that has them, for each set of test studies."""
    shown = set()
    for row in rows:
        studies = frozenset(record.facts.test_set for record in row.records.values())
        for name, scores in row.systems.items():
            if name != MODEL and scores.keys() & keys and (name, studies) not in shown:
                shown.add((name, studies))
                yield f"{CONTROL_TITLES.get(name, name)} ({row.row.name})", scores


def _facts(row: RowResult) -> list[str]:
    distinct, seconds = row.scores.get(DISTINCT), row.fact("seconds")
    counts = [*map(row.fact, ("abnormalities", "attributes", "studies")), distinct and distinct[0]]
    return [
        row.row.name,
        str(len(row.records)) if row.state == "done" else row.state,
        *(number(count, decimals=0) for count in counts),
        number(seconds and seconds / 60, decimals=1),
    ]


def _name(row: RowResult) -> str:
    partial = row.records and row.state != "done"
    return f"{row.row.name} ({row.state})" if partial else row.row.name


def _model_cell(row: RowResult, line: Line) -> str:
    if not row.records:
        return row.state
    return _cell(row.scores.get(line.key), line.key) + BETTER * row.beats_controls(line)


def _cell(score: Pooled | None, key: str, sign: str = "") -> str:
    if score is None:
        return BLANK
    value, *ends = (number(n, sign, _decimals(key)) for n in (score.value, *(score.interval or ())))
    return f"{value} ({', '.join(ends)})" if ends else value


def _decimals(key: str) -> int:
    return 1 if key.endswith(("hits", DISTINCT)) else 3
