"""Widens a lexicon with RadLex's names, without changing what its own terms find."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from atag.kg.ontology.concept import Concept, Ontology
from atag.kg.ontology.lexicon_chest import read_chest_file
from atag.kg.ontology.vocabulary import Vocabulary, lineage
from atag.kg.ontology.words import expand, normal_phrase, plurals

_LONGEST_NAME = 5  # words; longer names are descriptions that nobody dictates


def _parts(words: list[str]) -> Iterator[str]:
    for start in range(len(words)):
        for end in range(start + 1, len(words) + 1):
            yield " ".join(words[start:end])


class _Screen:
    """Tells which RadLex names are safe to look for in a report."""

    def __init__(self, vocabulary: Vocabulary, endings: str, misleading: str) -> None:
        self._endings = tuple(endings.split())
        self._misleading = set(expand(misleading))
        self._known: set[str] = set()
        self._protected: set[str] = set()
        for term, ids in vocabulary.terms.items():
            self._known.update((term, *plurals(term)))
            if any(
                i in vocabulary.abnormalities or vocabulary.attributes[i] == "side" for i in ids
            ):
                self._protected.update((term, *plurals(term)))

    def admits(self, term: str, *, attribute: bool) -> bool:
        words = term.split()
        if term in self._misleading or term in self._known or not "".join(words).isalpha():
            return False
        if len(words) == 1:
            return len(term) > 5 and term.endswith(self._endings)
        # A longer name would hide the terms inside it.
        hidden = self._known if attribute else self._protected
        return (
            len(words) <= _LONGEST_NAME
            and len(term) > 6
            and hidden.isdisjoint(_parts(words))
            and not self._known.issuperset(words)
        )


def _bare(concept: Concept) -> Concept:
    return Concept(concept.id, concept.name, concept.parents)


def add_radlex(vocabulary: Vocabulary, ontology: Ontology) -> None:
    rules = read_chest_file("widening")
    branches = rules["branches"]
    screen = _Screen(vocabulary, rules["technical_endings"], rules["misleading"])
    sites = dict(vocabulary.abnormalities)
    taken = set(vocabulary.ids_by_name())

    for rid, concept in sorted(ontology.concepts.items()):
        ancestry = list(lineage(rid, ontology.concepts))
        kind: Any = next((branches[above] for above in ancestry if above in branches), "none")
        known = rid in sites or rid in vocabulary.attributes
        if known:  # a user's file may have named it, without knowing where it hangs
            vocabulary.concepts[rid] = replace(vocabulary.concepts[rid], parents=concept.parents)
        else:
            attribute = kind not in ("abnormality", "device")
            if kind == "none" or rid in branches or concept.obsolete or concept.name in taken:
                continue
            terms = [
                term
                for term in map(normal_phrase, (concept.name, *concept.synonyms))
                if term not in vocabulary.terms and screen.admits(term, attribute=attribute)
            ]
            if not terms:
                continue
            taken.add(concept.name)
            vocabulary.terms |= dict.fromkeys(terms, (rid,))
            if attribute:
                vocabulary.attributes[rid] = kind
            else:
                inherited = next((sites[above] for above in ancestry if above in sites), None)
                vocabulary.abnormalities[rid] = "device" if kind == "device" else inherited
        for above in ancestry:
            vocabulary.concepts.setdefault(above, _bare(ontology.concepts[above]))
