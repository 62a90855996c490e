"""Tables for a terminal, as Markdown and as LaTeX. Users' names stay text in each."""

import re
from collections.abc import Callable, Sequence

from atag.metrics.report.paper import Figure, PaperRow, PaperTable
from atag.metrics.report.tables import BETTER, BLANK, WORSE, Table

_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
    }
)
_LATEX_MARKS = {"": "", BETTER: r"\rlap{$^{*}$}", WORSE: r"\rlap{$^{\dagger}$}"}
_BEYOND_LATEX = re.compile(r"[^\x20-\x7e\xc0-\xcf\xd1-\xdd\xdf-\xef\xf1-\xfd–—’]")


def draw(tables: Sequence[Table], notes: Sequence[str], form: str) -> str:
    """As `table` (for a terminal) or `markdown`."""
    return "\n\n".join({"table": _terminal, "markdown": _markdown}[form](tables, notes))


def draw_paper(table: PaperTable, form: str) -> str:
    """As `table`, `markdown` or `latex`."""
    if form == "latex":
        return _latex(table)

    def cell(figure: Figure, column: int, best: bool) -> str:
        if (text := table.shown(figure.value, column)) == BLANK:
            return figure.missing
        text = f"{_BOLD}{text}{_BOLD}" if best and form == "markdown" else text
        if figure.deviation is not None:
            text += f" ± {table.shown(figure.deviation, column)}"
        return f"{text}{figure.mark} {_bracketed(table, figure, column)}".strip()

    rows = [
        [row.name, *(cell(f, c, model and table.is_best(f, c)) for c, f in enumerate(row.figures))]
        for model, group in ((True, table.models), (False, table.others))
        for row in group
    ]
    plain = Table("Model", [line.title for line in table.lines], rows)
    return draw([plain], table.notes, form).replace(_BOLD, "**")


_BOLD = "\ue000"  # a private-use character, which escaping leaves alone


def _bracketed(table: PaperTable, figure: Figure, column: int) -> str:
    ends = [table.shown(end, column) for end in figure.interval or ()]
    return f"({', '.join(ends)})" if ends else ""


def _grid(table: Table, escape: Callable[[str], str]) -> list[list[str]]:
    return [list(map(escape, row)) for row in [[table.title, *table.header], *table.rows]]


def _terminal(tables: Sequence[Table], notes: Sequence[str]) -> list[str]:
    marks = (BETTER, WORSE)
    grids = [_grid(table, lambda c: c if c.endswith(marks) else f"{c} ") for table in tables]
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


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~$&]", r"\\\g<0>", " ".join(text.split()))


def _markdown(tables: Sequence[Table], notes: Sequence[str]) -> list[str]:
    blocks = []
    for table in tables:
        header, *rows = _grid(table, markdown_text)
        rule = ["---", *["---:"] * len(table.header)]
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]))
    return [*blocks, *map(markdown_text, notes)]


def _latex_text(text: str) -> str:
    """A character that pdfLaTeX has no glyph for is given by its code point."""
    escaped = " ".join(text.split()).translate(_LATEX)
    return _BEYOND_LATEX.sub(lambda match: f"U+{ord(match[0]):04X}", escaped)


def _latex(table: PaperTable) -> str:
    """One booktabs `tabular`, to `\\input` in a float. The notes are comments, for the caption."""

    def cell(figure: Figure, column: int, best: bool) -> str:
        if (text := table.shown(figure.value, column)) == BLANK:
            return "--" if figure.missing == BLANK else _latex_text(figure.missing)
        text = text.replace("-", "$-$")
        text = rf"\textbf{{{text}}}" if best else text
        if figure.deviation is not None:
            text += rf" $\pm$ {table.shown(figure.deviation, column)}"
        return text + _LATEX_MARKS[figure.mark]

    def lines(row: PaperRow, model: bool) -> list[str]:
        figures = list(enumerate(row.figures))
        cells = (cell(f, column, model and table.is_best(f, column)) for column, f in figures)
        first = " & ".join([_latex_text(row.name), *cells])
        if not (model and any(intervals := [_bracketed(table, f, c) for c, f in figures])):
            return [rf"{first} \\"]
        second = " & ".join(["", *(rf"{{\scriptsize {each}}}" for each in intervals)])
        return [rf"{first} \\[-0.5ex]", rf"{second} \\"]

    header = " & ".join(["Model", *map(_latex_heading, (line.title for line in table.lines))])
    body = [rf"\begin{{tabular}}{{l{'c' * len(table.lines)}}}", r"\toprule", rf"{header} \\"]
    for model, group in ((True, table.models), (False, table.others)):
        if group:
            body += [r"\midrule", *(line for row in group for line in lines(row, model))]
    notes = [r"Needs \usepackage{booktabs}.", *table.notes]
    comments = [f"% {' '.join(note.split())}" for note in notes]
    return "\n".join([*comments, *body, r"\bottomrule", r"\end{tabular}"])


def _latex_heading(title: str) -> str:
    """A long one takes two lines, so that the table fits the page."""
    first, _, rest = title.partition(" ")
    if len(title) < 12 or not rest:
        return _latex_text(title)
    return rf"\shortstack{{{_latex_text(first)}\\ {_latex_text(rest)}}}"
