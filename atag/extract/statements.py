"""Where the statements of a section begin and end."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from atag.extract.rulebook import names, rules

_RULES = rules("statements")
_UNFINISHED = frozenset(names(_RULES["unfinished"]))
_CONTINUING = frozenset(names(_RULES["continuing"]))
_AFTER_ABBREVIATION = "|".join(  # a look-behind has one length
    rf"(?<=\b(?:{'|'.join(map(re.escape, group))})\.)"
    for _, group in groupby(sorted(names(_RULES["abbreviations"]), key=len), len)
)

_STATEMENT = re.compile(
    rf"""[^\s.!•](?:
        [^.:\n!•?]++
      | \?(?: (?<!\w\?) | (?=\S) | (?=\s+(?i:no|none|yes)\b) )  # unless it ends a question
      | :\s*+(?:[-*•]\s)?                                # a label and its answer stay together
      | \.(?i: (?<=[\d\s]\.)(?=\d) | (?<=\b[a-z]\.)(?=[a-z]\b) | {_AFTER_ABBREVIATION} )
      | \n(?![^\S\n]*+(?:\n|[-*]\s|\(?\d\d?\)\s))        # no blank line, and no bullet
    )*+\??""",
    re.VERBOSE,
)
_LINE = re.compile(r"\S[^\n]*")
_CAPITALISED = re.compile(r"[A-Z][a-z]*\b")
_LABEL = re.compile(r"[^\W\d][\w /&,()-]{0,40}+:(?!\d\d)")
_MAY_BEGIN_STATEMENT = re.compile(rf"\n\s*+(?:[A-Z]|{_LABEL.pattern})")


def _look_like_items(lines: list[str]) -> bool:
    """Whether each line starts with a capital, in text that is otherwise in lower case."""
    others = [word for line in lines for word in line.split()[1:]]
    plain = all(word in (word.lower(), word.upper()) for word in others)
    return plain and any(map(str.islower, others)) and all(map(_CAPITALISED.match, lines))


def _lines_apart(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Part the lines of a list. In a sentence that ends with a full stop they are only wrapped."""
    lines = list(_LINE.finditer(text, start, end))
    punctuated = text.startswith((".", "?"), end - (text[end - 1] == "?")) and not _look_like_items(
        [line[0] for line in lines]
    )
    labelled = False
    for above, line in pairwise(lines):
        labelled = labelled or ":" in above[0]
        last_word, first_word = above[0].split()[-1].lower(), line[0].split()[0].lower()
        if _LABEL.match(line[0]):
            apart = labelled or not punctuated
        else:
            wrapped = (
                last_word in _UNFINISHED or last_word[-1] in ",:/-" or first_word in _CONTINUING
            )
            apart = not punctuated and line[0][0].isupper() and not wrapped
        if apart:
            yield start, above.end()
            start, labelled = line.start(), False
    yield start, end


def statements(text: str, start: int, end: int) -> list[tuple[int, int]]:
    spans = list(map(re.Match.span, _STATEMENT.finditer(text, start, end)))
    if not spans or not _MAY_BEGIN_STATEMENT.search(text, spans[0][0], spans[-1][1]):
        return spans
    parted: list[tuple[int, int]] = []
    for span in spans:
        parted += _lines_apart(text, *span) if _MAY_BEGIN_STATEMENT.search(text, *span) else [span]
    return parted
