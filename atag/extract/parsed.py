"""A statement as the grammar leaves it, for the steps that look across a whole report."""

from msgspec import Struct

from atag.extract.finding import Finding, Span

STRANGE = ("unknown", "alarming")
"""The topics of a statement with words that nothing knows."""


class Statement(Struct, gc=False):
    section: str
    start: int
    end: int
    findings: list[Finding]
    unread: list[Span]
    topics: frozenset[str]
    """As in `grammar.parser.Parse`."""
