"""Rows that share an id, as one report: its lines, or its versions and addenda."""

import re
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator

from atag.errors import AtagError, redact_id
from atag.etl.readers.study import Omission, Report
from atag.extract.sections import STATING, all_sections
from atag.io.markup import plain_text

Scan = Callable[[], Iterator[Report | Omission]]

_MUST_AGREE = ("patient", "split", "frontal", "lateral", "image", "images", "image path", "view")
_FINISHED = re.compile(r"[.!?][\"')]*\s*$")
_MAIN_HEADER = re.compile(r"\s*(findings|impression|conclusion)\b", re.IGNORECASE)


def joined(scan: Scan) -> Iterator[Report | Omission]:
    """Each id once, where it first stands. Only reports with rows still to come are held."""
    expected = Counter(row.id for row in scan() if isinstance(row, Report))
    pending: OrderedDict[str, list[Report]] = OrderedDict()
    for row in scan():
        if isinstance(row, Omission):
            yield row
            continue
        pending.setdefault(row.id, []).append(row)
        while pending and len(pending[first := next(iter(pending))]) >= expected[first]:
            yield _join(pending.pop(first))
    yield from map(_join, pending.values())


def _join(rows: list[Report]) -> Report:
    if len(rows) == 1:
        return rows[0]
    details = _common_details(rows)
    numbers = [row.details.get("line") or row.details.get("sequence", "") for row in rows]
    if all(map(str.isdecimal, numbers)):
        numbered = dict.fromkeys(zip(map(int, numbers), (row.text for row in rows), strict=True))
        # Numbers that start again are an addendum's, and then the rows stay in their order.
        restarts = len({number for number, _ in numbered}) < len(numbered)
        texts = [row.text for row in rows] if restarts else [text for _, text in sorted(numbered)]
    else:
        texts = [row.text for row in rows]
    if details.get("line") or _look_like_lines(texts):
        text = "\n".join(line.rstrip("\r\n").removesuffix("\\.br\\") for line in texts)
    else:
        text = _with_addenda([*map(plain_text, texts)])
    return rows[0]._replace(text=text, sections=None, details=details)


def _common_details(rows: list[Report]) -> dict[str, str]:
    details: dict[str, str] = {}
    for row in rows:
        for name, cell in row.details.items():
            if cell and details.setdefault(name, cell) != cell and name in _MUST_AGREE:
                column = row.details["patient column"] if name == "patient" else name
                raise AtagError(
                    f"{rows[0].place} and {row.place} share the id {redact_id(row.id)!r} but "
                    f"differ in {column!r}. Correct one, or give each an id of its own."
                )
    return details


def _look_like_lines(texts: list[str]) -> bool:
    """Whether the rows are pieces of one text. Versions and addenda are each complete."""
    filled = [text.strip() for text in texts if text.strip()]
    if len(set(filled)) < 2 or any("\n" in text for text in filled):
        return False
    if _spaced(filled[1]).startswith(_spaced(filled[0])):
        return False
    return (
        not all(map(_FINISHED.search, filled[:-1]))
        or not any(kind in STATING for kind, _, _ in all_sections(filled[0]))
        or any((m := _MAIN_HEADER.match(t)) and m[1] not in filled[0] for t in filled[1:])
    )


def _spaced(text: str) -> str:
    return "".join(f"{word} " for word in text.split())


def _with_addenda(texts: list[str]) -> str:
    """A copy is dropped, and a row that starts with all the text so far replaces it."""
    parts: list[str] = []
    seen, length = {""}, 0
    for text in texts:
        if (words := _spaced(text)) in seen:
            continue
        seen.add(words)
        if len(words) >= length and words.startswith(_spaced(" ".join(parts))):
            parts, length = [text], len(words)
        else:
            parts.append(text if words.upper().startswith("ADDENDUM") else f"ADDENDUM: {text}")
            length += len(_spaced(parts[-1]))
    return "\n\n".join(parts)
