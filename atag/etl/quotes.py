"""The sentence, or the annotation, in which a finding was found."""

from bisect import bisect_right
from functools import cached_property

import sqlalchemy as sa

from atag.etl.catalogue.schema import studies
from atag.extract.sections import sections
from atag.extract.statements import statements


class Quoter:
    """Quotes from one study."""

    def __init__(self, id: str, text: str, codes: str | None) -> None:
        self.id = id
        self._text = text
        self._codes = codes or ""

    @classmethod
    def of(cls, catalogue: sa.Connection, study: int) -> "Quoter":
        query = sa.select(*studies.c["id", "text", "codes"]).where(studies.c.key == study)
        return cls(*catalogue.execute(query).one())

    @cached_property
    def _sentences(self) -> list[tuple[int, int]]:
        return [
            span
            for section in sections(self._text)
            for span in statements(self._text, section.start, section.end)
        ]

    def quote(self, origin: str, start: int, end: int) -> str:
        """The whole sentence or code around a finding's span, on one line."""
        if origin == "annotations":
            return _one_line(self._codes[start:end])
        if index := bisect_right(self._sentences, start, key=lambda span: span[0]):
            first, last = self._sentences[index - 1]
            if start < last:
                start, end = first, max(end, last + self._text.startswith(".", last))
        return _one_line(self._text[start:end])


def _one_line(text: str) -> str:
    """Also without control characters, which a terminal would obey."""
    if not text.isprintable():
        text = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(text.split())
