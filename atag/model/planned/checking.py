"""Whether a text says what its plan says, no more and no less."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from atag.certainty import GRADES, Grade
from atag.extract.comparison import compares
from atag.extract.extractor import Extractor
from atag.extract.finding import Finding
from atag.model.planned.phrasebook import IMPLIED_ATTRIBUTES, NOTHING_TO_SAY
from atag.model.planned.relations import Relations, covered_by
from atag.model.planned.report_plan import ReportPlan
from atag.model.planned.sentence_plan import WHOLE_CHEST, sites_named

ProblemKind = Literal[
    "invented", "overstated", "added detail", "unsafe denial", "omitted", "comparison", "unread"
]

_SENTENCE = re.compile(r"\S(?:[^.!?\n]|\.(?=\d)|\n(?= *[a-z]))*[.!?]?")
_SCOPE_HEADING = re.compile(r"\bnot (?:assessed|excluded) *:", re.IGNORECASE)
_LEFT_OPEN = re.compile(
    r"\w*(?:not|n't) (?:\w+ ){0,2}(?:assess|evaluat|exclud|rule)\w*(?: out)?", re.IGNORECASE
)
_HEDGE = re.compile(
    r"\b(?:(?P<probable>probabl[ye]|likely|presum\w+|favou?r\w*|consistent with|compatible with)"
    r"|possibl[ye]|may|might|could)\b",
    re.IGNORECASE,
)
_REASSURANCE = re.compile(
    r"\b(?:normal(?:ly)?|clear|unremarkable|intact|wnl|nad|sharp|well[ -](?:aerated|expanded)"
    r"|negative(?! for)|(?:no|without|free of|negative for|nil|nothing)\b[^,;]{0,50}?"
    r"\b(?:acute(?! fracture)|abnormal\w*|(?<!airspace )(?<!air space )disease|process|findings?"
    r"|pathology))\b",
    re.IGNORECASE,
)


class Problem(Struct, frozen=True):
    kind: ProblemKind
    abnormality: str | None = None
    start: int | None = None
    """With `end`, the sentence's place in the text. None for what is omitted."""
    end: int | None = None


class Claims(NamedTuple):
    """What one sentence says."""

    asserted: list[tuple[Finding, Grade]]
    denied: set[str]
    """Also all that its "clear" or "normal" covers."""
    cleared: tuple[str, ...]
    """The sites that it calls normal."""
    left_open: set[str]


class PlanChecker:
    def __init__(self, relations: Relations, extractor: Extractor) -> None:
        self._relations, self._extractor = relations, extractor

    def check(self, text: str, plan: ReportPlan) -> list[Problem]:
        """Every way in which `text` departs from `plan`. It may hedge more than the plan does."""
        read = self._extractor.read(text)
        problems, named = [], set[str]()
        for sentence in _SENTENCE.finditer(text):
            start, end = sentence.span()
            own = [found for found in read.findings if start <= found.start < end]
            claims = self.claims(sentence[0], plan, own, start)
            problems += [Problem(*fault, start, end) for fault in self.faults(claims, plan)]
            named |= claims.left_open | {found.abnormality for found, _ in claims.asserted}
            if compares(sentence[0]):
                problems.append(Problem("comparison", None, start, end))
            if sentence[0] != NOTHING_TO_SAY and any(
                start <= span.start < end for span in read.unread
            ):
                problems.append(Problem("unread", None, start, end))
        return problems + [Problem("omitted", n) for n in plan.certainties if n not in named]

    def claims(
        self, sentence: str, plan: ReportPlan, findings: list[Finding], origin: int = 0
    ) -> Claims:
        """`findings` are the sentence's, and their positions count from `origin`."""
        left_open = set[str]()
        if heading := _SCOPE_HEADING.search(sentence):
            listed = self._extractor.findings(sentence[heading.end() :])
            left_open, sentence = {f.abnormality for f in listed}, sentence[: heading.start()]
        elif _LEFT_OPEN.search(sentence):
            left_open = {
                f.abnormality for f in self._extractor.findings(_LEFT_OPEN.sub("", sentence))
            }
            left_open &= {*plan.not_assessed, *plan.not_excluded}
        findings = [found for found in findings if found.abnormality not in left_open]
        asserted = [found for found in findings if found.status != "absent"]
        denied = {found.abnormality for found in findings if found.status == "absent"}
        cleared: tuple[str, ...] = ()
        if _REASSURANCE.search(sentence):
            rest = sentence
            for found in asserted:
                rest = rest.replace(sentence[found.start - origin : found.end - origin], "")
            cleared = sites_named(rest) or sites_named(sentence)
            speaks_of_all = not denied or "cardiopulmonary" in sentence.lower()
            cleared = cleared or (WHOLE_CHEST,) * speaks_of_all
        graded = [(found, _grade(found, sentence, origin)) for found in asserted]
        return Claims(graded, covered_by([*denied, *cleared]), cleared, left_open)

    def faults(self, claims: Claims, plan: ReportPlan) -> Iterator[tuple[ProblemKind, str]]:
        relations = self._relations
        for found, grade in claims.asserted:
            name = found.abnormality
            planned = [one for one in plan.findings if name in relations.kinds(one.name)]
            if not planned:
                yield "invented", name
                continue
            if GRADES.index(grade) < min(GRADES.index(one.certainty) for one in planned):
                yield "overstated", name
            related = [*planned, *(f for f in plan.findings if f.name == planned[0].explains)]
            allowed = IMPLIED_ATTRIBUTES.union(*(one.attributes for one in related))
            if found.size_mm or not allowed >= {attribute.name for attribute in found.attributes}:
                yield "added detail", name
        at_cleared_sites = {
            finding.name
            for finding in plan.findings
            if relations.site(finding.name) in claims.cleared
            or (WHOLE_CHEST in claims.cleared and relations.is_disease(finding.name))
        }
        for name in sorted((claims.denied - set(plan.ruled_out)) | at_cleared_sites):
            yield "unsafe denial", name


def _grade(finding: Finding, sentence: str, origin: int) -> Grade:
    """By the last hedge before the finding's end, or else the first after it."""
    hedges = list(_HEDGE.finditer(sentence))
    if finding.status == "present":
        return "stated"
    before = [hedge for hedge in hedges if hedge.start() < finding.end - origin]
    return "probable" if hedges and (before[-1:] or hedges)[0]["probable"] else "possible"
