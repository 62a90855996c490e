"""A finding's words in a statement."""

from atag.extract.finding import Modifier
from atag.extract.symbols import Symbol


class Mention(Symbol):
    """A finding at one place in a statement, from its `first` symbol to its `last`."""

    __slots__ = ("denied", "first", "implied", "last")

    def __init__(self, finding: Symbol, first: int, last: int) -> None:
        self.role, self.name, self.noun = finding.role, finding.name, finding.noun
        self.concept, self.site, self.keys = finding.concept, finding.site, finding.keys
        self.modifier, self.type = None, ""
        self.first, self.last = first, last
        self.implied: list[Modifier] = []  # as the side is in "elevation of the left diaphragm"
        self.denied = False  # by its own words, as in "normal heart size"
