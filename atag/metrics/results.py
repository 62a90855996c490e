"""Each system's scores, intervals and differences from the first, as data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from atag.metrics.bootstrap import Difference, Estimate, difference
from atag.metrics.clinical.labeler import Labeler, Reports
from atag.metrics.measure import Measure, Scores

FORMAT = 1


@dataclass(frozen=True, repr=False)
class System:
    """A model or a control. Keys are dotted paths, such as `ce.13.micro.f1`."""

    name: str
    reports: Reports
    measures: Sequence[Measure]
    estimates: Mapping[str, Estimate]

    def __repr__(self) -> str:
        return f"<System {self.name!r} with {len(self.estimates)} scores>"

    @cached_property
    def values(self) -> dict[str, Any]:
        """The scores, and the counts, tables and curves that have no interval."""
        values: dict[str, Any] = {key: each.value for key, each in self.estimates.items()}
        return values | {key: value for m in self.measures for key, value in m.details.items()}

    @property
    def per_report(self) -> Scores:
        return {key: values for each in self.measures for key, values in each.per_report.items()}


@dataclass(frozen=True, repr=False)
class Results:
    ids: Sequence[str]
    references: Reports
    systems: Sequence[System]
    """The model and then its controls, or if `compared`, the baseline and then its rivals."""
    compared: bool
    signature: str
    labeler: Labeler
    texts: bool = True
    """Whether reports were scored, and not only classifiers."""

    def __getitem__(self, key: str) -> Any:
        """A value of the first system, such as `card["bleu_4"]`. NaN means undefined."""
        return self.systems[0].values[key]

    @property
    def models(self) -> Sequence[System]:
        """The systems that are not controls."""
        return self.systems if self.compared else self.systems[:1]

    @cached_property
    def differences(self) -> dict[str, dict[str, Difference]]:
        """For each later system and key, its score minus the first system's."""
        first = self.systems[0].estimates
        return {
            system.name: {
                key: difference(first[key], other)
                for key, other in system.estimates.items()
                if key in first
            }
            for system in self.systems[1:]
        }

    @property
    def notes(self) -> list[str]:
        """What a reader should know before quoting these scores."""
        if not self.texts:
            return ["A run writes no reports, so only classification is scored."]
        notes = []
        if empty := self.references.texts.count(""):
            notes.append(f"Empty references: {empty}. They are scored as such.")
        for system in self.models:
            if empty := system.reports.texts.count(""):
                notes.append(f"Empty reports in {system.name}: {empty}. They are scored as such.")
        if len(self.references) == 1 and "cider" in self.systems[0].values:
            notes.append("CIDEr is undefined for a single pair: it weighs words by the corpus.")
        return notes

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints. It holds no report text, and None means undefined."""
        entries = {system.name: self._entry(system) for system in self.systems}
        first = self.systems[0].name
        if self.compared:
            scores = {"baseline": first, "systems": entries}
        else:
            scores = entries.pop(first) | {"controls": entries}
        about = {"reports": len(self.references), "notes": self.notes, "signature": self.signature}
        return {"format": FORMAT, **defined(scores), **about}

    def _entry(self, system: System) -> dict[str, Any]:
        entry = _nested(system.values)
        entry["intervals"] = _nested({key: e.interval for key, e in system.estimates.items()})
        if system.name in self.differences:
            entry["differences"] = _nested(
                {
                    key: {"difference": each.value, "interval": each.interval, "p": each.p}
                    for key, each in self.differences[system.name].items()
                }
            )
        return entry


def _nested(values: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in values.items():
        *path, leaf = key.split(".")
        branch = tree
        for name in path:
            branch = branch.setdefault(name, {})
        branch[leaf] = value
    return tree


def defined(value: Any) -> Any:
    """With None for NaN, which JSON lacks."""
    if isinstance(value, dict):
        return {key: defined(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [defined(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value
