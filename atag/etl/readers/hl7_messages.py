"""Reports in HL7 version 2 result messages (ORU)."""

import re
from collections.abc import Iterator
from typing import Any

from atag.etl.readers.study import Omission, Report

_START = re.compile(r"[\s\x0b]*(?:MSH|FHS|BHS)\|\^~")
_SEGMENT_END = re.compile(r"[\r\n\x0b\x1c]+")
_SEGMENT = re.compile(r"[A-Z][A-Z0-9]{2}\|")
_TEXT_TYPES = ("TX", "FT", "ST", "")
_WITHDRAWN = ("D", "W", "X")  # OBX-11: deleted, wrong, or not obtained
_SECTIONS = {
    "IMPRESSION": re.compile(r"\bIMP\b|impression|conclusion|19005-8", re.IGNORECASE),
    "ADDENDUM": re.compile(r"\bADT\b|addend", re.IGNORECASE),
    "RECOMMENDATION": re.compile(r"\bREC\b|recommend", re.IGNORECASE),
    "INDICATION": re.compile(r"history|indication|reason", re.IGNORECASE),
    "COMPARISON": re.compile(r"comparison", re.IGNORECASE),
    "TECHNIQUE": re.compile(r"\bTCM\b|technique", re.IGNORECASE),
    "FINDINGS": re.compile(r"\bGDT\b|finding", re.IGNORECASE),
}


def is_hl7(text: str) -> bool:
    return _START.match(text) is not None


def hl7_reports(text: str, location: str) -> Iterator[Report | Omission]:
    """A report for each order (OBR) of each message. Its row is the message's number."""
    import hl7

    for number, message in enumerate(_messages(text), 1):
        try:
            segments = hl7.parse(message)
        except (hl7.ParseException, IndexError, AssertionError):
            yield Omission(f"message {number}", "not a readable HL7 message", location, failed=True)
            continue
        patient = next((_field(s, 3) for s in segments if _field(s, 0) == "PID"), "")
        for order, results in _orders(segments):
            numbers = (_field(order, 3), _field(order, 2), _field(segments[0], 10), str(number))
            report_id = next(filter(None, map(_first_component, numbers)), str(number))
            status = _status(order, results)
            body = "" if status in _WITHDRAWN else _text(results)
            if not body and status not in _WITHDRAWN:
                yield Omission(report_id, "an HL7 message with no text", location, failed=True)
                continue
            details = {
                "patient": _first_component(patient),
                "patient column": "PID-3" if patient else "",
                "date": _first_component(_field(order, 7)),
                "exam": _words(_field(order, 4)),
                "indication": _words(_field(order, 31) or _field(order, 13)),
                "order": _first_component(numbers[0]) or _first_component(numbers[1]),
                "status": status,
                "sent": _first_component(_field(segments[0], 7)),
            }
            yield Report(report_id, body, location, row=number, details=details)


def _messages(text: str) -> Iterator[str]:
    segments: list[str] = []
    for line in map(str.lstrip, _SEGMENT_END.split(text)):
        if line.startswith("MSH|") and segments:
            yield "".join(segments)
            segments = []
        if line.startswith("MSH|") or (segments and line):
            # A line that is no segment is the rest of a field, whose line end was not escaped.
            segments.append(("\r" if _SEGMENT.match(line) else "\\.br\\") + line)
    if segments:
        yield "".join(segments)


def _orders(segments: Any) -> list[tuple[Any, list[Any]]]:
    orders: list[tuple[Any, list[Any]]] = [((), [])]
    for segment in segments:
        if (name := _field(segment, 0)) == "OBR":
            orders.append((segment, []))
        elif name in ("OBX", "NTE"):
            orders[-1][1].append(segment)
    # Orders that were read together have one report, under the last of them.
    return [order for order in orders[1:] if order[1]] or [(orders[-1][0], orders[0][1])]


def _status(order: Any, results: list[Any]) -> str:
    """The result's status: what all its lines say (OBX-11) if it is withdrawn, or else OBR-25."""
    lines = {_field(segment, 11) for segment in results if _field(segment, 0) == "OBX"}
    if lines and lines.issubset(_WITHDRAWN):
        return min(lines)
    return _field(order, 25) or next((each for each in "CPF" if each in lines), "")


def _text(results: list[Any]) -> str:
    """The lines, with a header wherever the observation's identifier (OBX-3) starts a section."""
    lines: list[str] = []
    section, in_notes = "", False
    for segment in results:
        if _field(segment, 0) == "NTE":
            name, value = "COMMENT" if lines and not in_notes else "", _field(segment, 3)
        elif _field(segment, 2) in _TEXT_TYPES and _field(segment, 11) not in _WITHDRAWN:
            named = (name for name, code in _SECTIONS.items() if code.search(_field(segment, 3)))
            name, value = next(named, "FINDINGS" if section else ""), _field(segment, 5)
        else:
            continue
        if name and name != section and not value.lstrip().upper().startswith(name):
            lines.append(f"{name}:")
        section, in_notes = name, _field(segment, 0) == "NTE" and not name
        lines += (line.removesuffix("\\.br\\") for line in value.split("~"))
    return "\n".join(lines).strip()


def _field(segment: Any, number: int) -> str:
    return str(segment[number]).removeprefix('""') if number < len(segment) else ""


def _first_component(field: str) -> str:
    return re.split("[~^]", field)[0].strip()


def _words(field: str) -> str:
    """The text of a coded field, or else its code."""
    return next(filter(None, reversed(field.split("^")[:2])), "").strip()
