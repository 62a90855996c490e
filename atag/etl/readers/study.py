"""What a reader yields."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from atag.errors import AtagError
from atag.extract.finding import Status
from atag.io.archives import File
from atag.io.encoding import NotTextError, read_text
from atag.io.ids import place
from atag.types import Split, View

REPORT_LIMIT = 1_000_000
"""Characters in one report."""


_SPLITS: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "validate", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


class Box(Struct, frozen=True):
    """Where a finding lies on a frontal image, in fractions of the image from its top left."""

    abnormality: str
    x: float
    y: float
    width: float
    height: float

    @property
    def side(self) -> Literal["left", "right"] | None:
        """The patient's side, which is the image's other. None if the box straddles the midline."""
        share_on_right = (0.5 - self.x) / self.width
        return "right" if share_on_right >= 0.75 else "left" if share_on_right <= 0.25 else None

    @property
    def zone(self) -> Literal["upper", "middle", "lower"]:
        """The third of the lungs' usual height that holds the box's centre."""
        centre = self.y + self.height / 2
        return "upper" if centre < 0.33 else "middle" if centre < 0.53 else "lower"


class Image(Struct, frozen=True):
    path: str
    view: View | None = None
    boxes: tuple[Box, ...] = ()


class Study(Struct, frozen=True):
    id: str
    text: str
    patient: str = ""
    split: Split | None = None
    images: tuple[Image, ...] = ()
    codes: tuple[str, ...] = ()
    """Its annotations. None at all means that nobody coded it, not that it is normal."""
    sections: tuple[str, str] | None = None
    """Findings and Impression, where the source keeps them apart."""
    date: datetime | None = None
    exam: str = ""
    """The exam's name or body part, where the source keeps it apart from the text."""
    indication: str = ""
    labels: dict[str, Status] = {}
    """In a dataset without reports, by the abnormality's name. Any other is unknown."""
    patient_column: str = ""
    """The column that gave `patient`, as the source spells it."""

    def __repr__(self) -> str:
        return f"<Study with {len(self.text):,} characters and {len(self.images)} images>"

    @staticmethod
    def text_of(findings: str, impression: str) -> str:
        sections = {"FINDINGS": findings, "IMPRESSION": impression}
        return "\n\n".join(f"{name}: {text}" for name, text in sections.items() if text)


class Report(NamedTuple):
    """One text file, or one row of a table."""

    id: str
    text: str
    location: str
    name: str = ""
    """The path of its file within the source."""
    row: int = 0
    """0 for a text file."""
    details: Mapping[str, str] = {}
    """Its patient, date, exam, images and so on, as a row gives them."""
    sections: tuple[str, str] | None = None
    original: str = ""
    """The text with its markup, if it had any."""

    @property
    def place(self) -> str:
        return place(self.location, self.row)

    def __repr__(self) -> str:
        return f"<Report at {self.place}>"


class Omission(Struct, frozen=True):
    """A report or an image that was left out."""

    id: str
    reason: str
    detail: str = ""
    kind: Literal["report", "image"] = "report"
    failed: bool = False
    """Whether the input is at fault, as opposed to merely empty or not wanted."""


StudyOrOmission = Study | Omission


def too_long(report_id: str) -> Omission:
    return Omission(report_id, f"over the limit of {REPORT_LIMIT:,} characters", failed=True)


def report_text(file: File, report_id: str) -> str | Omission:
    """The text of a file that holds one report."""
    try:
        text = read_text(file, REPORT_LIMIT)
    except NotTextError as error:
        return Omission(report_id, error.reason, file.name, failed=True)
    return too_long(report_id) if text is None else text


def parse_split(cell: str, where: str) -> Split | None:
    if cell and cell.lower() not in _SPLITS:
        shown = f" {cell!r}" if cell.isalnum() and len(cell) < 20 else ""
        raise AtagError(f"{where}: the split{shown} is not train, validation or test. Correct it.")
    return _SPLITS.get(cell.lower())
