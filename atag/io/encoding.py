"""Bytes to text, for files saved as UTF-8, UTF-16 or Windows-1252."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from atag.errors import AtagError
from atag.io.archives import File

_UTF8_PUNCTUATION = re.compile(b"\xc2\xa0|\xe2\x80")


class NotTextError(AtagError):
    reason = "not text in UTF-8, UTF-16 or Windows-1252"

    def __init__(self, file: File) -> None:
        super().__init__(f"{file.location} is {self.reason}, or mixes them. Save it as UTF-8.")


@contextmanager
def open_text(file: File) -> Iterator[IO[str]]:
    """A file's text, with its line ends as they are. Plain ASCII is streamed from the disk."""
    with file.open() as stream:
        plain = all(block.isascii() for block in iter(partial(stream.read, 1 << 20), b""))
        stream.seek(0)
        utf8 = stream if plain else io.BytesIO(_decode(file, stream.read()).encode())
        yield io.TextIOWrapper(utf8, "utf-8", newline="")


def read_text(file: File, limit: int) -> str | None:
    """A small file's text, or None if it has more than `limit` characters."""
    if file.size > 4 * limit:
        return None
    with file.stream() as stream:
        content = stream.read(4 * limit + 1)
    if len(content) > 4 * limit:
        return None
    text = content.decode() if content.isascii() else _decode(file, content)
    return text if len(text) <= limit else None


def _decode(file: File, content: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    expected = (decoded.detector.sniffed_encoding, *decoded.detector.user_encodings)
    mixed = decoded.original_encoding == "windows-1252" and _UTF8_PUNCTUATION.search(content)
    if (
        mixed
        or decoded.contains_replacement_characters
        or decoded.original_encoding not in expected
    ):
        raise NotTextError(file)
    return decoded.unicode_markup or ""
