"""The studies between two dates."""

import re
from datetime import date

import sqlalchemy as sa

from atag.errors import AtagError
from atag.etl.catalogue.schema import studies

_ISO = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?", re.ASCII)


def in_period(since: date | str | None, until: date | str | None) -> sa.ColumnElement[bool]:
    """Each end is a year, a month or a day, and is included whole. An undated study is outside."""
    first, last = _iso("--since", since), _iso("--until", until)
    if first and last and first[: len(last)] > last:
        raise AtagError(f"--since {first} is after --until {last}. Swap them.")

    def start_of_date(length: int) -> sa.ColumnElement[str]:
        return sa.func.substr(studies.c.date, 1, length)

    return sa.and_(
        start_of_date(len(first)) >= first if first else sa.true(),
        start_of_date(len(last)) <= last if last else sa.true(),
    )


def _iso(option: str, value: date | str | None) -> str:
    if value is None:
        return ""
    text = value.isoformat()[:10] if isinstance(value, date) else str(value).strip()
    try:
        if parts := _ISO.fullmatch(text):
            date(*map(int, parts.groups("1")))
            return text
    except ValueError:
        pass
    raise AtagError(
        f"{option} {text[:40]!r} is not a date, or is ambiguous about its day and month. "
        "Write the year first, as 2024-03-01, 2024-03 or 2024."
    )
