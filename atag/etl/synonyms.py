"""The other ways in which reports say each name, for the pages' search fields."""

from collections import defaultdict
from itertools import product

from atag.extract.rulebook import rules
from atag.kg.ontology.vocabulary import Vocabulary
from atag.kg.ontology.words import expand


def synonyms(vocabulary: Vocabulary) -> dict[str, list[str]]:
    """By name: the lexicon's terms, and what the grammar puts together, as in "enlarged heart"."""
    phrases = defaultdict(list)
    for term, concepts in vocabulary.terms.items():
        if len(concepts) == 1:
            phrases[vocabulary.concepts[concepts[0]].name].append(term)
    for name, rule in rules("findings")["composed"].items():
        phrases[name] += map(" ".join, product(expand(rule["qualities"]), expand(rule["parts"])))
    return dict(phrases)
