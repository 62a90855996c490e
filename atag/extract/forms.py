"""Reports filled in as forms: tick boxes, dotted lines and tables, rewritten as plain text.

Every rewriting keeps the length of the text, so that positions in it still hold.
"""

import re

_BOX = re.compile(r"[☐□◻○☑☒■◼●⊠✓✔✗✘✅]|\[[ _]{0,3}\]|\( {1,3}\)|[\[(] ?[xX✓✔√] ?[\])]|\[[-+*]\]")
_EMPTY = frozenset("☐□◻○[]() _-")
_ANSWER = r"(?:yes|no|y|n|present|absent|normal|abnormal|none|not (?:present|seen))"
_STARTS_WITH_ANSWER = re.compile(rf"^\s*{_ANSWER}\b", re.IGNORECASE)
_ENDS_WITH_ANSWER = re.compile(rf"\b{_ANSWER}\s*$", re.IGNORECASE)
_ANSWER_BELOW = re.compile(
    rf"\r?\n(?=[ \t]*+(?:(?:{_BOX.pattern})[ \t]*+{_ANSWER}\b[ \t]*+)+\r?$)",
    re.IGNORECASE | re.MULTILINE,
)
_RULED = re.compile(r"(?<!\w)(?:_++[xX]_++|_{3,}+)(?!\w)")
_INSIDE = re.compile(r"\W*+\w[^\[]*+\[ *\] *\w")
_TABLE_ROW = re.compile(r"(?<![^\n])\|([^|\n]*+)\|([^\n]*)\|")  # as Markdown writes it
_LINE = re.compile(r"[^\n]*\n?")
_LEADER = re.compile(r"(?<=[a-z])( ?\.{3,}+ ?)(?=[a-z])", re.IGNORECASE)


def _blank(text: str) -> str:
    return " " * len(text)


def _option(words: str, answers: re.Pattern[str] | None) -> tuple[int, int]:
    """Where a box's own words lie in those beside it. The rest is the next or last question."""
    match = answers.search(words) if answers else None
    return match.span() if match else (0, len(words))


def _ticked(line: str, *, ticks: bool) -> str:
    """ "Nodule ☐ Yes ☒ No" as "Nodule : No", and "☐ Nodule ☒ Mass" as "Mass".

    `ticks` is whether any box of the report is ticked.
    """
    boxes = list(_BOX.finditer(line))
    empty = [_EMPTY.issuperset(box[0]) for box in boxes]
    if not boxes:
        return line
    if not ticks and (line[boxes[0].start()] == "○" or (len(boxes) == 1 and _INSIDE.match(line))):
        return line  # a bullet, or a blank in a sentence
    body = line.rstrip("\r\n").replace("?", " ")
    texts = _BOX.split(body)  # one more than there are boxes
    trailing = not texts[-1].strip(" .;,")  # "Yes ☒ No ☐"
    beside = texts[:-1] if trailing else texts[1:]
    answers = _ENDS_WITH_ANSWER if trailing else _STARTS_WITH_ANSWER
    choice = len(boxes) > 1 and all(map(answers.search, beside))

    parts = [] if trailing else [texts[0].replace(":", " ")]
    label = not trailing and bool(texts[0].strip())
    for box, unticked, words in zip(boxes, empty, beside, strict=True):
        start, end = _option(words, answers if choice else None)
        question, option, rest = words[:start], words[start:end], words[end:]
        mark = " " if unticked else ":" if label or (choice and texts[0].strip()) else "•"
        option = _blank(option) if unticked else option.replace(":", " " if trailing else ":")
        if trailing:
            question = question[:-1].replace(":", " ") + ":" if question.strip() else question
            parts += question, option, (" " if unticked else "•").ljust(len(box[0]))
        else:
            label = label and unticked
            rest = "•" + rest[1:] if rest.strip() and texts[0].strip() else rest
            parts += mark.ljust(len(box[0])), option, rest
    rewritten = _blank(body) if all(empty) else "".join(parts).ljust(len(body))
    return rewritten + line[len(body) :].replace("\n", "\n" if all(empty) else "•")


def plain_form(text: str) -> str:
    """A report without its unticked options, and with a colon for each dotted line or row."""
    if "_X_" in text or "_x_" in text:
        text = _RULED.sub(
            lambda rule: ("[x]" if rule[0].strip("_") else "[ ]").ljust(len(rule[0])), text
        )
    if "|" in text:
        text = _TABLE_ROW.sub(lambda row: f"•{row[1]}:{row[2].replace('|', ',')}•", text)
    if "..." in text:
        text = _LEADER.sub(
            lambda dots: ":".ljust(len(dots[0])) if len(dots[0]) > 4 else dots[0], text
        )
    bracketed = "[" in text or "( " in text or "(x" in text or "(X" in text
    if (bracketed or not text.isascii()) and _BOX.search(text):
        text = _ANSWER_BELOW.sub(lambda gap: _blank(gap[0]), text)
        ticks = not all(map(_EMPTY.issuperset, _BOX.findall(text)))
        text = "".join(_ticked(line, ticks=ticks) for line in _LINE.findall(text))
    return text
