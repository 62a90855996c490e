"""What is left unread of a whole report, once each statement has been accounted for."""

import re

from atag.extract.finding import Span
from atag.extract.parsed import Statement
from atag.kg.ontology.lexicon import Lexicon

_NAME = re.compile(r"(?:(?:[A-Z][a-z'’]*+)++[\s,-]*+){1,4}(?:\(?[A-Z]{2,}\)?)?")
_RATIO = re.compile(
    r"(?:the\s+)?(?:ctr|cardio.?thoracic\s+(?:ratio|index))"
    r"(?:[\s:=~<(]|is|of|measures|about|approximately|less than|under)*"
    r"(\d*\.?\d+)\s*(?:[/:]\s*(\d+\.?\d*)\s*(?:[cm]m)?|%)?[\s)]*",
    re.IGNORECASE,
)


def _is_normal_ratio(text: str, start: int, end: int) -> bool:
    """Whether the words only give a cardiothoracic ratio of at most a half: "CTR 13/30"."""
    if not (match := _RATIO.fullmatch(text, start, end)):
        return False
    heart = float(match[1])
    return 2 * heart <= float(match[2] or (100 if heart > 1 else 1))


def _is_signature(text: str, statement: Statement, beside: list[Statement]) -> bool:
    """Whether a statement is only a name, beside one such as "Consultant Radiologist"."""
    if statement.findings or "alarming" in statement.topics:
        return False
    named = _NAME.fullmatch(text, statement.start, statement.end) is not None
    return named and any("clerical" in other.topics for other in beside)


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
            unread += (
                s for s in statement.unread if not _is_normal_ratio(text, s.start, statement.end)
            )
    return unread
