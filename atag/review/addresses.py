"""The addresses of the review page's views. They are relative, and so keep the link's secret."""

from collections.abc import Mapping
from typing import Annotated, TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec import Meta, Struct

from atag.errors import AtagError
from atag.kg.graph import Link, Node
from atag.review.queues import Kind, Subject, kind_of, names_of

Parsed = TypeVar("Parsed")
Whole = Annotated[int, Meta(ge=0, lt=2**31)]


class Place(Struct, frozen=True):
    """The parameters of an address, other than those of a `Query`."""

    graph: str = ""
    at: Whole = 0
    """Where in a list to start."""
    key: Whole = 0
    """A study's. Its id would stay in the browser's history."""
    kind: Kind = "abnormalities"
    find: str = ""
    decided: bool = False
    abnormality: str = ""
    attribute: str = ""
    other: str = ""

    @property
    def subject(self) -> Subject | None:
        if not self.abnormality:
            return None
        node = Node(self.abnormality, self.attribute)
        return Link.between(node, node.sibling(self.other)) if self.other else node


def address(view: str, /, **parameters: object) -> str:
    return f"{view}?{urlencode({name: value for name, value in parameters.items() if value})}"


def subject_address(graph: str, subject: Subject) -> str:
    return address("queue", graph=graph, kind=kind_of(subject), **names_of(subject))


def parsed(parameters: Mapping[str, str], kind: type[Parsed]) -> Parsed:
    try:
        return msgspec.convert(dict(parameters), kind, strict=False)
    except msgspec.ValidationError as error:
        raise AtagError(f"This address is not valid: {error}.") from None
