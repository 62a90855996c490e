"""A scorecard as tables of strings, which every output format draws."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from atag.certainty import CLAIMS
from atag.metrics.bootstrap import CONFIDENCE, Difference, Interval
from atag.metrics.report.lines import CONSTANTS_NOTE, CONTROL_TITLES, SECTIONS, Line, line_of
from atag.metrics.results import Results, System

SIGNIFICANCE = 0.05
BLANK = "-"
BETTER, WORSE = "*", "†"
_INTERVAL = f"{CONFIDENCE:.0%} interval"


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


def score_tables(card: Results) -> Iterator[Table]:
    first, *others = card.systems
    header = [first.name, _INTERVAL]
    for system in others:
        name = CONTROL_TITLES.get(system.name, system.name)
        header += [system.name, "difference", _INTERVAL, "p"] if card.compared else [name]
    outside = [line_of(key, card.settings.lower_is_better) for key in outside_keys(card)]
    for title, lines in {"Plug-ins and columns": outside, **SECTIONS}.items():
        shown = (line for line in lines if any(line.key in s.values for s in card.models))
        if rows := [_row(card, line) for line in shown]:
            columns = zip([title, *header], *rows, strict=True)
            filled = [c for at, c in enumerate(columns) if at < 2 or set(c[1:]) != {BLANK}]
            (_, *kept), *rows = map(list, zip(*filled, strict=True))
            yield Table(title, kept, rows)
        yield from (table for table in _DETAILS.get(title, lambda _: ())(first) if table.rows)


def outside_keys(card: Results) -> list[str]:
    return list(dict.fromkeys(key for system in card.models for key in system.outside_keys))


def label_tables(system: System, titles: Mapping[str, str]) -> Iterator[Table]:
    """Support, errors and scores of each label, for each key of `titles` that `system` has."""
    for key, title in titles.items():
        if labels := system.values.get(key):
            rows = [[name, *map(number, row.values())] for name, row in labels.items()]
            yield Table(title, ["support", "missed", "false", "precision", "recall", "F1"], rows)


def area_tables(system: System) -> Iterator[Table]:
    key = "classification.abnormalities"
    rows = [
        [name, number(row["support"]), *_estimated(system, f"{key}.roc_auc.labels.{name}")]
        for name, row in system.values.get(f"{key}.labels", {}).items()
        if row["support"]
    ]
    if rows:
        yield Table("Each abnormality", ["cases", "ROC-AUC", _INTERVAL], rows)


def footnotes(card: Results) -> list[str]:
    notes, level = card.notes, f"p < {SIGNIFICANCE}, two-sided paired bootstrap"
    if card.texts and card.differences.keys() & CONTROL_TITLES and not card.compared:
        notes.append(CONSTANTS_NOTE)
    if not is_tested(card):
        notes.append("Nothing was resampled, so no difference is tested for significance.")
    elif card.compared:
        first = card.systems[0].name
        notes.append(f"{BETTER} significantly better than {first}, {WORSE} worse ({level}).")
    elif card.differences:
        notes.append(
            f"{BETTER} the model is significantly better than this control, {WORSE} worse "
            f"({level})."
        )
    return [*notes, f"Signature: {card.signature}"]


def is_tested(card: Results) -> bool:
    return any(len(estimate.draws) for estimate in card.systems[0].estimates.values())


def verdict(gap: Difference | None, better: int) -> str:
    """The mark of a difference that is significant, where `better` is the sign of a gain."""
    if not better or gap is None or gap.p is None or gap.p >= SIGNIFICANCE:
        return ""
    return BETTER if gap.value * better > 0 else WORSE


def number(value: Any, sign: str = "", decimals: int = 3) -> str:
    if value is None or math.isnan(value):
        return BLANK
    return format(value, f"{sign}d" if isinstance(value, int) else f"{sign}.{decimals}f")


def _span(interval: Interval | None, sign: str = "", decimals: int = 3) -> str:
    return " to ".join(number(end, sign, decimals) for end in interval) if interval else BLANK


def _estimated(system: System, key: str, decimals: int = 3) -> list[str]:
    interval = system.estimates[key].interval if key in system.estimates else None
    return [number(system.values.get(key), "", decimals), _span(interval, "", decimals)]


def _row(card: Results, line: Line) -> list[str]:
    first, *others = card.systems
    decimals = 0 if line.key.endswith("hits") else 3
    show = partial(number, decimals=decimals)
    cells = [line.title, *_estimated(first, line.key, decimals)]
    for system in others:
        value, gap = show(system.values.get(line.key)), card.differences[system.name].get(line.key)
        if not card.compared:
            cells.append(value + verdict(gap, -line.better))
        elif gap:
            cells += [value + verdict(gap, line.better), show(gap.value, "+")]
            cells += [_span(gap.interval, "+", decimals), number(gap.p)]
        else:
            cells += [value, BLANK, BLANK, BLANK]
    return cells


def _named(system: System, start: str, end: str) -> dict[str, str]:
    """Each name that stands between `start` and `end` in a key, with that key up to the name."""
    keys = (key for key in system.values if key.startswith(start) and key.endswith(end))
    return {key[len(start) : -len(end)]: key.removesuffix(end) for key in keys}


def _errors(system: System) -> Iterator[Table]:
    causes = {
        "Missed in the text": ("missed_unseen", "missed_seen"),
        "False in the text": ("false_seen", "false_unseen"),
    }
    rows = [
        [title, *(str(system.values[f"stages.errors.{key}"]) for key in keys)]
        for title, keys in causes.items()
        if "stages.errors.missed_seen" in system.values
    ]
    yield Table("Findings in error", ["classifier errors", "decoder errors"], rows)


def _pointing(system: System) -> Iterator[Table]:
    rows = [
        [name, number(system.values[f"{key}.boxes"])]
        + [
            cell
            for test in ("inside", "side")
            for cell in (
                *_estimated(system, f"{key}.{test}", 2),
                number(system.values[f"{key}.fixed.{test}"], "", 2),
            )
        ]
        for name, key in _named(system, "pointing.labels.", ".boxes").items()
    ]
    header = ["boxes", "inside", _INTERVAL, "fixed", "side", _INTERVAL, "fixed"]
    yield Table("Pointing by abnormality", header, rows)


def _wording(system: System) -> Iterator[Table]:
    values = system.values
    claims = {str(grade): _span(ends, "", 2) for grade, ends in CLAIMS.items()}
    rows = [
        [
            *(name.replace("_", " "), number(values[f"{key}.findings"])),
            *(*_estimated(system, f"{key}.true"), claims.get(name, BLANK)),
            number(values[f"{key}.exact"]),
        ]
        for name, key in _named(system, "wording.grades.", ".findings").items()
    ]
    header = ["findings", "true", _INTERVAL, "claimed", "exact label"]
    yield Table("Default wording: grades", header, rows)
    rows = [
        [
            *(name, number(values[f"{key}.cases"]), number(values[f"{key}.cases_denied"])),
            *(*_estimated(system, f"{key}.hidden"), *_estimated(system, f"{key}.in_normal")),
        ]
        for name, key in _named(system, "wording.denials.", ".cases").items()
    ]
    header = ["true cases", "denied", "share", _INTERVAL, "denied in normals", _INTERVAL]
    yield Table("Default wording: denials", header, rows)


_DETAILS = {"Error stages (F1 micro)": _errors, "Pointing": _pointing, "Default wording": _wording}
"""The tables that follow each section's."""
