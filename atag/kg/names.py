"""The lexicon's name for what a user typed: any letter case, a synonym, a plural or an id."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from atag.errors import AtagError
from atag.kg.graph import Node
from atag.kg.ontology.vocabulary import Vocabulary
from atag.kg.ontology.words import normal_phrase, singulars


def find_name(typed: str, ids: Collection[str], vocabulary: Vocabulary) -> str | None:
    """The name of the one among `ids` that is meant."""
    phrase = normal_phrase(typed)
    names = {normal_phrase(name): concept for name, concept in vocabulary.ids_by_name(ids).items()}
    candidates: list[tuple[str, ...]] = [(typed.strip(),), (typed.strip().upper(),)]
    for form in (phrase, *singulars(phrase)):
        candidates += [(names.get(form, ""),), vocabulary.terms.get(form, ())]
    meant = next((found[0] for found in candidates if len(found) == 1 and found[0] in ids), None)
    return vocabulary.concepts[meant].name if meant else None


def suggestion(typed: str, names: Iterable[str]) -> str:
    close = get_close_matches(typed[:100].lower(), names, cutoff=0.7)
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""


def require_name(typed: str, kind: str, ids: Collection[str], vocabulary: Vocabulary) -> str:
    if name := find_name(typed, ids, vocabulary):
        return name
    guess = suggestion(typed, vocabulary.ids_by_name(ids))
    raise AtagError(
        f"No {kind} is named {typed[:100]!r}.{guess} "
        "A new one is added under Phrases on the review page, or with: atag-kg build --lexicon CSV"
    )


def node_named(abnormality: str, attribute: str, vocabulary: Vocabulary) -> Node:
    return Node(
        require_name(abnormality, "abnormality", vocabulary.abnormalities, vocabulary),
        attribute and require_name(attribute, "attribute", vocabulary.attributes, vocabulary),
    )


def sibling_named(node: Node, typed: str, vocabulary: Vocabulary) -> Node:
    """Another abnormality or, beside an attribute, another attribute of the same abnormality."""
    return node_named(*node.sibling(typed), vocabulary)


def concept_of(node: Node, vocabulary: Vocabulary) -> str:
    ids = vocabulary.attributes if node.attribute else vocabulary.abnormalities
    return vocabulary.ids_by_name(ids)[node.name]
