"""Each system's scores, intervals and differences from the first, as data."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np

from atag.metrics.bootstrap import Difference, Estimate, difference
from atag.metrics.clinical.labeler import Labeler, Reports
from atag.metrics.measure import Measure, Scores, key_part
from atag.metrics.settings import EXTRA, RESERVED_KEYS, Settings

FORMAT = 1
_SECTION_NAMES = {
    "findings": "Findings alone",
    "impression": "Impression alone",
    "both": "whole texts, with both Findings and Impression if they have them. Most published "
    "figures are for Findings alone (--section findings)",
}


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
    def outside_keys(self) -> list[str]:
        """Those of plug-ins and of extra columns."""
        own = RESERVED_KEYS - {EXTRA}
        return [key for key in self.estimates if key.partition(".")[0] not in own]

    def value(self, key: str) -> float | None:
        """The number at a key, also inside a table such as `ce.labels`."""
        return number_at(_nested(self.values), key)

    @cached_property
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
    settings: Settings
    labeler: Labeler
    texts: bool = True
    """Whether reports were scored against references."""
    name: str = ""
    """Of the file or run that was scored."""
    remarks: Sequence[str] = ()
    datasets: Mapping[str, "Results"] = field(default_factory=dict)
    """Each dataset's own results, where a run's studies come from several."""

    def __getitem__(self, key: str) -> Any:
        """What the JSON has at a dotted path, such as `card["bleu_4"]`. NaN means undefined."""
        if (value := self._find(key)) is None:
            raise KeyError(f"{key} is not among these scores.{self.suggestion(key)}")
        return value

    def __contains__(self, key: str) -> bool:
        return self._find(key) is not None

    def __iter__(self) -> Iterator[str]:
        """The keys of the scores, as in `{key: card[key] for key in card}`."""
        return (start + k for start, card in self.parts.items() for k in card.systems[0].estimates)

    def _find(self, key: str) -> Any:
        card, inner = self.locate(key)
        values = card.systems[0].values
        return values[inner] if inner in values else lookup(card.as_tree(), inner)

    def suggestion(self, key: str) -> str:
        return "".join(f" Did you mean {k}?" for k in get_close_matches(key, list(self), 1))

    def locate(self, key: str) -> tuple["Results", str]:
        """The results that a key such as `datasets.nih.pointing.inside` lies in, and the rest."""
        for start, card in self.parts.items():
            if start and key.startswith(start):
                return card, key.removeprefix(start)
        return self, key

    @property
    def parts(self) -> dict[str, "Results"]:
        """These results and each dataset's, by the start of their keys."""
        return {"": self} | {f"datasets.{key_part(n)}.": card for n, card in self.datasets.items()}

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
        notes = [*self.remarks]
        if not self.texts:
            return notes
        if empty := self.references.bodies.count(""):
            notes.append(f"Empty references: {empty}. They are scored as such.")
        for system in self.models:
            if empty := system.reports.bodies.count(""):
                notes.append(f"Empty reports in {system.name}: {empty}. They are scored as such.")
            notes += [
                f"Reports in {system.name} that have no {key}, and are left out of it: {missing}."
                for key in system.outside_keys
                if (missing := np.isnan(system.per_report[key]).sum())
            ]
        notes += self._unread_notes()
        if len(self.references) == 1 and "cider" in self.systems[0].values:
            notes.append("CIDEr is undefined for a single pair: it weighs words by the corpus.")
        return [*notes, f"Scored on {_SECTION_NAMES[self.settings.section]}."]

    def _unread_notes(self) -> Iterator[str]:
        """Wording that the labeler does not know lowers a system's CE-14, so it is counted."""
        if "ce" not in self.settings.metrics or self.references.labels is not None:
            return
        sides = [("references", self.references), *((s.name, s.reports) for s in self.models)]
        counts = [
            f"{name} {count}"
            for name, reports in sides
            if (count := sum(not each.understood for each in self.labeler.read(reports)))
        ]
        if counts:
            yield (
                "Reports with words that the labeler could not interpret, which never count as "
                f"No Finding: {', '.join(counts)}. `atag-kg extract --html` marks the words."
            )

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints. It holds no report text, and None means undefined."""
        return dict(defined(self.as_tree()))

    def as_tree(self) -> dict[str, Any]:
        entries = {system.name: self._entry(system) for system in self.systems}
        first = self.systems[0].name
        if self.compared:
            scores = {"baseline": first, "systems": entries}
        else:
            scores = entries.pop(first) | {"controls": entries}
        if self.datasets:
            scores["datasets"] = {key_part(n): card.as_tree() for n, card in self.datasets.items()}
        about = {"reports": len(self.references), "notes": self.notes, "signature": self.signature}
        return {"format": FORMAT, **scores, **about}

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


def lookup(tree: Any, key: str) -> Any:
    """What nested dicts have at a dotted path, or None."""
    for name in key.split("."):
        tree = tree.get(name) if isinstance(tree, dict) else None
    return tree


def number_at(tree: Any, key: str) -> float | None:
    return value if isinstance(value := lookup(tree, key), int | float) else None


def defined(value: Any) -> Any:
    """With None for NaN, which JSON lacks."""
    if isinstance(value, dict):
        return {key: defined(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [defined(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value
