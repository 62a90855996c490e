"""An experiment's results: each row's scores, controls and differences over its finished runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import stdev
from typing import Self

import numpy as np

from atag.experiment.design import Design
from atag.experiment.pooling import Pooled, pool
from atag.experiment.records import Entry, Index, Record, State, row_key
from atag.experiment.rows import Row, expand
from atag.metrics.report.lines import Line, line_of
from atag.metrics.scoring import MODEL

DISTINCT = "distinct"


@dataclass(frozen=True)
class RowResult:
    row: Row
    published: Mapping[str, float]
    cells: Mapping[Entry, State]
    records: Mapping[Entry, Record]
    """Of the cells that are done."""

    @property
    def state(self) -> str:
        """`done`, `failed`, `not run`, or how many of its runs are done."""
        states = list(self.cells.values())
        if "done" not in states:
            return "failed" if "failed" in states else "not run"
        return "done" if set(states) == {"done"} else f"{len(self.records)} of {len(states)} runs"

    @cached_property
    def systems(self) -> dict[str, dict[str, Pooled]]:
        """The scores of the model and of each control."""
        systems: dict[str, dict[str, Pooled]] = {MODEL: {}}
        for name in dict.fromkeys(name for each in self.records.values() for name in each.draws):
            runs = [(e.fold, r.draws[name]) for e, r in self.records.items() if name in r.draws]
            if pooled := pool(runs):
                systems.setdefault(name[0], {})[name[1]] = _possible(pooled, name[1])
        return systems

    @property
    def scores(self) -> dict[str, Pooled]:
        return self.systems[MODEL]

    def fact(self, name: str) -> float | None:
        """The mean of one of `CellFacts`' numbers."""
        values = [getattr(record.facts, name) for record in self.records.values()]
        return sum(values) / len(values) if values else None

    def minus(self, other: "RowResult", key: str, system: str = MODEL) -> Pooled | None:
        """The paired difference from `other`'s `system`, on the same studies and labels."""
        ours, theirs = (MODEL, key), (system, key)
        others = {(e.seed, r.facts.basis(key)): r.draws for e, r in other.records.items()}
        return pool(
            (entry.fold, record.draws[ours] - paired[theirs])
            for entry, record in self.records.items()
            if theirs in (paired := others.get((entry.seed, record.facts.basis(key)), {}))
            and ours in record.draws
        )

    def beats_controls(self, line: Line) -> bool:
        """Whether it has controls, and each paired interval shows it to be better."""
        gaps = (self.minus(self, line.key, name) for name in self.systems if name != MODEL)
        ends = [end for gap in gaps if gap and gap.interval for end in gap.interval]
        return bool(ends) and all(end * line.better > 0 for end in ends)

    def deviation(self, key: str, system: str = MODEL) -> float | None:
        """The sample standard deviation over its runs, if it has several."""
        runs = (each.draws.get((system, key)) for each in self.records.values())
        values = [run[0] for run in runs if run is not None and math.isfinite(run[0])]
        return stdev(values) if len(values) > 1 else None


@dataclass(frozen=True, repr=False)
class Summary:
    name: str
    design: Design
    remarks: Sequence[str]
    """How the runs departed from the file, and at which size."""
    rows: Mapping[str, RowResult]
    failures: Sequence[str] = ()
    """The cells that failed in this call, each with its cause."""

    @classmethod
    def gather(cls, name: str, design: Design, index: Index, out: Path) -> Self:
        keys = {*design.columns, DISTINCT}
        rows = {}
        for row in expand(design):
            cells = {each: each.state(out) for each in index.rows.get(row_key(design, row), ())}
            done = (entry for entry, state in cells.items() if state == "done")
            records = {entry: Record.load(entry, out, keys) for entry in done}
            rows[row.name] = RowResult(row, design.figures(row.name), cells, records)
        return cls(name, design, index.remarks, rows)

    def __getitem__(self, row: str) -> RowResult:
        return self.rows[row]

    @cached_property
    def lines(self) -> dict[str, Line]:
        """The columns, by key."""
        lower = self.design.settings().lower_is_better
        return {key: line_of(key, lower) for key in self.design.columns}

    def differences(self, result: RowResult) -> dict[str, Pooled]:
        """From the row that it is set against."""
        other = self.rows.get(result.row.against)
        gaps = {key: other and result.minus(other, key) for key in self.design.columns}
        return {key: gap for key, gap in gaps.items() if gap}


def _possible(pooled: Pooled, key: str) -> Pooled:
    """With few runs, Student's tails reach past what a score can be."""
    if pooled.interval is None:
        return pooled
    line = line_of(key)
    low, high = np.clip(pooled.interval, line.least, line.most).tolist()
    return pooled._replace(interval=(low, high))
