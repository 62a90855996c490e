"""An experiment's results for a terminal, and as Markdown, LaTeX, CSV and JSON files."""

import io
import json
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import asdict

from atag.experiment.layout import footnotes, paper_table, tables
from atag.experiment.pooling import Pooled
from atag.experiment.records import FORMAT
from atag.experiment.summary import DISTINCT, RowResult, Summary
from atag.io.tables import write_rows
from atag.metrics.report.drawing import draw, draw_paper
from atag.metrics.results import defined
from atag.metrics.scoring import MODEL
from atag.metrics.settings import check_choice

SUFFIXES = {"markdown": "md", "latex": "tex", "csv": "csv", "json": "json"}
FORMATS = ("table", *SUFFIXES)
_CSV = ("row", "state", "runs", "system", "score", "value", "low", "high", "published")


def render(results: Summary, form: str) -> str:
    check_choice("format", form, FORMATS)
    if form == "json":
        return json.dumps(defined(_document(results)), indent=2)
    if form == "csv":
        write_rows(stream := io.StringIO(), _CSV, defined(list(_csv_rows(results))))
        return stream.getvalue().removesuffix("\n")
    if form == "latex":
        return draw_paper(paper_table(results), form)
    return draw(list(tables(results)), footnotes(results), form)


def _document(results: Summary) -> dict[str, Any]:
    def scores(pooled: Mapping[str, Pooled]) -> dict[str, Any]:
        return {key: score._asdict() for key, score in pooled.items()}

    def cells(row: RowResult) -> Iterator[dict[str, Any]]:
        for entry, state in row.cells.items():
            facts = asdict(row.records[entry].facts) if entry in row.records else {}
            yield {"state": state, **asdict(entry), **facts}

    rows = {
        name: {
            "state": row.state,
            "seconds": row.fact("seconds"),
            "scores": scores(row.scores),
            "deviations": {key: row.deviation(key) for key in row.scores},
            "published": dict(row.published),
            "controls": {system: scores(s) for system, s in row.systems.items() if system != MODEL},
            "against": row.row.against or None,
            "differences": scores(results.differences(row)),
            "cells": list(cells(row)),
        }
        for name, row in results.rows.items()
    }
    return {"format": FORMAT, "name": results.name, "rows": rows, "notes": footnotes(results)}


def _csv_rows(results: Summary) -> Iterator[list[object]]:
    """A line for each row, system and score."""
    for name, row in results.rows.items():
        start = [name, row.state, len(row.records)]
        systems = {**row.systems, f"minus {row.row.against}": results.differences(row)}
        for system, scores in systems.items():
            for key in dict.fromkeys([*results.design.columns, DISTINCT]):
                if key in scores or system == MODEL:
                    value, interval = scores.get(key, (None, None))
                    published = row.published.get(key) if system == MODEL else None
                    yield [*start, system, key, value, *(interval or (None, None)), published]
        yield [*start, MODEL, "seconds", row.fact("seconds"), None, None, None]
