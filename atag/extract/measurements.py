"""The size of a finding in millimeters, where the report gives one."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter

from msgspec.structs import replace

from atag.extract.finding import Finding
from atag.extract.parsed import Statement

_START = attrgetter("start")
_NEARBY = 60  # characters
_SPOKEN = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen twenty""".split()  # noqa: SIM905
_WORD = f"(?:{'|'.join(reversed(_SPOKEN))})"
_DIGITS = r"(?<![\d.])(?:\d{1,3}(?:\.\d+|,\d(?!\d))?|\.\d+)(?!\d)"
NUMBER = rf"(?=[\d.zotfsen])(?:{_DIGITS}|\b{_WORD}(?:\s+point\s+{_WORD})?\b)"
UNIT = r"(?:[cm]ms?|(?:cent|mill)imet(?:er|re)s?)(?![a-z])"

_MEASUREMENT = re.compile(
    rf"(?={NUMBER})(?:{NUMBER}\s*(?:{UNIT}\s*)?(?:\(\w+\)\s*)?(?:[x×*]|by)\s*){{0,3}}"
    rf"(?:{NUMBER}\s*(?:[-–]|to)\s*)?{NUMBER}(?:\s*\(\w+\))?[\s-]*{UNIT}"
)
_PART = re.compile(rf"({NUMBER})(?:\s*\(\w+\))?[\s-]*({UNIT})?")

# What may come just before a measurement.
_HEDGES = (
    r"(?:\s*(?:[~(:]|(?:measur\w+|approx\w*\.?|about|around|roughly|only|up to|at|size|of|an?)\b))*"
    r"\s*$"
)
_MOVED = re.compile(rf"\b(?:by|within|advanced?|withdrawn?|retract\w*|back){_HEDGES}")
_EARLIER = re.compile(
    r"\b(?:previously|formerly|initially|originally|once|prior|prev(?:ious|\.)?|earlier|from|versus"
    r"|vs\.?|cf\.?|against|having been"
    rf"|compared (?:to|with))(?:\s+(?:it|this|was|study|exam|film))*{_HEDGES}"
)
_PAST_TENSE = re.compile(rf"\b(?:was|were|measured|previously \w+){_HEDGES}")
_PRESENT = re.compile(
    r"\b(?:now|currently|today|presently|(?:(?:in|de)creased|reduced|shr[ua]nk|grown|grew|enlarged"
    rf"|regressed|progressed|down)(?: in size)? to)(?:\s+(?:it|is))*{_HEDGES}"
)
_RANGING = re.compile(r"\b(?:rang|vary|varie)")

# And just after.
_DISTANCE = re.compile(
    rf"\s*(?:above|below|from(?!\s+{NUMBER})|beyond|past|into|short of|away|off|deep to|larger"
    r"|smaller|bigger|more|less|increase|decrease|growth|(?:proxim|dist|later|medi)al to"
    r"|(?:sup|inf|ant|post)erior to|to the (?:left|right)|h2o|hg"
    r"|(?:of )?(?:\w+ )?(?:displacement|shift|overlap|shortening))\b"
)
_MONTH = r"(?:(?:jan|febr)uary|march|april|may|june|july|august|(?:septem|octo|novem|decem)ber)"
_BACK_THEN = re.compile(
    r"\s*(?:in (?:size|diameter)\s*)?(?:previously|before|yesterday|last\b"
    r"|(?:\w+\s+){0,3}(?:ago|earlier)|(?:on|in|at)\s+(?:the\s+)?(?:most\s+)?"
    rf"(?:admission|presentation|diagnosis|initial|old"
    rf"|prior|previous|last|earlier|recent|baseline|\d+[/-]|\d{{4}}|_|{_MONTH}"
    rf"|\w+\s+(?:of|from|dated)\s+(?:\d|_|last|a year|{_MONTH})))"
)

