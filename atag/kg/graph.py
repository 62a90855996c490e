"""The attributed abnormality graph (section 4 of the ATAG paper), as plain records.

Edges are undirected and listed once. Each graph's global node and the self-loops are implied.
"""

from msgspec import Struct

from atag.kg.ontology.concept import AttributeType


class Edge(Struct, frozen=True):
    """Two node names, why they are joined, and how many studies have both."""

    source: str
    target: str
    reasons: tuple[str, ...] = ()
    count: int = 0


class Attribute(Struct, frozen=True):
    """An attribute of one abnormality, and how many studies say it of that abnormality."""

    name: str
    concept: str
    type: AttributeType
    count: int
    includes: tuple[str, ...] = ()
    """The names of other attributes that count as this one."""


class Abnormality(Struct, frozen=True):
    """An abnormality, how many studies have it, and the graph of its attributes."""

    name: str
    concept: str
    count: int
    attributes: tuple[Attribute, ...] = ()
    edges: tuple[Edge, ...] = ()
    includes: tuple[str, ...] = ()
    """The names of other abnormalities that count as this one."""
    uncertain: int = 0
    """How many further studies only suspect it."""


class Graph(Struct, frozen=True):
    name: str
    abnormalities: tuple[Abnormality, ...]
    edges: tuple[Edge, ...] = ()
    all_splits: bool = False
    """Whether validation and test studies shaped it, which makes it unfit for training."""

    @property
    def names(self) -> list[str]:
        """The abnormalities, in the order of every label matrix's columns."""
        return [abnormality.name for abnormality in self.abnormalities]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each (abnormality, attribute), in the order of every attribute matrix's columns."""
        return [(a.name, b.name) for a in self.abnormalities for b in a.attributes]
