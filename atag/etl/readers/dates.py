"""Study dates, however a table spells them. Day and month are never guessed."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import chain, islice

from atag.console import logger
from atag.errors import AtagError

_YEAR_LAST = re.compile(r"(?:[A-Za-z]+,? )?(\d\d?)([/. -])\s?(\d\d?)\2\s?(?:\d\d){1,2}(?!\d)")
_COMPACT = re.compile(r"((?:19|2\d)\d{6})[ T]?(\d{0,6})(?:\.\d*)?(?:[+-]\d{4})?")  # DICOM and HL7
_TIME_LAST = re.compile(r"([^:]{6,}?)[ ,:]+(\d\d?):(\d\d)(?::(\d\d))? ?([AP]M)?", re.IGNORECASE)
_EXCEL_DAYS = re.compile(r"[2-6]\d{4}(?:\.\d+)?")
_EXCEL_EPOCH = datetime(1899, 12, 30)
_MISSING = frozenset(["", "na", "n/a", "nan", "nat", "null", "none", "-", "unknown"])


class Dates:
    """Reads one source's dates. `cells` goes through them again, if one proves ambiguous."""

    def __init__(self, order: str, cells: Callable[[], Iterable[str]]) -> None:
        self._order, self._cells = order, cells
        self._seen: set[str] = set()
        self._unreadable: list[str] = []

    def read(self, cell: str, where: str) -> datetime | None:
        if cell.lower() in _MISSING:
            return None
        orders = _possible_orders(cell)
        if len(orders) == 1:
            self._seen.add(orders[0])
        elif orders and not self._order:
            self._order = self._infer_order(cell, where)
        if orders and self._order and self._order not in orders:
            raise AtagError(
                f"{where}: the date {cell[:30]} is not in the order {self._order}, which "
                "--date-order or the other dates gave. Correct it."
            )
        date = parse_date(cell, day_first=(self._order or "".join(orders)) == "dmy")
        if date is None:
            self._unreadable.append(where)
        return date

    def warn(self) -> None:
        if self._unreadable:
            logger.warning(
                f"Studies whose date could not be read, and which have none: "
                f"{len(self._unreadable):,} (first: {self._unreadable[0]}). Write it as 2024-05-31."
            )

    def _infer_order(self, cell: str, where: str) -> str:
        """A later date that disagrees is refused when its turn comes."""
        ahead = (orders for orders in map(_possible_orders, self._cells()) if len(orders) == 1)
        certain = self._seen or {*chain.from_iterable(islice(ahead, 1))}
        if len(certain) != 1:
            raise AtagError(
                f"{where}: the date {cell[:30]} is ambiguous, and the other dates do not show "
                "whether the day or the month comes first. Pass --date-order dmy or --date-order "
                "mdy, or --date-column none to leave the dates out."
            )
        return min(certain)


def _possible_orders(cell: str) -> list[str]:
    """Empty if the order makes no difference, or if no order gives a date."""
    match = _YEAR_LAST.match(cell)
    if match is None or int(match[1]) == int(match[3]):
        return []
    return [order for order, month in (("dmy", match[3]), ("mdy", match[1])) if int(month) <= 12]


@lru_cache(maxsize=1 << 15)
def parse_date(cell: str, *, day_first: bool = False) -> datetime | None:
    """The local date and time, or None unless the cell has a year, a month and a day."""
    if not cell:
        return None
    with suppress(ValueError, OverflowError):
        if match := _COMPACT.fullmatch(cell):
            return datetime.fromisoformat(f"{match[1]}T{match[2].ljust(6, '0')}")
        if _EXCEL_DAYS.fullmatch(cell):
            return _EXCEL_EPOCH + timedelta(seconds=round(float(cell) * 86400))
        with suppress(ValueError):
            return datetime.fromisoformat(cell).replace(tzinfo=None, microsecond=0)
        if cell.isdigit() or len(cell) > 60:
            return None
        if match := _TIME_LAST.fullmatch(cell):  # dateutil is slow, and days repeat
            hour, minute, second = (int(part or 0) for part in match.group(2, 3, 4))
            hour = hour % 12 + 12 * (match[5].upper() == "PM" or hour > 12) if match[5] else hour
            if day := parse_date(match[1], day_first=day_first):
                return day.replace(hour=hour, minute=minute, second=second)
        from dateutil import parser

        cell = re.sub(r"^(\d\d?[A-Za-z]{3}\d+):", r"\1 ", cell)  # SAS: 31MAY2024:08:15
        day_first = day_first and _YEAR_LAST.match(cell) is not None
        one, other = (
            parser.parse(cell, default=default, dayfirst=day_first, ignoretz=True)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        return one if one == other else None  # or else a part came from the default
    return None


def with_time(date: str, time: str) -> str:
    """One cell for a date and a time of day. DICOM's 81502.5 has lost its leading zero."""
    if not time:
        return date
    if re.fullmatch(r"\d{8}", date) and re.fullmatch(r"\d{1,6}(\.\d*)?", time):
        return date + time.partition(".")[0].zfill(6)
    day = date.removesuffix(" 00:00:00")  # as a spreadsheet gives it
    is_time = re.fullmatch(r"\d\d?:\d\d(:\d\d)?( ?[AaPp][Mm])?", time)
    return f"{day} {time}" if day and is_time and ":" not in day and len(day) > 5 else date
