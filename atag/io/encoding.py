"""Bytes to text, for files saved as UTF-8, UTF-16 or Windows-1252."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from atag.errors import AtagError
from atag.io.archives import File

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # the first that fits is taken


class NotTextError(AtagError):
    reason = "not text in UTF-8, UTF-16 or Windows-1252"

    def __init__(self, file: File) -> None:
        super().__init__(f"{file.location} is {self.reason}, or mixes them. Save it as UTF-8.")


@contextmanager
def open_text(file: File) -> Iterator[IO[str]]:
    """Stream a file's text, with its line ends as they are."""
    with file.open() as stream:
        encoding = _encoding(_telling_sample(stream))
        stream.seek(0)
        try:
            yield io.TextIOWrapper(stream, encoding, newline="")
        except UnicodeError:
            raise NotTextError(file) from None


def read_text(file: File, limit: int) -> str | None:
    """A small file's text, or None if it has more than `limit` characters."""
    if file.size > 4 * limit:
        return None
    with file.stream() as stream:
        content = stream.read(4 * limit + 1)
    if len(content) > 4 * limit:
        return None
    try:
        text = content.decode(_encoding(content))
    except UnicodeError:
        raise NotTextError(file) from None
    return text if len(text) <= limit else None


def _telling_sample(stream: IO[bytes]) -> bytes:
    """The first block that is not plain ASCII, up to the end of a character."""
    blocks = iter(partial(stream.read, 1 << 16), b"")
    sample = next((block for block in blocks if not block.isascii()), b"")
    while not sample[-1:].isascii() and len(sample) < 1 << 17 and (more := stream.read(4)):
        sample += more
    return sample


def _encoding(sample: bytes) -> str:
    if sample.isascii():
        return "utf_8"
    from charset_normalizer import from_bytes

    fitting = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=float("inf"))
    encoding = min((each.encoding for each in fitting), key=_ENCODINGS.index, default="utf_8")
    return encoding.replace("utf_8", "utf_8_sig")
