"""Concepts and the relations among them."""

from typing import Literal

from msgspec import Struct

AttributeType = Literal["side", "place", "size", "change", "pattern"]
"""`size` covers severity too."""

LOCAL_PREFIX = "local:"


class Concept(Struct, frozen=True, omit_defaults=True):
    """A RadLex class (`RID…`), or one of ours or the user's (`local:…`) under a RadLex parent."""

    id: str
    name: str
    parents: tuple[str, ...] = ()
    synonyms: tuple[str, ...] = ()
    definition: str = ""
    obsolete: bool = False

    @property
    def local(self) -> bool:
        return self.id.startswith(LOCAL_PREFIX)


class Relation(Struct, frozen=True):
    """A link other than is-a, such as `Part_Of`, between two concept ids."""

    source: str
    name: str
    target: str


class Ontology(Struct, frozen=True):
    version: str
    concepts: dict[str, Concept]
    relations: tuple[Relation, ...] = ()
