"""R2Gen's annotation.json, for IU and for MIMIC-CXR."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from atag.errors import AtagError
from atag.io.archives import File
from atag.io.encoding import open_text
from atag.types import Split


class Entry(msgspec.Struct):
    """An IU study, or one image of a MIMIC-CXR study."""

    id: str
    report: str
    image_path: list[str] = []
    study_id: int | str = ""
    subject_id: int | str = ""

    @property
    def study(self) -> str:
        """The id that the dataset's own layout gives the study."""
        return str(self.study_id) or self.id.partition("_")[0]


class _Annotation(msgspec.Struct):
    train: list[Entry]
    val: list[Entry]
    test: list[Entry]


def read_entries(path: Path) -> Iterator[tuple[Split, Entry]]:
    try:
        with open_text(File.at(path)) as text:
            annotation = msgspec.json.decode(text.read(), type=_Annotation)
    except (msgspec.DecodeError, RecursionError) as error:
        raise AtagError(
            f"{path} is not R2Gen's annotation.json, or is damaged ({error}). Get it again."
        ) from None
    yield from (("train", entry) for entry in annotation.train)
    yield from (("validation", entry) for entry in annotation.val)
    yield from (("test", entry) for entry in annotation.test)
