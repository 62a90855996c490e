"""What a row says beside its report or labels: patient, split, date, exam and images."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import chain, islice

from atag.errors import AtagError
from atag.etl.readers import columns
from atag.etl.readers.dates import Dates, with_time
from atag.etl.readers.source import Source
from atag.etl.readers.study import Image, Omission, Study, parse_split
from atag.io.formats import Sheet
from atag.io.markup import plain_text
from atag.io.tables import Record
from atag.patients import unidentified
from atag.types import View, parse_view

_SAMPLE = 50  # rows from which a column's content is judged
_IMAGE_COLUMNS: dict[str, View | None] = {
    "frontal": "frontal",
    "lateral": "lateral",
    **dict.fromkeys(["image", "images", "image path"]),
}


def sampled(sheet: Sheet) -> tuple[list[list[str]], Sheet]:
    """The first rows' cells, and the sheet with those rows still to be read."""
    top = list(islice(sheet.rows, _SAMPLE))
    return [cells for _, cells in top], sheet._replace(rows=chain(top, sheet.rows))


def detail_columns(sheet: Sheet, sample: list[list[str]], source: Source) -> dict[str, str]:
    """The column of each detail that the sheet has: patient, date, exam, images and so on."""
    details = dict(_usual_details(tuple(sheet.header)))
    if patient := columns.patient_column(sheet.header, sample):
        details["patient"] = patient
    if source.date_column == "none":
        details.pop("date", None)
    for detail, chosen in (("patient", source.patient_column), ("date", source.date_column)):
        if chosen and (detail, chosen) != ("date", "none"):
            if not (found := columns.matching(sheet.header, (chosen,))):
                raise AtagError(
                    f"{sheet.location} has no column {chosen!r}, which --{detail}-column named, "
                    "now or in an earlier build. Name this table's own."
                )
            details[detail] = found[0]
    if "patient" not in details and (names := columns.matching(sheet.header, columns.PATIENT_NAME)):
        details["name"] = names[0]
    return details


def read_details(cells: Record, details: dict[str, str]) -> dict[str, str]:
    found = {detail: cells[column] for detail, column in details.items()}
    if "patient" in details:
        found["patient column"] = details["patient"]
    if "name" in details:
        found["name"] = details["name"]  # only the column's, which a message gives
    return found


@lru_cache(maxsize=64)
def _usual_details(header: tuple[str, ...]) -> dict[str, str]:
    found = {detail: columns.matching(header, names) for detail, names in columns.DETAILS.items()}
    return {detail: names[0] for detail, names in found.items() if names}


def exam_of(details: Mapping[str, str]) -> str:
    return " ".join(filter(None, (details.get("exam"), details.get("body part"))))


def study_of(study_id: str, details: Mapping[str, str], where: str, dates: Dates) -> Study:
    column = details.get("patient column", "")
    patient = details.get("patient", "")
    if patient.endswith(".0") and patient[:-2].isdigit():  # as pandas saves whole numbers
        patient = patient[:-2]
    return Study(
        study_id,
        "",
        # Without a prefix, the study's id might be another patient's.
        patient=patient or (column and unidentified(study_id)),
        patient_column=column,
        split=parse_split(details.get("split", ""), where),
        date=dates.read(with_time(details.get("date", ""), details.get("time", "")), where),
        exam=exam_of(details),
        indication=" ".join(plain_text(details.get("indication", "")).split()),
    )


def find_images(
    study_id: str, details: Mapping[str, str], locate: Callable[[str], list[str]]
) -> tuple[dict[str, Image], list[Omission]]:
    images: dict[str, Image] = {}
    missing = []
    for name, view in named_images(details):
        if not (paths := locate(name)):
            missing.append(Omission(study_id, "file not found", name, "image", failed=True))
        for path in paths:
            images.setdefault(path, Image(path, view))
    return images, missing


def named_images(details: Mapping[str, str]) -> Iterable[tuple[str, View | None]]:
    for column, view in _IMAGE_COLUMNS.items():
        if cell := details.get(column):
            names = [name.strip() for name in re.split("[;|]", cell) if name.strip()]
            stated = parse_view(details.get("view", "")) if len(names) == 1 else None
            yield from ((name, view or stated) for name in names)
