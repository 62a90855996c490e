"""What is left unread of a whole report, once each statement has been accounted for."""

import re

from atag.extract.finding import Span
from atag.extract.parsed import Statement
from atag.kg.ontology.lexicon import Lexicon

_NAME = re.compile(r"(?:(?:[A-Z][a-z'’]*+)++[\s,-]*+){1,4}(?:\(?[A-Z]{2,}\)?)?")
_PURPOSE = re.compile(  # "Chest radiograph for a diving medical"
    r"(?:(?:routine|screening|baseline|chest|pa|erect|frontal|x.?ray|cxr|radiograph|film|exam\w*|study|this|is|was|an?)\s+)++"
    r"(?:(?:done|taken|obtained|performed|requested)\s+)?(?:for|as part of|prior to|before)"
    r"(?:\s++(?!show|reveal|demonstrat|with\b|is\b|confirm|suggest)[\w'’-]++){1,6}"
    r"|[\w\s():-]{0,50}\bmedical\W*",
    re.IGNORECASE,
)
_RATIO = re.compile(
    r"\b(?:the\s+)?(?:ctr|c\W?t\W+ratio|cardio.?thoracic\s+(?:ratio|index))"
    r"(?:[\s:=~<(]|is|of|measures|about|approximately|less than|under)*"
    r"(\d*\.?\d+)\s*(?:[/:]\s*(\d+\.?\d*)\s*(?:[cm]m)?|%)?[\s)]*",
    re.IGNORECASE,
)


def _normal_ratio(text: str, start: int, end: int) -> range:
    """Where a statement gives a cardiothoracic ratio of at most a half: "CTR 13/30"."""
    if match := _RATIO.search(text, start, end):
        heart = float(match[1])
        if 2 * heart <= float(match[2] or (100 if heart > 1 else 1)):
            return range(match.start(), match.end() + 1)
    return range(0)


def _is_signature(text: str, statement: Statement, beside: list[Statement]) -> bool:
    """Whether a statement is only a name, beside one such as "Consultant Radiologist"."""
    if statement.findings or "alarming" in statement.topics:
        return False
    named = _NAME.fullmatch(text, statement.start, statement.end) is not None
    return named and any("clerical" in other.topics for other in beside)


def _left_over(text: str, statement: Statement) -> list[Span]:
    start, end = statement.start, statement.end
    if "alarming" not in statement.topics and _PURPOSE.fullmatch(text, start, end):
        return []
    ratio = _normal_ratio(text, start, end)
    return [span for span in statement.unread if span.start not in ratio or span.end not in ratio]


def unread_spans(text: str, statements: list[Statement], lexicon: Lexicon) -> list[Span]:
    unread: list[Span] = []
    asserted: set[str] = set()
    for index, statement in enumerate(statements):
        if statement.section == "recommendation":
            # Advice is not read for findings, so an abnormality that only it names is unread.
            named = {f.concept for f in statement.findings if f.status == "present"} - asserted
            if any(lexicon.site(concept) != "device" for concept in named):
                unread.append(Span(statement.start, statement.end))
            continue
        asserted.update(f.concept for f in statement.findings if f.status != "absent")
        if statement.unread and not _is_signature(
            text, statement, statements[max(index - 1, 0) : index + 2]
        ):
            unread += _left_over(text, statement)
    return unread
