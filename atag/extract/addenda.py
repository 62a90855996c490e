"""Addenda that withdraw a finding of the report that they amend."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from atag.extract.chexpert import is_incidental
from atag.extract.finding import Finding
from atag.extract.parsed import Statement
from atag.kg.ontology.lexicon import Lexicon

_MISTAKE = re.compile(
    r"\b(?:error|erroneous|mistake|wrongly|incorrect|inadvertent|typo|not (?:real|genuine|a true)"
    r"|over.?(?:call|read|interpret)|mis(?:read|interpret)|false.positive|spurious"
    r"|withdrawn|retracted|rescinded|revoked|cancell?ed|disregard|disagree|(?:not|n.t) agree"
    r"|(?:should|to) be (?:deleted|removed|struck|ignored|omitted)"
    r"|no longer (?:thought|believed|felt|suspected|considered)|not (?:borne out|substantiated)"
    r"|(?:does|did) not apply"
    r"|(?:is|was|are|were|be|represent\w*|reflect\w*|due to|caused by|corresponds? to"
    r"|consistent with|in keeping with|likely|probably)\s+"
    r"(?:(?!separate|seen|with\b|near|from|not\b)[\w'-]+\s+){0,4}?"
    r"(?:art[ei]fact|skin.?(?:fold|lesion|tag)|nipple|summation|composite|button"
    r"|superimposition|superimposed (?:vessel|rib|shadow|structure)"
    r"|clothing|external|outside the patient|hair|braid|mach (?:band|effect|line)|companion shadow"
    r"|(?:edge|border|margin) of the scapula|scapular (?:edge|border|margin)|end.on|overlap"
    r"|fat pad|breast (?:shadow|tissue)))"
)
_NO_MISTAKE = re.compile(
    r"\b(?:(?<!be )omit|left out|missed|overlooked|sided?\b|laterality|should (?:read|state|say)"
    r"|not (?:mentioned|reported|described)|delay|persists"
    r"|(?:as|called) (?:normal|negative|absent|left|right|small|large|mild|moderate|severe|new|old)"
    r"|(?:not|no|than|versus|vs|or|may|might|could|possibl\w+|exclude)\W+(?:\w+\W+){0,4}"
    r"(?:art[ei]f|skin|nipple|summ|error|mistake))"
)
_DISOWNS = re.compile(  # what follows, to the end of its clause
    r"(?:(?:dis|not |n.t )agree with|\b(?:ignore|disregard|delete|strike|retract|rescind)\b"
    r"|\bwithdraw (?:my|our|the (?:comment|report|diagnosis|finding))"
    r"|(?:incorrectly|wrongly|mistakenly|erroneously) (?:describ|report|stat|mention|call)ed)"
    r"(?:(?!\b(?:there|is|see|shows?|and|but)\b)[^,;:])*"
)
_REWORDS = re.compile(r"\bshould (?:have )?(?:read|state|say|said|be read)|[\"”'] as [\"“']")
_LOST_DENIAL = re.compile(r"[\"“']not?[\"”'] (?:was|is|has been) (?:\w+ )?(?:omit|miss|left|drop)")
_IS_NORMAL = re.compile(
    r"\s+(?:(?:is|was|are|represents?|reflects?|corresponds?|due|to|in fact|actually|just|only|an?"
    r"|the)\s+)+normal"
)
_REFERS_BACK = re.compile(
    r"\b(?:this|that|it|findings?|above(?: report)?|reading|diagnosis|appearance)\b"
    r"(?=\W*$|\s+(?:is|was|are|were|has|should|stands|represent|reflect|correspond|\w+ly\b|above))"
)
_ALL_NORMAL = re.compile(
    r"(?:(?P<lungs>lungs|lung fields)|chest|study|exam\w*|radiograph|film|x.?ray)"
    r"(?:\s+(?:is|are|appears?|considered|in fact|actually|entirely))+"
    r"\s+(?:clear|normal|within normal limits)\W*$"
    r"|(?<![a-z] )normal (?:chest|study|exam\w*)(?: radiograph| x.?ray)?\W*$"
)
_IN_PART = re.compile(r"otherwise|remain|rest of|apart|except|elsewhere|repeat|follow.?up|now\b")
_IDLE = frozenset({"residual", "focal", "acute"})  # a denial says these by habit
_OLD = frozenset({"old", "chronic", "healed", "healing"})


def _mistaken(
    text: str, statement: Statement, own: list[Finding], report: list[Finding]
) -> list[Finding]:
    """The findings that a statement of a lower-case addendum calls a mistake.

    `own` are the abnormalities that it asserts, and `report` those of the report. "This is a skin
    fold" is understood only where the report has one abnormality.
    """
    start, end = statement.start, statement.end
    if _LOST_DENIAL.search(text, start, end):
        return own
    if (cue := _REWORDS.search(text, start, end)) and own:  # "A" should read "no A", or "B"
        reworded = statement.findings[-1].start >= cue.end()
        return [finding for finding in own if finding.end <= cue.start() and reworded]
    if _NO_MISTAKE.search(text, start, end):
        return []
    if (cue := _DISOWNS.search(text, start, end)) and (
        disowned := [finding for finding in own if cue.start() < finding.start < cue.end()]
    ):
        return disowned
    if not (cue := _MISTAKE.search(text, start, end)):
        return [finding for finding in own if _IS_NORMAL.match(text, finding.end, end)]
    if own:
        return [finding for finding in own if finding.end <= cue.start()][-1:]
    only_one = len({finding.concept for finding in report}) == 1
    return report if only_one and _REFERS_BACK.search(text, start, end) else []


def _overruled(
    text: str, statement: Statement, report: list[Finding], lexicon: Lexicon
) -> list[Finding]:
    """The findings that "the lungs are clear" or "the study is normal" leaves no room for."""
    normal = _ALL_NORMAL.search(text, statement.start, statement.end)
    if not normal or _IN_PART.search(text, statement.start, statement.end):
        return []
    return [f for f in report if not normal["lungs"] or lexicon.site(f.concept) == "lung"]


def _withdraws(denial: Finding, finding: Finding) -> bool:
    """A denial of a left effusion leaves a right one, and that of a large one a small one."""
    if denial.status != "absent" or denial.concept != finding.concept:
        return False
    types = {attribute.type for attribute in finding.attributes}
    idle = _IDLE if _OLD.isdisjoint(a.name for a in finding.attributes) else ()
    return all(
        attribute in finding.attributes
        or attribute.name in idle
        or (attribute.type in ("side", "place") and "side" not in types)
        for attribute in denial.attributes
        if attribute.type != "place" or "place" in types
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
    if not abnormal(added - mistakes):
        mistakes.update(f for s in addenda for f in _overruled(text, s, original, lexicon))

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
