"""A scorecard for a terminal, as JSON, Markdown or LaTeX, and report by report as CSV."""

import json
import re
from collections.abc import Callable, Sequence
from typing import IO

from atag.io.tables import write_rows
from atag.metrics.report.tables import Table, footnotes, label_tables, score_tables
from atag.metrics.results import Results, defined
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


def render(card: Results, form: str) -> str:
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


def html_tables(card: Results) -> str:
    """For a notebook. It holds no report text."""
    from atag.metrics.report.html import fragment  # Jinja is slow to import

    return fragment(card)


def write_page(card: Results, stream: IO[str]) -> None:
    from atag.metrics.report.html import page

    stream.write(page(card))


def score_rows(card: Results) -> tuple[list[str], list[list[object]]]:
    """A header, and a row for each system and score."""
    rows = []
    for system in card.systems:
        for key, estimate in system.estimates.items():
            gap = card.differences.get(system.name, {}).get(key)
            tested = (gap.value, gap.p) if gap else (None, None)
            ends = estimate.interval or (None, None)
            rows.append([system.name, key, estimate.value, *ends, *tested])
    return ["system", "score", "value", "low", "high", "difference", "p"], defined(rows)


def report_rows(card: Results) -> tuple[list[str], list[list[object]]]:
    """A header, and a row for each report of the model or of each compared system."""
    keys = list(card.systems[0].per_report)
    rows = [
        [study, system.name, *values]
        for system in card.models
        for study, *values in zip(
            card.ids, *(system.per_report[key].tolist() for key in keys), strict=True
        )
    ]
    return ["id", "system", *keys], defined(rows)


def write_per_report(card: Results, stream: IO[str]) -> None:
    write_rows(stream, *report_rows(card))


def write_pairs(card: Results, stream: IO[str]) -> None:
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
