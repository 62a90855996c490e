"""Every query. Those in `ladybug/` and `neo4j/` are one store's schema and bulk load."""

from functools import cache
from importlib.resources import files


@cache
def statement(name: str, **identifiers: str) -> str:
    """The text of `name`.cypher.

    Labels and relationship types cannot be parameters, so `<Label>` stands for one.
    `identifiers` come from the schema alone: values always travel as parameters.
    """
    text = (files(__name__) / f"{name}.cypher").read_text(encoding="utf-8")
    for placeholder, identifier in identifiers.items():
        text = text.replace(f"<{placeholder}>", identifier)
    return text


def statements(name: str) -> list[str]:
    return [text for text in statement(name).split(";\n") if text.strip()]
