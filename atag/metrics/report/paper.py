"""One table for a paper: a row for each system, and a column for each chosen score."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from atag.errors import AtagError
from atag.metrics.bootstrap import CONFIDENCE, Interval
from atag.metrics.report.lines import (
    CONSTANTS_NOTE,
    CONTROL_TITLES,
    Line,
    distinct_titles,
    line_of,
)
from atag.metrics.report.tables import (
    BETTER,
    BLANK,
    SIGNIFICANCE,
    WORSE,
    is_tested,
    number,
    outside_keys,
    verdict,
)
from atag.metrics.results import Results

_USUAL = ("ce.14.micro.f1", "ce.14.macro.f1", "radrqi.f1", "bleu_4", "meteor", "rouge_l", "cider")
_WITHOUT_TEXT = tuple(f"classification.abnormalities.{a}.macro" for a in ("roc_auc", "pr_auc"))


class Figure(NamedTuple):
    value: float | None = None
    deviation: float | None = None
    interval: Interval | None = None
    mark: str = ""
    missing: str = BLANK
    """What stands in place of a value that there is not."""


class PaperRow(NamedTuple):
    name: str
    figures: list[Figure]


class PaperTable(NamedTuple):
    lines: list[Line]
    models: list[PaperRow]
    """Of several, the best in each column is bold."""
    others: list[PaperRow]
    """Controls and published figures, which go below a rule."""
    notes: list[str]

    def shown(self, value: float | None, column: int) -> str:
        whole = self.lines[column].key.endswith(("hits", "distinct", "support", "missed", "false"))
        return number(value, decimals=1 if whole else 3)

    def is_best(self, figure: Figure, column: int) -> bool:
        """Figures that are printed alike tie."""
        values = [row.figures[column].value for row in self.models]
        scored = [value for value in values if value is not None and not math.isnan(value)]
        if len(scored) < 2 or not (better := self.lines[column].better):
            return False
        best = max(scored, key=lambda value: better * value)
        return self.shown(figure.value, column) == self.shown(best, column)


def paper_table(card: Results, columns: Sequence[str] = ()) -> PaperTable:
    """`columns` are keys of the JSON. By default they are those that papers usually give."""
    keys = list(dict.fromkeys(columns)) or _usual_columns(card)
    lines = distinct_titles([line_of(key, card.settings.lower_is_better) for key in keys])
    rows = [
        PaperRow(
            CONTROL_TITLES.get(s.name, s.name), [_figure(card, s.name, line) for line in lines]
        )
        for s in card.systems
    ]
    for column, key in enumerate(keys):
        if all(row.figures[column].value is None for row in rows):
            likely = card.suggestion(key)
            raise AtagError(f"{key!r} is not among these scores. A column is a JSON key.{likely}")
    models = len(card.models)
    controls = [row for row in rows[models:] if any(f.value is not None for f in row.figures)]
    return PaperTable(lines, rows[:models], controls, _notes(card))


def _usual_columns(card: Results) -> list[str]:
    outside = [key for key in outside_keys(card) if not key.endswith((".precision", ".recall"))]
    keys: list[str] = []
    for start, part in card.parts.items():
        if start or not card.datasets:
            usual = (*_USUAL, *outside) if part.texts else _WITHOUT_TEXT
            keys += (start + k for k in usual if any(k in s.values for s in part.models))
    return keys or list(card.systems[0].estimates)[:6]


def _figure(card: Results, name: str, line: Line) -> Figure:
    card, key = card.locate(line.key)
    if not (system := next((each for each in card.systems if each.name == name), None)):
        return Figure()
    if card.compared:
        mark = verdict(card.differences.get(name, {}).get(key), line.better)
    else:
        gaps = [gaps[key] for gaps in card.differences.values() if key in gaps]
        beats_all = {verdict(gap, -line.better) for gap in gaps} == {BETTER}
        mark = BETTER * (beats_all and system is card.systems[0])
    interval = system.estimates[key].interval if key in system.estimates else None
    return Figure(system.value(key), None, interval, mark)


def _notes(card: Results) -> list[str]:
    notes = card.notes
    if is_tested(card):
        level = f"(p < {SIGNIFICANCE}, two-sided paired bootstrap)"
        notes.append(f"In brackets: the {CONFIDENCE:.0%} bootstrap interval over studies.")
        if card.compared:
            first = card.systems[0].name
            notes.append(f"{BETTER} significantly better than {first}, {WORSE} worse {level}.")
        elif card.differences:
            notes.append(f"{BETTER} significantly better than every control {level}.")
    if card.differences.keys() & CONTROL_TITLES:
        notes.append(CONSTANTS_NOTE)
    return [*notes, f"Signature: {card.signature}"]
