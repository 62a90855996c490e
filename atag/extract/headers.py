"""The headers of a report."""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct
from rapidfuzz.distance import OSA

from atag.extract.rulebook import rules
from atag.kg.ontology.words import WORD, expand

_RULES = rules("sections")
_KINDS = {name: kind for kind, names in _RULES["headers"].items() for name in expand(names)}
_USUAL = {
    indent + spelt: (len(indent), kind)
    for name, kind in _KINDS.items()
    if kind != "none"
    for spelt in (name.upper(), name.capitalize())
    for indent in ("", " ")
}
_WEAK = frozenset(expand(_RULES["weak"]))
_VIEWS = frozenset(expand(_RULES["views"]))
_VIEW_LABELS = _VIEWS | {*expand(_RULES["view_fillers"]), ",", "(", ")"}
_TITLES = _VIEW_LABELS | {*expand(_RULES["titles"])}
_DEVICES = frozenset(expand(_RULES["devices"]))
_DEVICE_LABELS = _DEVICES | {*expand(_RULES["device_fillers"]), ",", "/", "&"}
_OFTEN_MISSPELT = tuple(expand(_RULES["often_misspelt"]))
_INNER = ("part", "devices", "view")
_STATING = ("findings", "impression", "addendum", "remark")
_LETTERS = re.compile("[a-z]+")
_LONGEST = 60  # characters
_BEFORE_LABEL = re.compile(r"(?s).*(?:[.:;?!]|\n\s*\n)")
_WRAPPED_VIEW = re.compile(r"\b(?:lateral|frontal|pa|ap)\r?\n ?view$", re.IGNORECASE)
_SIGNED = r"(?:[ ]*+(?:[(\[#\d]|by\b|dated\b|on\b)[^\n]{0,60}?(?::(?!\d)|$))?"  # "by Dr Shaw:"
_BANNER = re.compile(
    r"(?:(?P<banner>final|original)|(?P<preliminary>preliminary)) report"
    r"(?! (?:is|was|will|to|by|[a-z]+ed)\b)[ *=–—-]*+:?"
    r"|(?:(?:(?:addendum|amendment|correction) to (?:the )?(?:\w+ )?report|(?:final )?addendum"
    r"|(?:amended|revised|corrected|supplementary) report|report amended)"
    rf"\b(?! (?:is|was|will|to|[a-z]+ed)\b){_SIGNED}|correction(?= [-–—]))"
    r"[ *=–—-]*+:?",
    re.MULTILINE,
)
_BANNER_LEAD = re.compile(
    "(?:final|original|preliminary|amended|revised|corrected|supplementary) $"
)
_DEVICES_ALONE = re.compile(r"^[ #*]*+([A-Z][A-Za-z ,/&]{4,40}?)[ *]*+\r?$", re.MULTILINE)

_BARE_NAMES = (
    r"findings|impression|conclusion|(?:clinical\s+)?(?:history|indications?)|comparison|technique"
)
_NOT_IN_A_SENTENCE = r"(?!\s*(?:of|is|are|was|were|with|to|made|suggest\w*|\w+\s+(?:for|with))\b)"
_ON_ITS_OWN_LINE = re.compile(
    rf"^[ #*]*+({_BARE_NAMES})[ *]*+(?:[-–—]\s|\r?$){_NOT_IN_A_SENTENCE}", re.I | re.M
)
_SPOKEN = re.compile(
    rf"\b(?<!acute\s)({_BARE_NAMES}|reason\s+for\s+\w+)\b(?:\s+colon\b)?(?!\s+(?:are|of|is)\b)",
    re.I,
)


class Header(Struct, order=True, gc=False):
    start: int
    end: int
    kind: str
    """A key of `[headers]` in `rules/sections.toml`, or `view`, `devices` or `banner`."""


def is_title(line: str) -> bool:
    """Whether a line names a chest exam and says nothing else, as "AP CHEST, 4:35 A.M." does."""
    words = set(_LETTERS.findall(line.lower()))
    return words <= _TITLES and not words.isdisjoint(_VIEWS)


def _kind(name: str) -> str | None:
    if name not in _KINDS and len(name) > 6 and " " not in name:
        name = next((n for n in _OFTEN_MISSPELT if OSA.distance(n, name, score_cutoff=1) < 2), name)
    return _KINDS.get(name)


@lru_cache(maxsize=4096)
def _classify(label: str) -> tuple[int, str] | None:
    """Where the header begins in the words before a colon, and its kind."""
    matches = list(WORD.finditer(label))[-9:]
    words = [match[0].lower() for match in matches]
    for index, match in enumerate(matches):
        name = " ".join(words[index:])
        line_so_far = label[: match.start()].rpartition("\n")[2]
        begins = not any(map(str.isalnum, line_so_far))
        if (kind := _kind(name)) and (begins or (name not in _WEAK and kind not in _INNER)):
            return None if kind == "none" else (match.start(), kind)
        if (
            begins
            and _DEVICE_LABELS.issuperset(words[index:])
            and _DEVICES.intersection(words[index:])
        ):
            return match.start(), "devices"
        if begins and _VIEW_LABELS.issuperset(words[index:]) and is_title(name):
            return match.start(), "view"
    return None


