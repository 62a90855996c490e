"""The sections of a report, and those among them that state findings."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from atag.extract.headers import Header, find_headers, is_title
from atag.extract.language import is_foreign
from atag.extract.statements import statements

STATING = frozenset(["findings", "impression", "addendum", "remark"])
"""The kinds that state findings. A remark, such as a comment, is read but not learned."""

_OPENING = frozenset(["history", "comparison", "exam", "details"])
_ABOVE_FINDINGS = {"view": "exam", "part": "details"}
_FIRST_LINE = re.compile(r"[\s_]*+([^\n]*)")
_GOES_ON = re.compile(r"(?<![.:])\n *(?:[a-z]|(?i:to)\s)")
_FIRST_PARAGRAPH = re.compile(r"\s*+\S.*?\n[^\S\n]*\n(?=\s*\S)", re.DOTALL)
_ASKS = re.compile(
    r"\?|\b(?:eval\w*|assess\w*|rule|r/o|history|s/p|status|old|please|concern|question|query"
    r"|pain|fevers?|cough|known)\b",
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
_SHORT_LINE = re.compile(  # too short to have been wrapped, above a sentence
    r"\s*+[^\n]{1,50}+(?<![,:/])(?<!with)(?<!\bof)(?<!\bfor)\n *+(?=([A-Z][a-z][^.]*))"
)
_EXAMS = (
    r"(?:radiograph|film|image|view|projection|stud(?:y|ie)|exam\w*|ct|cta|mri?|pet|x-?ray|cxr)s?"
)
_NAMES_EXAM = re.compile(rf"\b(?:{_EXAMS}|xr|us|ultrasound|compar\w+|prior|portable)\b", re.I)
_EARLIER_EXAM = re.compile(
    rf"(?!\W*(?:as|in|when|since|compared)\b)(?:[\w/-]+\s+){{0,4}}{_EXAMS}(?:\s+\w+){{0,3}}?"
    r"\s+(?:from|dated|of\s+(?:_|\d))",
    re.I,
)
_STATES = re.compile(
    r"\b(?:there|is|are|shows?|demonstrates?|reveals?|remains?|has|have|new|no|normal|clear"
    r"|unchanged|stable|(?:in|de)creased|improved|worse\w*)\b"
    r"(?!\s+(?:been\s+)?(?:made|obtained|provided|available|submitted|compared|reviewed|performed"
    r"|priors?|previous|comparisons?)\b)",
    re.I,
)
_REAL_WORD = re.compile(r"\b(?!(?:x+|none|null|nan?)\b)[^\W\d_]{2}", re.IGNORECASE)


class Section(NamedTuple):
    kind: str
    """One of `STATING`, or `history`, `comparison`, `exam`, `details`, `recommendation` or
    `closing`."""
    start: int
    end: int


def _is_about_exams(statement: str) -> bool:
    """Whether it says how the images were made, or what an earlier exam showed."""
    if _EARLIER_EXAM.match(statement) and not re.search(r"\bthere\b|\bnow\b", statement, re.I):
        return True
    return bool(_NAMES_EXAM.search(statement)) and not _STATES.search(statement)


def _observes(statement: str) -> bool:
    return bool(_OBSERVES.search(statement)) and not _ASKS.search(statement)


def _unheaded_body(text: str, header: Header, end: int, *, has_impression: bool) -> int:
    """Where findings begin that follow a history or a comparison with no header of their own."""
    if paragraph := _FIRST_PARAGRAPH.match(text, header.end, end):
        return paragraph.end()
    if line := _UNSTOPPED.match(text, header.end, end):
        return line.end()
    if header.kind == "history":
        line = _SHORT_LINE.match(text, header.end, end)
        if line and _observes(line[1]):
            return line.end()
        if has_impression:
            return end
    for start, stop in list(statements(text, header.end, end))[1:]:
        statement = text[start:stop]
        if _observes(statement) if header.kind == "history" else not _is_about_exams(statement):
            return start
    return end


def _top(text: str, start: int, end: int, kind: str, *, above_header: bool) -> Iterator[Section]:
    """The text above the first header: perhaps a title, and then a section of the given kind."""
    while (line := _FIRST_LINE.match(text, start, end)) and is_title(line[1]):
        if _GOES_ON.match(text, line.end(), end):
            break
        yield Section("exam", *line.span(1))
        start = line.end()
    if not line or not line[1]:
        return
    rest = text[line.end() : end]
    if (above_header or rest.strip()) and len(line[1]) < 60 and _is_about_exams(line[1]):
        yield Section("exam", *line.span(1))
        if not rest[1:].partition("\n")[0].strip():  # it stands apart, and is no wrapped sentence
            if kind == "findings":  # it may be more than a title
                yield Section("remark", *line.span(1))
            start = line.end()
    if kind == "remark" and _ASKS.search(text, start, end):
        kind = "history"
    yield Section(kind, start, end)


def all_sections(text: str) -> Iterator[Section]:
    """Each stretch of a report under its kind, in order and without the headers."""
    headers = find_headers(text)
    if not headers or headers[0].start:
        headers.insert(0, Header(0, 0, "banner"))
    kinds = [header.kind for header in headers] + ["end"]
    last_findings = len(kinds) - 1 - kinds[::-1].index("findings") if "findings" in kinds else -1
    has_impression = "impression" in kinds
    ends = [header.start for header in headers[1:]] + [len(text)]

    reading = "findings"
    for index, (header, end) in enumerate(zip(headers, ends, strict=True)):
        kind, start, after = header.kind, header.end, kinds[index + 1]
        below_findings = index > last_findings
        if kind in STATING:
            reading = kind
            yield Section(kind, start, end)
        elif kind == "banner":
            doubtful = after in _OPENING or reading == "impression"
            top = ("remark" if doubtful else "findings") if below_findings else "details"
            reading = "findings"
            if text[start:end].strip():
                yield from _top(text, start, end, top, above_header=after != "end")
        elif kind == "devices" or (kind in ("part", "view") and below_findings):
            yield Section(reading, start, end)
        elif kind in _OPENING and below_findings and after not in _OPENING:
            body = _unheaded_body(text, header, end, has_impression=has_impression)
            yield Section(kind, start, body)
            if body < end:
                yield Section(reading, body, end)
        else:
            yield Section(_ABOVE_FINDINGS.get(kind, kind), start, end)


def sections(text: str) -> Iterator[Section]:
    """The stretches to read: no indication, history, technique or advice, and only English."""
    if not is_foreign(text):
        yield from (section for section in all_sections(text) if section.kind in STATING)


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


def report_parts(text: str) -> tuple[str, str, str]:
    """Findings, Impression, and on one line why the exam was asked for."""
    parts: dict[str, list[str]] = {"findings": [], "impression": [], "history": []}
    for kind, start, end in all_sections(text):
        if kind in parts and any(map(str.isalpha, text[start:end])):
            parts[kind].append(text[start:end])
    findings, impression, history = map("\n".join, parts.values())
    return _tidy(findings), _tidy(impression), " ".join(history.split()).strip("_ ")


def findings_and_impression(text: str) -> tuple[str, str]:
    """The two parts of a report that a model learns to write. Unheaded text counts as findings."""
    return report_parts(text)[:2]
