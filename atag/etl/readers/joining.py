"""Rows that share an id, as one report: its lines, or its versions and addenda."""

import re
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator

from atag.errors import AtagError, redact_id
from atag.etl.readers.hl7_messages import hl7_reports, is_hl7
from atag.etl.readers.study import Omission, Report
from atag.extract.sections import STATING, all_sections, findings_and_impression
from atag.io.markup import plain_text

Scan = Callable[[], Iterator[Report | Omission]]

_MUST_AGREE = ("patient", "split", "frontal", "lateral", "image", "images", "image path", "view")
_DRAFT = re.compile(r"[pri]|pre.*|draft|provisional|interim|un(?:signed|verified)", re.IGNORECASE)
_REPLACES = re.compile(r"[cdwx]|corrected", re.IGNORECASE)  # the letters are HL7's
_ADDENDUM = re.compile(r"[\s*]*addend", re.IGNORECASE)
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


def latest_messages(rows: Iterable[Report | Omission]) -> Iterator[Report | Omission]:
    """One report for all the HL7 messages about an order. These follow the other reports."""
    orders: dict[tuple[str, str], list[Report]] = {}
    for row in rows:
        if isinstance(row, Report) and row.details.get("order"):
            orders.setdefault((row.details["patient"], row.details["order"]), []).append(row)
        else:
            yield row
    for first, *later in orders.values():
        if later:
            versions = _standing(sorted([first, *later], key=lambda row: row.details["sent"]))
            text = with_addenda([*map(_unwrapped, versions)])
            first = first._replace(text=text, details=versions[-1].details)
        yield first


def _unwrapped(row: Report) -> str:
    """The plain text, also of a file or cell that holds a whole message."""
    inner = next(hl7_reports(row.text, row.location), None) if is_hl7(row.text) else row
    return plain_text(inner.text) if isinstance(inner, Report) else ""


def _standing(rows: list[Report]) -> list[Report]:
    """Without drafts of a signed report, and without what a correction or withdrawal replaces."""
    signed = _signed(rows)
    start = 0
    for index, row in enumerate(signed):
        if _REPLACES.fullmatch(row.details.get("status", "")):
            start = start if is_addendum(_unwrapped(row)) else index
    return signed[start:]


def _signed(rows: list[Report]) -> list[Report]:
    """Drafts stay if no signed row holds the report."""
    signed = [row for row in rows if not _DRAFT.fullmatch(row.details.get("status", ""))]
    return rows if all(is_addendum(_unwrapped(row)) for row in signed) else signed


def is_addendum(text: str) -> bool:
    """Whether a text only adds to a report, which it does not hold."""
    return bool(_ADDENDUM.match(text)) and not any(findings_and_impression(text))


def _join(rows: list[Report]) -> Report:
    if len(rows) == 1:
        return rows[0]
    details, rows = _common_details(rows), _signed(rows)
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
        text = with_addenda([*map(_unwrapped, _standing(rows))])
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


def with_addenda(texts: list[str]) -> str:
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
