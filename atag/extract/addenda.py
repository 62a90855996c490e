"""Addenda that withdraw a finding of the report that they amend."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from atag.extract.chexpert import is_incidental
from atag.extract.finding import Finding
from atag.extract.parsed import Statement
from atag.kg.ontology.lexicon import Lexicon

_MISTAKE = re.compile(
    r"\b(?:in error|erroneous|not (?:real|genuine|a true)|over.?(?:call|read)|art[ei]fact"
    r"|skin.?fold|nipple|summation|composite shadow|superimposition|withdrawn|retracted"
    r"|disregard|spurious|should be (?:deleted|removed|struck|ignored)"
    r"|no longer (?:thought|believed|felt|suspected)|button|clothing|external to)"
)
_NO_MISTAKE = re.compile(
    r"\b(?:omit|missed|overlooked|sided?\b|laterality|should read"
    r"|not (?:mentioned|reported|described)"
    r"|(?:not|no|than|versus|vs|or|may|might|could|possibl\w+|exclude)\W+(?:\w+\W+){0,4}"
    r"(?:art[ei]f|skin|nipple|summ))"
)
_IS_NORMAL = re.compile(r"\s+(?:is|was|represents)\s+(?:in fact\s+|actually\s+|an?\s+)*normal")
_REFERS_BACK = re.compile(r"\b(?:this|that|it|findings?|above|reading|diagnosis|appearance)\b")


def _mistaken(
    text: str, statement: Statement, own: list[Finding], report: list[Finding]
) -> list[Finding]:
    """The findings that a statement of a lower-case addendum calls a mistake.

    `own` are the abnormalities that it asserts, and `report` those of the report. "This is a skin
    fold" is understood only where the report has one abnormality.
    """
    start, end = statement.start, statement.end
    if _NO_MISTAKE.search(text, start, end):
        return []
    if not (cue := _MISTAKE.search(text, start, end)):
        return [finding for finding in own if _IS_NORMAL.match(text, finding.end, end)]
    if own:
        return [finding for finding in own if finding.end <= cue.start()][-1:]
    only_one = len({finding.concept for finding in report}) == 1
    return report if only_one and _REFERS_BACK.search(text, start, end) else []


def _withdraws(denial: Finding, finding: Finding) -> bool:
    """A denial of a left effusion leaves a right one, and that of a large one a small one."""
    if denial.status != "absent" or denial.concept != finding.concept:
        return False
    sides = {attribute.name for attribute in finding.attributes if attribute.type == "side"}
    return all(
        attribute in finding.attributes or (attribute.type in ("side", "place") and not sides)
        for attribute in denial.attributes
        if attribute.type != "place" or any(a.type == "place" for a in finding.attributes)
    )


def amended(
    text: str, statements: list[Statement], findings: list[Finding], lexicon: Lexicon
) -> list[Finding]:
    """The findings, with those that an addendum denies or calls a mistake now absent."""

    def abnormal(among: Iterable[Finding]) -> list[Finding]:
        return [f for f in among if f.status != "absent" and not is_incidental(f.concept, lexicon)]

    addenda = [statement for statement in statements if statement.section == "addendum"]
    added = {finding for statement in addenda for finding in statement.findings}
    original = abnormal(set(findings) - added)
    mistakes = {f for s in addenda for f in _mistaken(text, s, abnormal(s.findings), original)}

    denials = {(f.concept, f.attributes): f for f in added if f.status == "absent"}
    for mistake in mistakes:
        sides = tuple(attribute for attribute in mistake.attributes if attribute.type == "side")
        denials[mistake.concept, sides] = replace(mistake, status="absent", attributes=sides)
    kept = added - mistakes
    return [
        replace(finding, status="absent", size_mm=None, tip=None, malpositioned=None)
        if finding not in kept and any(_withdraws(denial, finding) for denial in denials.values())
        else finding
        for finding in findings
    ]
