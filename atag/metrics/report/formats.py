"""A scorecard for a terminal, as JSON, Markdown or LaTeX, and report by report as CSV."""

import json
import math
import re
from collections.abc import Callable, Sequence
from typing import IO

from atag.io.tables import write_rows
from atag.metrics.report.tables import Table, footnotes, label_tables, score_tables
from atag.metrics.scorecard import Scorecard
from atag.metrics.settings import FORMATS, check_choice

_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "\n": " ",
    "\r": " ",
}


def render(card: Scorecard, form: str) -> str:
    check_choice("format", form, FORMATS)
    if form == "json":
        return json.dumps(card.as_dict(), indent=2)
    tables = [*score_tables(card)]
    if not card.compared:
        tables += label_tables(card.systems[0], {"ce.labels": "CheXpert labels"})
    return draw(tables, footnotes(card), form)


def draw(tables: Sequence[Table], notes: Sequence[str], form: str) -> str:
    """As `table` (for a terminal), `markdown` or `latex`."""
    blocks = {"table": _terminal, "markdown": _markdown, "latex": _latex}[form]
    return "\n\n".join(blocks(tables, notes))


def write_page(card: Scorecard, stream: IO[str]) -> None:
    from atag.metrics.report.html import page

    stream.write(page(card))


def write_per_report(card: Scorecard, stream: IO[str]) -> None:
    """A row for each report of the model, or of each compared system. It holds no report text."""
    systems = card.systems if card.compared else card.systems[:1]
    keys = list(systems[0].per_report)
    rows = (
        [study, system.name, *(None if math.isnan(value) else value for value in values)]
        for system in systems
        for study, *values in zip(
            card.ids, *(system.per_report[key].tolist() for key in keys), strict=True
        )
    )
    write_rows(stream, ["id", "system", *keys], rows)


def write_pairs(card: Scorecard, stream: IO[str]) -> None:
    """The table that `atag score` reads. It holds report text."""
    rows = zip(card.ids, card.references.texts, card.systems[0].reports.texts, strict=True)
    write_rows(stream, ["id", "reference", "generated"], rows)


def _grid(table: Table, escape: Callable[[str], str]) -> list[list[str]]:
    return [list(map(escape, row)) for row in [[table.title, *table.header], *table.rows]]


def _terminal(tables: Sequence[Table], notes: Sequence[str]) -> list[str]:
    grids = [
        _grid(table, lambda cell: cell if cell.endswith("*") else f"{cell} ") for table in tables
    ]
    margin = max((len(row[0]) for grid in grids for row in grid), default=0)
    blocks = []
    for grid in grids:
        widths = [max(6, *map(len, column)) for column in zip(*grid, strict=True)][1:]
        lines = [
            " ".join([title.ljust(margin), *map(str.rjust, cells, widths)]).rstrip()
            for title, *cells in grid
        ]
        blocks.append("\n".join([lines[0], "-" * len(lines[0]), *lines[1:]]))
    return [*blocks, "\n".join(notes)]


def _markdown(tables: Sequence[Table], notes: Sequence[str]) -> list[str]:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|~$&]", r"\\\g<0>", " ".join(text.split()))

    blocks = []
    for table in tables:
        header, *rows = _grid(table, escape)
        rule = ["---", *["---:"] * len(table.header)]
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]))
    return [*blocks, *map(escape, notes)]


def _latex(tables: Sequence[Table], notes: Sequence[str]) -> list[str]:
    """Plain `tabular`s, which need no package."""

    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    blocks = []
    for table in tables:
        header, *rows = (" & ".join(row) + r" \\" for row in _grid(table, escape))
        begin = rf"\begin{{tabular}}{{l{'r' * len(table.header)}}}"
        lines = [begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
        blocks.append("\n".join(lines))
    breakable = (
        escape(note).replace(_LATEX["|"], _LATEX["|"] + r"\allowbreak{}") for note in notes
    )
    return [*blocks, *(rf"{{\footnotesize {note}}}" for note in breakable)]
