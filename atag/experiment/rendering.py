"""An experiment's results for a terminal, and as Markdown, LaTeX, CSV and JSON files."""

import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock
from msgspec.structs import asdict

from atag.experiment.design import Design
from atag.experiment.layout import footnotes, tables
from atag.experiment.pooling import Pooled
from atag.experiment.records import FORMAT, Index
from atag.experiment.results import DISTINCT, Results, RowResult
from atag.io.atomic import atomic_path, refuse_existing
from atag.io.tables import write_rows
from atag.metrics.report.formats import draw
from atag.metrics.scorecard import defined
from atag.metrics.scoring import MODEL
from atag.metrics.settings import check_choice

SUFFIXES = {"markdown": "md", "latex": "tex", "csv": "csv", "json": "json"}
FORMATS = ("table", *SUFFIXES)
_CSV = ("row", "state", "runs", "system", "score", "value", "low", "high", "published")


def render(results: Results, form: str) -> str:
    check_choice("format", form, FORMATS)
    if form == "json":
        return json.dumps(defined(_document(results)), indent=2)
    if form == "csv":
        write_rows(stream := io.StringIO(), _CSV, defined(list(_csv_rows(results))))
        return stream.getvalue().removesuffix("\n")
    return draw(list(tables(results)), footnotes(results), form)


def write_tables(name: str, design: Design, index: Index, out: Path) -> Results:
    """Write over this experiment's own tables, and never over other files of the same names."""
    paths = {form: out / f"{name}.{suffix}" for form, suffix in SUFFIXES.items()}
    (out / "cells").mkdir(parents=True, exist_ok=True)
    with FileLock(out / "cells" / "tables.lock"):  # so that the last to write has seen the most
        if not Index.path(out, name).exists():
            for path in paths.values():
                refuse_existing(path)
        with atomic_path(Index.path(out, name), overwrite=True) as draft:
            draft.write_bytes(msgspec.json.encode(index))
        results = Results.gather(name, design, index, out)
        for form, path in paths.items():
            with atomic_path(path, overwrite=True) as draft:
                draft.write_text(render(results, form) + "\n", encoding="utf-8")
    return results


def _document(results: Results) -> dict[str, Any]:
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
            "published": dict(row.published),
            "controls": {system: scores(s) for system, s in row.systems.items() if system != MODEL},
            "against": row.row.against or None,
            "differences": scores(results.differences(row)),
            "cells": list(cells(row)),
        }
        for name, row in results.rows.items()
    }
    return {"format": FORMAT, "name": results.name, "rows": rows, "notes": footnotes(results)}


def _csv_rows(results: Results) -> Iterator[list[object]]:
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
