"""The parts of a report that state findings."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from atag.extract.headers import Header, find_headers
from atag.extract.language import is_foreign
from atag.extract.statements import statements

_BANNER = re.compile(r"\s*(?:_{10,}\s*)?(?:FINAL (?:REPORT|ADDENDUM)\b)?", re.IGNORECASE)
_FIRST_PARAGRAPH = re.compile(r"\s*+\S.*?\n[^\S\n]*\n(?=\s*\S)", re.DOTALL)
_ASKS = re.compile(
    r"\?|\b(?:eval\w*|assess\w*|rule|r/o|history|s/p|status|old|please|concern|question|query)\b",
    re.I,
)
_OBSERVES = re.compile(
    r"\b(?:there|is|are|no|lungs?|heart|left|right|bilateral|small|mild|moderate|large)\b", re.I
)
_UNSTOPPED = re.compile(  # a line with no full stop, above one that describes the chest
    r" *+[^.\n]++(?<!whether)(?<!\bif)(?<!that)\n"
    r"(?= *+(?:there|(?:the )?(?:heart|lungs?|cardi\w+))\b[^.?\n]*?\b(?:is|are)\b)",
    re.I,
)
_REAL_WORD = re.compile(r"\b(?!(?:x+|none|null|nan?)\b)[^\W\d_]{2}", re.IGNORECASE)
_OPENING = ("history", "technique")
_STATING = ("findings", "impression", "addendum")


class Section(NamedTuple):
    kind: str
    """`findings`, `impression` or `addendum`."""
    start: int
    end: int


def _unheaded_body(text: str, header: Header, end: int, *, has_impression: bool) -> int:
    """Where findings begin that follow a history or a technique with no header of their own."""
    if paragraph := _FIRST_PARAGRAPH.match(text, header.end, end):
        return paragraph.end()
    if header.kind == "history" and has_impression:
        return end
    if line := _UNSTOPPED.match(text, header.end, end):
        return line.end()
    later = list(statements(text, header.end, end))[1:]
    for start, stop in later:
        observes = _OBSERVES.search(text, start, stop) and not _ASKS.search(text, start, stop)
        if header.kind == "technique" or observes:
            return start
    return end


def sections(text: str) -> Iterator[Section]:
    """The stretches to read: no indication, history, technique or advice, and only English."""
    if is_foreign(text):
        return
    headers = find_headers(text)
    kinds = [header.kind for header in headers] + ["end"]
    last_findings = max((i for i, kind in enumerate(kinds) if kind == "findings"), default=-1)
    has_impression = "impression" in kinds
    ends = [header.start for header in headers] + [len(text)]

    banner = _BANNER.match(text)
    if banner and last_findings < 0:
        yield Section("findings", min(banner.end(), ends[0]), ends[0])
    elif banner and "ADDENDUM" in banner[0].upper():
        yield Section("addendum", min(banner.end(), ends[0]), ends[0])
    reading = "findings"
    for index, (header, end) in enumerate(zip(headers, ends[1:], strict=True)):
        if header.kind in _STATING:
            reading = header.kind
            yield Section(reading, header.end, end)
        elif header.kind == "part":
            if index > last_findings:
                yield Section(reading, header.end, end)
        elif index > last_findings and header.kind in _OPENING and kinds[index + 1] not in _OPENING:
            start = _unheaded_body(text, header, end, has_impression=has_impression)
            yield Section(reading, start, end)


def has_words(passage: str) -> bool:
    """Whether a passage holds English, and not just marks, numbers and placeholders."""
    return _REAL_WORD.search(passage) is not None and not is_foreign(passage)


def has_usable_text(text: str) -> bool:
    """Whether a report says anything outside its indication, technique and the like."""
    return any(has_words(text[start:end]) for _, start, end in sections(text))


def _tidy(passage: str) -> str:
    """Wrapped lines joined. A list without full stops keeps the lines that part its items."""
    lines = [" ".join(line.split()) for line in passage.splitlines() if line.strip(" \t_*#")]
    return (" " if lines and lines[-1].endswith(".") else "\n").join(lines)


def findings_and_impression(text: str) -> tuple[str, str]:
    """The two parts of a report that a model learns to write. Unheaded text counts as findings."""
    found = list(sections(text))
    findings, impression = (
        _tidy("\n".join(text[start:end] for kind, start, end in found if kind == wanted))
        for wanted in ("findings", "impression")
    )
    return findings, impression
