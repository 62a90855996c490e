"""Report text outside the columns that are read, which must not be lost without a word."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from atag.console import logger
from atag.errors import AtagError
from atag.extract.extractor import Extractor
from atag.io.formats import Quoted, Row, Sheet
from atag.io.ids import place
from atag.io.markup import plain_text
from atag.io.tables import column_key

_UNFINISHED = re.compile(r"\S(?:.*[^.!?\s])?")
_REST_OF_SENTENCE = re.compile(r" [a-z\d].*| \w.*\.|[a-z]+ [a-z ]+\.")
_PROSE = re.compile(r"[a-z]{2}\.\s*$|[a-z]\. +[a-z]+ |(?: [a-z]+){5}", re.IGNORECASE)
_WORDS = re.compile(r"[a-z]{2}(?: [a-z]|\.$)", re.IGNORECASE)
_MAY_BE_REPORT = re.compile(r"(comment|note|summary|assessment|result|text|remark)s?\d*$")
_NO_REPORT = re.compile(
    "histor|indicat|reason|clinical|request|order|compar|prior|previous|techni|protocol|generated"
    "|mesh|problem|label|desc"
)
_LONGEST = 2000  # characters of a cell from which it is judged

_extractor = cache(Extractor)


def uncut(sheet: Sheet, texts: Sequence[str], read: Sequence[str]) -> Iterator[Row]:
    """Refuse a report that runs on into the next column, which the row's width does not show."""
    places = [index for index, name in enumerate(sheet.header[:-1]) if name.strip() in texts]
    for number, cells in sheet.rows:
        for index in () if isinstance(cells, Quoted) else places:
            after = "".join(cells[index + 1 : index + 2])
            spaced = after.startswith(" ")
            if (
                (_REST_OF_SENTENCE.fullmatch(after) or (spaced and _stated(after[:_LONGEST])))
                and _UNFINISHED.fullmatch(cells[index])
                and (spaced or sheet.header[index + 1].strip() not in read)
            ):
                raise AtagError(
                    f"{place(sheet.location, number)}: the text seems to go on after a comma, into "
                    "the next column. Put quotation marks around text that holds a comma."
                )
        yield number, cells


def without_stray_findings(
    sheet: Sheet, texts: Sequence[str], read: Sequence[str], warned: set[str]
) -> Iterator[Row]:
    """Refuse prose in another column that has a finding which its row's report does not name.

    Other prose is named once, and noted in `warned`.
    """
    names = [name.strip() for name in sheet.header]
    others = [
        (index, (_WORDS if _MAY_BE_REPORT.search(key) else _PROSE).search)
        for index, key in enumerate(map(column_key, names))
        if key not in map(column_key, read) and not _NO_REPORT.search(key)
    ]
    for number, cells in sheet.rows:
        for index, is_prose in others:
            if index >= len(cells) or not is_prose(cell := cells[index][:_LONGEST]):
                continue
            name = names[index][:40]
            report = (text for column, text in zip(names, cells, strict=False) if column in texts)
            if texts and (found := _stated(cell)) and found.difference(*map(_stated, report)):
                raise AtagError(
                    f"{place(sheet.location, number)}: the column {name!r} has a finding that the "
                    f"report lacks. If it is part of the report, pass --text-column "
                    f"{','.join([*texts, name])!r}, and if not, --text-column {','.join(texts)!r}."
                )
            if name not in warned:
                warned.add(name)
                logger.warning(
                    f"{sheet.location}: the text in column {name!r} is not read. If it is part of "
                    "the report, name it with the others in --text-column."
                )
        yield number, cells


def is_clinical(text: str) -> bool:
    """Whether a text has a finding, advice, or a word of the lexicon, such as "hilum"."""
    if not text:
        return False
    read = _extractor().read(text := plain_text(text))
    words = re.findall(r"\w{3,}", text.lower())
    return bool(read.findings or read.recommendations or _extractor().lexicon.terms.keys() & words)


@lru_cache(maxsize=1024)
def _stated(text: str) -> frozenset[str]:
    findings = _extractor().findings(plain_text(text))
    return frozenset(finding.abnormality for finding in findings if finding.status != "absent")
