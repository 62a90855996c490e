"""The check that each row or file has an id of its own."""

from atag.errors import AtagError, redact_id


def place(location: object, row: int = 0) -> str:
    """How a message names a table's row, or with row 0 a whole file."""
    return f"{location}, row {row}" if row else str(location)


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
