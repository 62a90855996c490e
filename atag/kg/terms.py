"""What each name that a curator may type means in one graph, for Browser's saved queries."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from atag.kg.building.corrections import Corrections
from atag.kg.criteria import CriterionReader
from atag.kg.graph import Node
from atag.kg.ontology.vocabulary import Vocabulary
from atag.kg.ontology.words import plurals


class Term(Struct, frozen=True):
    kind: Literal["abnormality", "attribute"]
    name: str
    phrases: list[str]
    """In lower case, with spaces for hyphens."""
    node: str
    """The name under which the graph counts it, after merges."""
    counts: list[str]
    """Its own name, and those that are merged into it."""
    covers: list[str]
    """What a cohort finds by it. An attribute merged for one abnormality is `abnormality/name`."""
    concepts: list[str]
    """The ids of the abnormalities that it covers."""


def terms_of(vocabulary: Vocabulary, corrections: Corrections) -> Iterator[Term]:
    merged = corrections.includes({})
    reader = CriterionReader(vocabulary, merged)
    ids = vocabulary.ids_by_name(vocabulary.abnormalities)
    synonyms = defaultdict(list)
    for phrase, concepts in vocabulary.terms.items():
        if len(concepts) == 1:
            synonyms[concepts[0]].append(phrase)

    for concept in sorted({*vocabulary.abnormalities, *vocabulary.attributes}):
        name, covers = vocabulary.concepts[concept].name, sorted(reader.covered(concept))
        typed = (name, concept, *plurals(name), *synonyms[concept])
        phrases = sorted({phrase.lower().replace("-", " ") for phrase in typed})
        if concept in vocabulary.abnormalities:
            node = corrections.renamed(Node(name)).name
            counts = sorted({name, *merged.get(Node(name), ())})
            found = [ids[each] for each in covers if each in ids]
            yield Term("abnormality", name, phrases, node, counts, covers, found)
        else:
            covers += sorted(
                str(node.sibling(other))
                for node, others in merged.items()
                if node.attribute in covers
                for other in others
            )
            yield Term("attribute", name, phrases, name, [name], covers, [])