def _with_colons(text: str) -> Iterator[Header]:
    """A label inside the findings is no header: it belongs to its statement."""
    colon, last = -1, ""
    while (colon := text.find(":", floor := colon + 1)) >= 0:
        # Most headers are all that their line has so far.
        start = max(text.rfind("\n", floor, colon) + 1, floor, colon - _LONGEST)
        if not (found := _USUAL.get(text[start:colon])):
            if text[colon - 1 : colon].isdigit():
                continue
            start = max(floor, colon - _LONGEST)
            if sentence := _BEFORE_LABEL.match(text, start, colon):
                start = sentence.end()
            found = _classify(text[start:colon])
        if found and not (
            text[colon - 1] in "wW" and _WRAPPED_VIEW.search(text, max(colon - 20, 0), colon)
        ):
            offset, kind = found
            inside = last in _STATING or last in _INNER or (not last and kind == "part")
            if kind not in _INNER or not inside:
                end = start + offset if kind in ("part", "devices") else colon + 1
                yield Header(start + offset, end, kind)
                last = kind


def _banners(text: str, lowered: str) -> Iterator[Header]:
    """FINAL REPORT, ADDENDUM and the like, where they begin a line or a sentence."""
    for word in ("report", "addendum", "amendment", "correction"):
        found = -1
        while (found := lowered.find(word, found + 1)) >= 0:  # far faster than the pattern's search
            lead = _BANNER_LEAD.search(lowered, max(found - 14, 0), found)
            at = lead.start() if lead else found
            window = text[max(0, at - _LONGEST) : at]
            before = window.rstrip(" \t_*#=-")
            begins = before.endswith(("\n", "\r", ".")) and text[at].isupper()
            if (begins or not before.strip() or text.startswith("FINAL", at)) and (
                match := _BANNER.match(lowered, at)
            ):
                start = at - len(window) + len(before)
                yield Header(start, match.end(), match.lastgroup or "addendum")


def _with_banners(headers: list[Header], banners: list[Header]) -> list[Header]:
    """What stands above the final report may have sections of its own."""
    if len(banners) == 1 and banners[0].kind == "banner" and not banners[0].start:  # as in MIMIC
        return banners + [header for header in headers if header.start >= banners[0].end]
    early = "closing" if any(each.kind == "banner" for each in banners) else "banner"
    banners = [
        Header(each.start, each.end, early) if each.kind == "preliminary" else each
        for each in banners
    ]
    merged: list[Header] = []
    for header in sorted(banners + headers, key=lambda each: (each.start, -each.end)):
        if not merged or header.start >= merged[-1].end:
            merged.append(header)
    kinds = [header.kind for header in merged]
    if kinds[:1] in (["addendum"], ["closing"]) and "banner" in kinds:
        for index in range(kinds.index("banner")):
            if kinds[index] in _STATING:
                merged[index].kind = kinds[0]
    return merged


def _bare(pattern: re.Pattern[str], text: str) -> list[Header]:
    return [
        Header(*match.span(), _KINDS.get(" ".join(match[1].lower().split()), "history"))
        for match in pattern.finditer(text)
    ]


def _in_order(kinds: list[str], *expected: str) -> bool:
    """Whether the words that may be headers include two of the expected, in a report's order."""
    firsts = [kinds.index(kind) for kind in expected if kind in kinds]
    return len(firsts) > 1 and firsts == sorted(firsts)


def _devices_without_colon(text: str, end: int) -> Iterator[Header]:
    for line in _DEVICES_ALONE.finditer(text, 0, end):
        if _classify(line[1]) == (0, "devices"):
            yield Header(*line.span(), "devices")


def find_headers(text: str) -> list[Header]:
    """Headers with a colon; where Findings or Impression has none, those without one too."""
    headers = list(_with_colons(text))
    lowered = text.replace("İ", "I").lower()  # the one letter that would become two
    if banners := list(_banners(text, lowered)):
        headers = _with_banners(headers, banners)
    kinds = [header.kind for header in headers]
    lacking = [kind for kind in ("findings", "impression") if kind not in kinds]
    if lacking and any(kind in lowered for kind in lacking):
        bare = _bare(_ON_ITS_OWN_LINE, text)
        if len(lacking) == 1:
            bare = [header for header in bare if header.kind in lacking]
        elif not bare:
            spoken = _bare(_SPOKEN, text)
            if _in_order([header.kind for header in spoken], "history", "findings", "impression"):
                bare = [header for header in spoken if not text.startswith(":", header.end)]
        headers = sorted(headers + bare)
        kinds = [header.kind for header in headers]
    above = headers[kinds.index("findings")].start if "findings" in kinds else 0
    if "lines" in (top := lowered[:above]) or "tubes" in top or "devices" in top:
        headers = sorted([*headers, *_devices_without_colon(text, above)])
    return headers
