"""A scorecard for a terminal, as JSON, Markdown or LaTeX, and as rows for frames and CSV."""

import json
from collections.abc import Sequence
from typing import IO

import numpy as np

from atag.errors import AtagError
from atag.io.tables import write_rows
from atag.metrics.report.drawing import draw, draw_paper, markdown_text
from atag.metrics.report.paper import paper_table
from atag.metrics.report.tables import area_tables, footnotes, label_tables, score_tables
from atag.metrics.results import Results, defined
from atag.metrics.settings import FORMATS, check_choice


def render(card: Results, form: str, columns: Sequence[str] = ()) -> str:
    check_choice("format", form, FORMATS)
    if form == "json":
        if columns:
            raise AtagError("JSON has every score. Choose columns only for the other formats.")
        return json.dumps(card.as_dict(), indent=2)
    if columns or form == "latex":
        return draw_paper(paper_table(card, columns), form)
    if card.datasets:
        heading = {"table": "== {} ==".format, "markdown": lambda n: f"## {markdown_text(n)}"}[form]
        return "\n\n".join(
            f"{heading(f'Dataset {name}')}\n\n{render(part, form)}"
            for name, part in card.datasets.items()
        )
    tables = [*score_tables(card)]
    if not card.compared:
        tables += label_tables(card.systems[0], {"ce.labels": "CheXpert labels"})
        tables += () if card.texts else area_tables(card.systems[0])
    return draw(tables, footnotes(card), form)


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
    for start, part in card.parts.items():
        for system in part.systems:
            for key, estimate in system.estimates.items():
                gap = part.differences.get(system.name, {}).get(key)
                tested = (gap.value, gap.p) if gap else (None, None)
                ends = estimate.interval or (None, None)
                rows.append([system.name, start + key, estimate.value, *ends, *tested])
    return ["system", "score", "value", "low", "high", "difference", "p"], defined(rows)


def report_rows(card: Results) -> tuple[list[str], list[list[object]]]:
    """A header, and a row for each report of the model or of each compared system."""
    keys = list(dict.fromkeys(key for system in card.models for key in system.per_report))
    absent = np.full(len(card.ids), np.nan)
    rows = [
        [study, system.name, *values]
        for system in card.models
        for study, *values in zip(
            card.ids, *(system.per_report.get(key, absent).tolist() for key in keys), strict=True
        )
    ]
    return ["id", "system", *keys], defined(rows)


def write_per_report(card: Results, stream: IO[str]) -> None:
    write_rows(stream, *report_rows(card))


def write_pairs(card: Results, stream: IO[str]) -> None:
    """The table that `atag score` reads. It holds report text."""
    rows = zip(card.ids, card.references.texts, card.systems[0].reports.texts, strict=True)
    write_rows(stream, ["id", "reference", "generated"], rows)
