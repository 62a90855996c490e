"""Which of a table's columns holds what, by the names that exports usually give them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, product

from atag.io.tables import column_key


def _spellings(*patterns: str) -> tuple[str, ...]:
    """Each name that the patterns give, in order. `a|b` is a choice, and `a|` is optional."""
    choices = (product(*(word.split("|") for word in pattern.split())) for pattern in patterns)
    return tuple(dict.fromkeys("_".join(filter(None, words)) for words in chain(*choices)))


def _section(names: str) -> tuple[str, ...]:
    return _spellings(f"|section|report|radiology {names} |text|section|1|2|3")


TEXT = {
    "text": ("text",),
    "findings": _section("findings"),
    "impression": _section("impression|impressions|conclusion|conclusions|opinion"),
    "body": _spellings(
        "report|narrative|interpretation|full_report|radiology_report |text|body",
        "result|note|full|body text",
        "text|report_text 1|2|3|4",
    ),
    "addendum": _section("addendum|addenda|addendums|correction|amendment"),
    "recommendation": _section("recommendation|recommendations"),
    "comment": _section("summary|assessment"),
    "note": _section("comment|comments|remark|remarks"),
}
"""The columns that make up a report."""

MAIN_TEXT = (
    *("text", "findings", "impression"),  # first, since messages name these
    *(*TEXT["findings"], *TEXT["impression"], *TEXT["body"]),
)
"""A table of reports has one of these."""

_NUMBER = "number|no|num|nbr"
ID_LIKE = _spellings("|study|report|exam id", f"accession |id|{_NUMBER}", "mrn")
"""Beside a column of text, one of these shows that a text file is a table."""

FRAME_ID = _spellings("|study|report|exam id", "uid", f"accession |id|{_NUMBER}", "image id")
"""A frame that has none of these is numbered."""

PATIENT = _spellings(
    "patient|patient_id|subject_id|subject|mrn",
    f"patient|pat|pt| mrn|medical_record|med_rec |id|{_NUMBER}",
    f"|deid|anon patient|pat|pt|subject|person|participant id|{_NUMBER}|identifier|key|code",
    f"hospital|hosp|unit|ur|chart|health_record {_NUMBER}",
    "urn|umrn|urno",
    f"nhs|chi|nhi|ihi {_NUMBER}|",
    "pid|empi|mpi",
)
_RECORD_NUMBER = re.compile(r"(?<![a-z])mrn(?![a-z])", re.IGNORECASE)  # as in anon_mrn
PATIENT_NAME = _spellings("patient|pat|pt|last|full| name")

_EXAM = "study|exam|examination|procedure"
_DATE = "date|datetime|date_and_time|dttm|dt"
DETAILS = {
    "date": _spellings(
        f"{_EXAM}|performed|acquisition|service|event|scan|imaging|observation {_DATE}",
        f"date of| {_EXAM}|service|performed",
        "performed at|on|",
        f"|completed|attendance|visit|report|reported|result|chart {_DATE}",
        "date completed|reported",
    ),
    "time": _spellings(f"{_EXAM}|performed|acquisition|event| time"),
    "exam": _spellings(f"{_EXAM} name|description|desc|type|title", "exam|examination|procedure"),
    "body part": _spellings("body|anatomic part|part_examined|region|site", "anatomy"),
    "indication": _spellings(
        "|section |clinical indication|indications|history",
        f"reason for {_EXAM}|request",
        "clinical information|details",
    ),
    "line": _spellings(f"|text|report|note line |id|{_NUMBER}"),
    "sequence": _spellings(f"seq|sequence|set|row |id|{_NUMBER}"),
    "status": _spellings("report|result| status"),
    "view": ("view", "view position"),
    **{name: (name,) for name in ("split", "frontal", "lateral", "image", "images", "image path")},
}
"""Each detail of a study, with the columns that may hold it, the likeliest first."""


@lru_cache(maxsize=64)
def _ranks(names: tuple[str, ...]) -> dict[str, int]:
    return {key: rank for rank, key in enumerate(dict.fromkeys(map(column_key, names)))}


def matching(header: Sequence[str], names: tuple[str, ...]) -> list[str]:
    """The header's cells that spell one of the names, in the order of the names."""
    ranks = _ranks(names)
    found = (cell.strip() for cell in header if column_key(cell) in ranks)
    return sorted(found, key=lambda cell: ranks[column_key(cell)])


def patient_column(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The column that identifies patients, or "". One of numbers is preferred to one of names."""

    def rank(name: str) -> int:
        place = [cell.strip() for cell in header].index(name)
        cells = [row[place].strip() for row in rows if place < len(row) and row[place].strip()]
        numbers = sum(bool(re.fullmatch(r"[^\s,^]*\d[^,^]*", cell)) for cell in cells)
        return 2 if not cells else 0 if 2 * numbers > len(cells) else 1

    others = (cell.strip() for cell in header if _RECORD_NUMBER.search(cell))
    return min([*matching(header, PATIENT), *others], key=rank, default="")
