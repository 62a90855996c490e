"""Ids and rows in messages, and the check that each has an id of its own."""

from collections.abc import Sequence

from atag.errors import AtagError, redact_id


def place(location: object, row: int = 0) -> str:
    """How a message names a table's row, or with row 0 a whole file."""
    return f"{location}, row {row}" if row else str(location)


def name_ids(ids: Sequence[str], most: int = 10) -> str:
    """The first few ids, for a message."""
    return ", ".join(map(redact_id, ids[:most])) + ", ..." * (len(ids) > most)


class UniqueIds:
    """The ids seen so far, in order. `remedy` ends the message about a duplicate."""

    def __init__(self, remedy: str = "Give each report an id of its own.") -> None:
        self._remedy = remedy
        self._places: dict[str, tuple[object, int]] = {}

    def add(self, identifier: str, location: object, row: int = 0) -> str:
        """Return the id, unless it is empty or was seen before."""
        if not identifier:
            raise AtagError(f"{place(location, row)} has no id. Give it one.")
        if first := self._places.get(identifier):
            places = " and ".join(dict.fromkeys([place(*first), place(location, row)]))
            raise AtagError(f"Duplicate id {redact_id(identifier)!r} in {places}. {self._remedy}")
        self._places[identifier] = location, row
        return identifier
