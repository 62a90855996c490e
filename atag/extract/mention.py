"""A finding's words in a statement."""

from dataclasses import dataclass, field

from atag.extract.finding import Modifier
from atag.extract.symbols import Symbol


@dataclass(slots=True, eq=False)
class Mention(Symbol):
    """A finding at one place in a statement, from its `first` symbol to its `last`."""

    first: int = 0
    last: int = 0
    implied: list[Modifier] = field(default_factory=list)
    """Attributes inside those words, as in "elevation of the left hemidiaphragm"."""
    denied: bool = False
    """Whether the words themselves deny it, as in "normal heart size"."""

    def __post_init__(self) -> None:
        pass  # the keys are those of the finding

    @classmethod
    def of(cls, finding: Symbol, first: int, last: int) -> "Mention":
        name, concept, site, keys = finding.name, finding.concept, finding.site, finding.keys
        return cls("finding", name, concept, site, None, finding.noun, keys, "", first, last)
