"""The Findings and the Impression of anyone's report, without their headers."""

import re

from atag.extract.headers import find_headers
from atag.extract.sections import STATING, all_sections
from atag.types import SECTIONS

_PLACEHOLDERS = ("none", "nan", "null")  # what a script prints for a missing section
_NEXT_NUMBER = re.compile(r"\n[ *#]*+\d[.)][ *]*+\Z")  # the "2." of "2. Impression:"


def has_sections(text: str) -> bool:
    return any(header.kind in SECTIONS for header in find_headers(text))


def section_of(text: str, section: str) -> str:
    """`findings`, `impression` or `both`. A text with neither header is returned whole.

    >>> section_of("Findings:Clear lungs.Impression:Normal.", "both")
    'Clear lungs.\\nNormal.'
    """
    if section == "both" and ":" not in text and "\n" not in text:
        return text
    if not has_sections(text):
        return text
    found = (part for part in all_sections(text) if part.kind in STATING)
    wanted = (text[start:end] for kind, start, end in found if section in (kind, "both"))
    parts = (_NEXT_NUMBER.sub("", part).strip(" \t\n*#") for part in wanted)
    return "\n".join(part for part in parts if part and part.lower() not in _PLACEHOLDERS)


def with_headers(findings: str, impression: str) -> str:
    """One text, from which `section_of` gets each part back."""
    parts = zip(SECTIONS, (findings, impression), strict=True)
    return "\n\n".join(f"{name.upper()}: {text}" for name, text in parts if text.strip())