# What lies between a measurement and a finding.
_MODIFIES = re.compile(
    r"\s*(?:in (?:size|diameter)\s+|of\s+)?(?:(?!(?:in|at|on|with|and|or|is|are|which|near|over"
    r"|within|there|the|no|an?)\b)[\w/-]+,?\s+){0,7}"
)
_NEW_SUBJECT = re.compile(
    r"(?:[,;]|\band|\bbut)\s+(?:\w+\s+){0,3}(?:heart|aorta|mediastinum|trachea|colon|artery)\s+"
    r"(?:measur\w+|is)\b"
)
_GOES_ON = re.compile(
    r"\W*(?:it|this|these|they|(?:the )?(?:larg|bigg|dominant|lesion|measur|size|maxim)\w*)\b"
)


def number(written: str) -> float:
    """The value of a match of `NUMBER`."""
    if written[0].isalpha():
        written = ".".join(str(_SPOKEN.index(word)) for word in written.split()[::2])
    return float(written.replace(",", "."))


def millimeters(measurement: str) -> list[float]:
    """Each number of "2 x 1.5 cm", in the unit that follows it."""
    values, scale = [], 1
    for written, unit in reversed(_PART.findall(measurement)):
        scale = scale if not unit else 10 if unit[0] == "c" else 1
        values.append(round(number(written) * scale, 3))
    return values[::-1]


def _owners(text: str, start: int, end: int, findings: Sequence[Finding]) -> range:
    """The findings that a measurement is said of. There are several if they share their words."""
    place = bisect_left(findings, end, key=_START)
    ahead, behind = findings[place : place + 1], findings[max(place - 1, 0) : place]
    if ahead and (not behind or _MODIFIES.fullmatch(text, end, ahead[0].start)):
        owner = ahead[0]
    elif _NEW_SUBJECT.search(text, max(behind[0].end, start - 2 * _NEARBY), start):
        return range(0)
    else:
        owner = behind[0]
    return range(*(find(findings, owner.start, key=_START) for find in (bisect_left, bisect_right)))


def _sizes(text: str, start: int, end: int, findings: Sequence[Finding]) -> dict[int, float]:
    """The present size of findings, by their index, from a statement of a lower-case report.

    The findings are those of the statement, or those of the statement before if it has none.
    """
    if not findings or (findings[-1].end <= start and not _GOES_ON.match(text, start, end)):
        return {}
    ranked: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for match in _MEASUREMENT.finditer(text, start, end):
        before = " ".join(text[max(start, match.start() - _NEARBY) : match.start()].split()) + " "
        after = text[match.end() : min(end, match.end() + _NEARBY)]
        owners = _owners(text, *match.span(), findings)
        values = millimeters(match[0])
        # A pneumothorax is measured by how far the lung lies from the chest wall.
        gap = "from" in after[:6] and any(findings[i].abnormality == "pneumothorax" for i in owners)
        if _MOVED.search(before) or (_DISTANCE.match(after) and not gap):
            continue
        if "to" in match[0].split() and before.endswith("from "):  # a change, or else a range
            values = values if _RANGING.search(before) else values[-1:]
        elif _EARLIER.search(before) or _BACK_THEN.match(after):
            continue
        rank = 2 if _PRESENT.search(before) else 0 if _PAST_TENSE.search(before) else 1
        if owners:  # "8 mm right and 5 mm left nodules": each takes one
            owner = next((i for i in owners if i not in ranked), owners[-1])
            ranked[owner].append((rank, max(values)))
    return {index: max(found)[1] for index, found in ranked.items()}


def add_sizes(text: str, statements: list[Statement], is_device: Callable[[Finding], bool]) -> None:
    """Give the findings of a lower-case report their sizes. A device's numbers are distances."""
    last: list[Finding] = []
    for statement in statements:
        findings = statement.findings or last
        if "measure" in statement.topics:
            for index, size in _sizes(text, statement.start, statement.end, findings).items():
                if findings[index].status != "absent" and not is_device(findings[index]):
                    findings[index] = replace(findings[index], size_mm=size)
        last = statement.findings
