"""Which of a table's columns holds what, by the names that exports usually give them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import product

from atag.io.tables import column_key


def _spellings(*parts: str) -> tuple[str, ...]:
    """Each way to take one of the choices of each part, the earlier choices first."""
    choices = product(*(part.split("|") for part in parts))
    return tuple(dict.fromkeys(" ".join(filter(None, words)) for words in choices))


def _section(names: str) -> tuple[str, ...]:
    return _spellings("|section|report|radiology", names, "|text|section|1|2|3")


TEXT = {
    "text": ("text",),
    "findings": _section("findings|finding|observations"),
    "impression": _section("impression|impressions|conclusion|conclusions|opinion"),
    "body": _spellings("report|narrative|interpretation|full report|radiology report", "|text|body")
    + _spellings("result|note|full|body", "text")
    + _spellings("text|report text", "1|2|3|4"),
    "addendum": _section("addendum|addenda|addendums|correction|amendment"),
    "recommendation": _section("recommendation|recommendations"),
}
"""The columns that make up a report."""
MAIN_TEXT = (
    "text",
    "findings",
    "impression",
    *TEXT["findings"],
    *TEXT["impression"],
    *TEXT["body"],
)
"""A table of reports has one of these."""

PATIENT = (
    *("patient", "patient id", "subject id", "subject", "mrn"),
    *_spellings("patient|pat|pt|", "mrn|medical record|med rec", "|id|number|no|num|nbr"),
    *_spellings(
        "patient|pat|pt|subject|person|participant|hospital|nhs|deid patient|anon patient",
        "id|number|no|num|nbr|identifier|key|code",
    ),
    *("pid", "empi", "mpi"),
)
PATIENT_NAME = _spellings("patient|pat|pt|last|full|", "name")

_EXAM = "study|exam|examination|procedure"
DETAILS = {
    "date": _spellings(
        f"{_EXAM}|performed|acquisition|service|", "date|datetime|date and time|dttm|dt"
    )
    + _spellings("date of|date", f"{_EXAM}|service|performed")
    + _spellings("performed", "|at|on")
    + _spellings("report|result|chart", "date|datetime"),
    "time": _spellings(f"{_EXAM}|performed|acquisition|", "time"),
    "exam": _spellings(_EXAM, "name|description|desc|type|title")
    + _spellings("exam|examination|procedure"),
    "body part": _spellings("body|anatomic", "part|part examined|region|site")
    + _spellings("anatomy|region"),
    "indication": _spellings("|clinical|section|section clinical", "indication|indications|history")
    + _spellings("reason for", f"{_EXAM}|request")
    + _spellings("clinical", "information|details"),
    "line": _spellings("|text|report|note", "line", "|number|no|num|nbr|id"),
    "sequence": _spellings("seq|sequence|set|row", "|number|no|num|nbr|id"),
    "split": ("split",),
    "frontal": ("frontal",),
    "lateral": ("lateral",),
    **{name: (name,) for name in ("image", "images", "image path")},
    "view": ("view", "view position"),
}
"""Each detail of a study, with the columns that may hold it, the likeliest first."""


_keys = lru_cache(maxsize=64)(
    lambda names: {column_key(n): i for i, n in reversed([*enumerate(names)])}
)


def matching(header: Sequence[str], names: tuple[str, ...]) -> list[str]:
    """The header's cells that spell one of the names, in the order of the names."""
    ranks = _keys(names)
    found = (cell.strip() for cell in header if column_key(cell) in ranks)
    return sorted(found, key=lambda cell: ranks[column_key(cell)])


def patient_column(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The column that identifies patients, or "". One of numbers is preferred to one of names."""

    def rank(name: str) -> int:
        place = [cell.strip() for cell in header].index(name)
        cells = [row[place].strip() for row in rows if place < len(row) and row[place].strip()]
        numbers = sum(bool(re.fullmatch(r"[^\s,^]*\d[^,^]*", cell)) for cell in cells)
        return 2 if not cells else 0 if 2 * numbers > len(cells) else 1

    return min(matching(header, PATIENT), key=rank, default="")
