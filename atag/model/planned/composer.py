"""The calibrated wording: a report that says its plan, each finding as surely as it is known."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from msgspec import structs

from atag.certainty import GRADES, Certainty
from atag.extract.comparison import compares
from atag.extract.extractor import Extractor
from atag.model.planned.checking import PlanChecker
from atag.model.planned.phrasebook import (
    LATERAL_ONLY,
    NOTHING_TO_SAY,
    PHRASES,
    Findings,
    Phrasebook,
    listing,
)
from atag.model.planned.relations import SERIOUS, Relations
from atag.model.planned.report_plan import PlannedFinding, ReportPlan
from atag.types import Section

MAX_SUMMED_UP = 4
"""An Impression ends after this many findings, unless more than that are serious."""
MAX_INCIDENTAL = 2
"""It gives this many likely incidental findings, if there is no other finding."""

_VERB = re.compile(r"\b(?:is|are|has|appears?)\b")


class Statement(NamedTuple):
    section: Section
    text: str
    certainties: dict[str, Certainty]
    """What it says of each abnormality, the surest first."""


class Composer:
    def __init__(self, relations: Relations, extractor: Extractor) -> None:
        self._relations, self._read = relations, lru_cache(1 << 14)(extractor.read)
        self._phrasebook = Phrasebook(relations, extractor)
        self._checker = PlanChecker(relations, extractor)

    def compose(
        self, plan: ReportPlan, offered: Iterable[tuple[Section, str]] = ()
    ) -> list[Statement]:
        """Keeps those of a decoder's sentences that the plan bears out, and writes the rest."""
        kept = list(self._borne_out(plan, offered))
        body = [statement for statement in kept if statement.section == "findings"]
        said = {name for statement in body for name in statement.certainties}
        body += self._descriptions([f for f in plan.findings if f.name not in said])
        denied = [name for name in SERIOUS if name in plan.ruled_out]
        body += self._denials([name for name in denied if name not in said])
        body.sort(key=lambda statement: self._place(next(iter(statement.certainties))))
        if plan.lateral_only:
            body.insert(0, Statement("findings", LATERAL_ONLY, {}))

        processes = [_without_its_sign(process) for process in _processes(plan.findings)]
        if weighty := [process for process in processes if self._matters(process)]:
            impression = list(self._summaries(weighty))
        else:
            impression = [statement for statement in kept if statement.section == "impression"][:1]
            if denied and not impression:
                text = f"Negative for {listing(denied, 'or')}."
                impression = [Statement("impression", text, dict.fromkeys(denied, "denied"))]
            likely = [process[0] for process in processes if process[0].certainty != "possible"]
            briefly = [[self._with_side_only(finding)] for finding in likely]
            impression += self._summaries(briefly[:MAX_INCIDENTAL])
        impression += _scope("not excluded", plan.not_excluded)
        impression += _scope("not assessed", plan.not_assessed)
        return (body or [Statement("findings", NOTHING_TO_SAY, {})]) + impression

    def _borne_out(
        self, plan: ReportPlan, offered: Iterable[tuple[Section, str]]
    ) -> Iterator[Statement]:
        """Sentences that only deny, or in the Findings only state, and say nothing twice."""
        related = {name for f in plan.findings if f.explains for name in (f.name, f.explains)}
        flat = {
            (f.name, frozenset(f.attributes))
            for f in plan.findings
            if f.certainty == "stated" and f.name not in related
        }
        seen = set[tuple[str, str]]()
        for section, text in offered:
            read = self._read(text)
            claims = self._checker.claims(text, plan, read.findings)
            if read.unread or compares(text) or any(self._checker.faults(claims, plan)):
                continue
            stated = {
                (found.abnormality, frozenset(b.name for b in found.attributes))
                for found, grade in claims.asserted
                if grade == "stated"
            }
            is_whole = len(stated) == len(claims.asserted) and stated <= flat and _VERB.search(text)
            if claims.asserted and not (is_whole and section == "findings"):
                continue
            certainties: dict[str, Certainty] = {name: "stated" for name, _ in sorted(stated)}
            certainties |= dict.fromkeys(sorted(claims.denied), "denied")
            marks = {("", text.lower()), *((section, name) for name in certainties)}
            if certainties and seen.isdisjoint(marks) and (section == "findings" or claims.cleared):
                seen |= marks
                yield Statement(section, text, certainties)

    def _descriptions(self, findings: Findings) -> Iterator[Statement]:
        """A sentence for each sign with its causes. Others of one site and grade share one."""
        groups: dict[object, list[PlannedFinding]] = {}
        for sign, *causes in _processes(findings):
            stands_alone = causes or sign.name in PHRASES["predicates"]
            key = sign.name if stands_alone else (self._place(sign.name), sign.certainty)
            groups.setdefault(key, []).extend((sign, *causes))
        ordered = sorted(
            groups.values(), key=lambda g: (self._place(g[0].name), GRADES.index(g[0].certainty))
        )
        form = 0
        for group in ordered:
            yield from _worded("findings", group, partial(self._phrasebook.describe, form=form))
            form = 0 if group[0].name in PHRASES["predicates"] else form + 1

    def _summaries(self, processes: Sequence[Findings]) -> Iterator[Statement]:
        """The serious first, and among those the surer, and then the more urgent."""

        def rank(process: Findings) -> tuple[bool, int, int]:
            urgencies = [SERIOUS.index(f.name) for f in process if f.name in SERIOUS]
            return not urgencies, GRADES.index(process[0].certainty), min(urgencies, default=0)

        serious = sum(not rank(process)[0] for process in processes)
        for process in sorted(processes, key=rank)[: max(serious, MAX_SUMMED_UP)]:
            yield from _worded("impression", process, self._phrasebook.sum_up)

    def _with_side_only(self, finding: PlannedFinding) -> PlannedFinding:
        sides = (b for b in finding.attributes if self._relations.attribute_type(b) == "side")
        return structs.replace(finding, attributes=tuple(sides))

    def _matters(self, process: Findings) -> bool:
        names = (finding.name for finding in process)
        return any(self._relations.is_disease(name) or name in PHRASES["notable"] for name in names)

    def _denials(self, names: Sequence[str]) -> Iterator[Statement]:
        if "cardiomegaly" in names:
            yield Statement("findings", "The heart is not enlarged.", {"cardiomegaly": "denied"})
        if others := [name for name in names if name != "cardiomegaly"]:
            text = f"There is no {listing(others, 'or')}."
            yield Statement("findings", text, dict.fromkeys(others, "denied"))

    def _place(self, name: str) -> int:
        sites, site = PHRASES["sites"], self._relations.site(name)
        return int(sites.index(site)) if site in sites else len(sites)


def _processes(findings: Findings) -> list[list[PlannedFinding]]:
    """Each finding that explains no other, followed by its causes."""
    return [
        [sign, *(cause for cause in findings if cause.explains == sign.name)]
        for sign in findings
        if not sign.explains
    ]


def _without_its_sign(process: list[PlannedFinding]) -> list[PlannedFinding]:
    """An Impression gives just the causes, if they are as sure as their sign."""
    if len(process) == 1 or len({finding.certainty for finding in process}) > 1:
        return process
    return process[1:]


def _worded(
    section: Section, findings: Findings, word: Callable[[Findings], str | None]
) -> Iterator[Statement]:
    """In one sentence, or if that would be misread, in one for each."""
    if text := word(findings):
        yield Statement(section, text, {finding.name: finding.certainty for finding in findings})
    else:
        for finding in findings:
            yield from _worded(section, [finding], word)


def _scope(certainty: Certainty, names: Sequence[str]) -> list[Statement]:
    text = f"{certainty.capitalize()}: {', '.join(names)}."
    return [Statement("impression", text, dict.fromkeys(names, certainty))] if names else []
