"""The headers of a report."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from atag.extract.rulebook import rules
from atag.kg.ontology.words import WORD, expand

_RULES = rules("sections")
_KINDS = {name: kind for kind, names in _RULES["headers"].items() for name in expand(names)}
_WEAK = frozenset(expand(_RULES["weak"]))
_VIEWS = frozenset(expand(_RULES["views"])) | {",", "(", ")"}
_LONGEST = 60  # characters
_COLON = re.compile(r":(?<!\d:)")
_BEFORE_LABEL = re.compile(r"(?s).*(?:[.:;?!]|\n\s*\n)")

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


class Header(NamedTuple):
    start: int
    end: int
    kind: str
    """A key of `[headers]` in `rules/sections.toml`."""


@lru_cache(maxsize=4096)
def _classify(label: str) -> tuple[int, str] | None:
    """Where the header begins in the words before a colon, and its kind."""
    words = list(WORD.finditer(label))[-9:]
    for index, word in enumerate(words):
        name = " ".join(later[0].lower() for later in words[index:])
        line_so_far = label[: word.start()].rpartition("\n")[2]
        begins = not any(map(str.isalnum, line_so_far))
        if name in _KINDS and (begins or (name not in _WEAK and _KINDS[name] != "part")):
            return None if _KINDS[name] == "none" else (word.start(), _KINDS[name])
        if begins and _VIEWS.issuperset(name.split()):
            return word.start(), "part"
    return None


def _with_colons(text: str) -> Iterator[Header]:
    floor, reading = 0, True
    for colon in (match.start() for match in _COLON.finditer(text)):
        start = max(floor, colon - _LONGEST)
        if sentence := _BEFORE_LABEL.match(text, start, colon):
            start = sentence.end()
        if found := _classify(text[start:colon]):
            offset, kind = found
            if kind != "part":
                yield Header(start + offset, colon + 1, kind)
            elif not reading:
                yield Header(start + offset, start + offset, kind)
            reading = kind in ("findings", "impression", "addendum", "part")
        floor = colon + 1


def _bare(pattern: re.Pattern[str], text: str) -> list[Header]:
    return [
        Header(*match.span(), _KINDS.get(" ".join(match[1].lower().split()), "history"))
        for match in pattern.finditer(text)
    ]


def _in_order(kinds: list[str], *expected: str) -> bool:
    """Whether the words that may be headers include two of the expected, in a report's order."""
    firsts = [kinds.index(kind) for kind in expected if kind in kinds]
    return len(firsts) > 1 and firsts == sorted(firsts)


def find_headers(text: str) -> list[Header]:
    """Headers with a colon; failing a Findings or Impression among them, those without one too."""
    headers = list(_with_colons(text))
    if any(header.kind in ("findings", "impression") for header in headers):
        return headers
    lowered = text.lower()
    if "findings" not in lowered and "impression" not in lowered:
        return headers
    bare = _bare(_ON_ITS_OWN_LINE, text)
    if not bare:
        spoken = _bare(_SPOKEN, text)
        kinds = [header.kind for header in spoken]
        if _in_order(kinds, "history", "findings", "impression"):
            bare = [h for h in spoken if not text.startswith(":", h.end)]
    return sorted(headers + bare)
