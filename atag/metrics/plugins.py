"""Scores that others compute, one for each report: from plug-ins, and from a table's columns."""

import runpy
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from atag.console import logger
from atag.errors import AtagError, redact_id
from atag.io.tables import column_key
from atag.metrics.clinical.labeler import Reports
from atag.metrics.measure import Floats, Measure, averaged, key_part
from atag.metrics.nlg.bertscore import BertScore
from atag.metrics.pairs import Pairs
from atag.metrics.settings import EXTRA, METRICS, RESERVED_KEYS, Plugin, Settings

ENTRY_POINTS = "atag.metrics"
_MISSING = ("", "na", "n/a", "null", "none")


def plugin_name(metric: str) -> str:
    """The start of a plug-in's keys: `green` for `green`, `ours:green` and `ours.py:green`."""
    return key_part(metric.rpartition(":")[2])


def find_plugin(metric: str, settings: Settings) -> Callable[[], Plugin] | None:
    """How to load the plug-in that a name in `settings.metrics` stands for. It loads nothing."""
    source, _, name = metric.rpartition(":")
    if metric == "bertscore":
        return lambda: BertScore(settings.bertscore_model, settings.bertscore_layer)
    if source:
        return lambda: _imported(source, name)
    return next((point.load for point in entry_points(group=ENTRY_POINTS, name=metric)), None)


def refuse_unknown_metrics(settings: Settings, columns: Collection[str] = ()) -> None:
    """`columns` are those of the user's table that hold numbers."""
    for metric in _column_names(settings):
        if column_key(metric) not in map(column_key, columns):
            names = [*METRICS, "bertscore", *entry_points(group=ENTRY_POINTS).names, *columns]
            raise AtagError(
                f"{metric!r} is not a metric or a column of numbers. Choose from "
                f"{', '.join(names)}, or name a function as FILE.py:NAME or MODULE:NAME."
            )


def _column_names(settings: Settings) -> list[str]:
    return [m for m in settings.metrics if m not in METRICS and not find_plugin(m, settings)]


def load_plugins(settings: Settings) -> dict[str, Plugin]:
    found = {m: find_plugin(m, settings) for m in settings.metrics if m not in METRICS}
    plugins = {plugin_name(metric): load() for metric, load in found.items() if load}
    plugins |= {key_part(name): plugin for name, plugin in settings.plugins.items()}
    for name, plugin in plugins.items():
        if name in RESERVED_KEYS:
            raise AtagError(f"A plug-in cannot be named {name!r}, as ATAG has that key. Rename it.")
        if not callable(plugin):
            raise AtagError(f"The plug-in {name!r} is no function of references and reports.")
    return plugins


def column_measures(pairs: Pairs, settings: Settings) -> list[Measure]:
    """The columns that the settings name and, for `extra`, all that hold fractions.

    Whole numbers count only if they are named, since most are ids and ages. A column named
    like a built-in score is left out: the mean of BLEU over reports is not the corpus's BLEU.
    """
    numbers = {n: values for n in pairs.columns if (values := _column(pairs, n)) is not None}
    refuse_unknown_metrics(settings, numbers)
    named = set(map(column_key, _column_names(settings)))
    ours = set(map(column_key, RESERVED_KEYS))
    scores = {
        f"{EXTRA}.{key_part(header)}": values
        for header, values in numbers.items()
        if column_key(header) in named
        or (EXTRA in settings.metrics and column_key(header) not in ours and (values % 1 > 0).any())
    }
    return [averaged(scores)] if scores else []


def _column(pairs: Pairs, header: str) -> Floats | None:
    """A decimal comma is read as a point, and a spreadsheet's error as an empty cell."""
    cells = (cell.strip().lower().replace(",", ".") for cell in pairs.columns[header])
    numbers = [_number("nan" if c in _MISSING or c.startswith("#") else c) for c in cells]
    if None not in numbers:
        return _numbers(numbers, len(numbers))
    if 2 * sum(bool(number and number % 1 > 0) for number in numbers) > len(numbers):
        study = redact_id(pairs.ids[numbers.index(None)])
        logger.warning(f"The column {header!r} is not scored: id {study!r} has no number in it.")
    return None


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


def plugin_measures(
    name: str, plugin: Plugin, references: Reports, systems: Sequence[Reports]
) -> list[Measure]:
    """One measure for each system, from one call on all their distinct pairs."""
    numbers: dict[tuple[str, str], int] = {}
    sides = (zip(references.bodies, ours.bodies, strict=True) for ours in systems)
    rows = [[numbers.setdefault(pair, len(numbers)) for pair in side] for side in sides]
    answer = plugin([pair[0] for pair in numbers], [pair[1] for pair in numbers])
    named = {name: answer}
    if isinstance(answer, Mapping):
        named = {f"{name}.{key_part(str(key))}": values for key, values in answer.items()}
    scores = {
        k: v for k, given in named.items() if (v := _numbers(given, len(numbers))) is not None
    }
    if not scores:
        raise AtagError(
            f"The plug-in {name!r} must return a number for each of the {len(numbers):,} pairs "
            "that it is given, as a list or as a dict of lists."
        )
    return [averaged({key: values[own] for key, values in scores.items()}) for own in rows]


def _numbers(given: Any, size: int) -> Floats | None:
    try:
        values = np.array(given.tolist() if hasattr(given, "tolist") else given, np.float64)
    except (TypeError, ValueError):
        return None
    return np.where(np.isinf(values), np.nan, values) if values.shape == (size,) else None


def _imported(source: str, name: str) -> Any:
    try:
        if source.endswith(".py"):
            return runpy.run_path(source, run_name=Path(source).stem)[name]
        return resolve_name(f"{source}:{name}")
    except (ImportError, AttributeError, KeyError, OSError, ValueError) as error:
        raise AtagError(
            f"The plug-in {source}:{name} did not load ({type(error).__name__}: {error})."
        ) from error
