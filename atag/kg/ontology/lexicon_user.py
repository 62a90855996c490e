"""Adds a user's table of terms to a lexicon."""

import re
from collections.abc import Container
from pathlib import Path
from typing import cast, get_args

from atag.errors import AtagError
from atag.kg.ontology.concept import LOCAL_PREFIX, AttributeType, Concept
from atag.kg.ontology.vocabulary import Vocabulary, local_id
from atag.kg.ontology.words import normal_phrase, plurals

_RID = re.compile(r"RID\d+", re.IGNORECASE)
_ROOTS = {"abnormality": "RID34785", "attribute": "RID6"}  # clinical finding, descriptor


class _UserTerms:
    """Finds or makes the concept of each row."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._members: dict[str, Container[str]] = {
            "abnormality": vocabulary.abnormalities,
            "attribute": vocabulary.attributes,
        }
        self._named = {normal_phrase(name): i for name, i in vocabulary.ids_by_name().items()}

    def concept_of(self, term: str, concept: str, kind: str, attribute_type: str) -> str:
        """`concept` is an id or a name. One that the lexicon lacks is added."""
        found = self._find(concept or term)
        if found in self._members[kind]:
            return found
        if any(found in members for members in self._members.values()):
            raise ValueError(
                f"{concept or term!r} is not an {kind}. Change the kind or the concept"
            )
        if attribute_type not in get_args(AttributeType):
            raise ValueError(f"the type must be one of {', '.join(get_args(AttributeType))}")

        vocabulary = self._vocabulary
        if found not in vocabulary.concepts:
            name = concept.removeprefix(LOCAL_PREFIX) if concept and concept != found else term
            name = term if _RID.fullmatch(name) else name
            if normal_phrase(name) in self._named:
                raise ValueError(f"{name!r} already names another concept. Give that one's id")
            vocabulary.concepts[found] = Concept(found, name, (_ROOTS[kind],))
        self._named[normal_phrase(vocabulary.concepts[found].name)] = found
        if kind == "abnormality":
            vocabulary.abnormalities[found] = None
        else:
            vocabulary.attributes[found] = cast(AttributeType, attribute_type)
        return found

    def _find(self, concept: str) -> str:
        if _RID.fullmatch(concept):
            return concept.upper()
        name = normal_phrase(concept.removeprefix(LOCAL_PREFIX))
        return self._named.get(name) or local_id(name)


def add_user_terms(vocabulary: Vocabulary, path: Path) -> None:
    from atag.tables import read_rows

    concepts = _UserTerms(vocabulary)
    added: dict[str, tuple[str, ...]] = {}
    for row in read_rows(path, required=("term", "concept", "kind"), optional=("type",)):
        term, concept = " ".join(row["term"].split()), " ".join(row["concept"].split())
        kind, attribute_type = (row.get(key, "").strip().lower() for key in ("kind", "type"))
        phrase = normal_phrase(term)
        try:
            if not any(map(str.isalnum, phrase)):
                raise ValueError("a term needs a letter or a digit")
            if kind == "ignore":
                meaning: tuple[str, ...] = ()
            elif kind in _ROOTS:
                meaning = (concepts.concept_of(term, concept, kind, attribute_type or "pattern"),)
            else:
                raise ValueError(f"the kind is {kind!r}; use abnormality, attribute or ignore")
            if added.setdefault(phrase, meaning) != meaning:
                raise ValueError("an earlier row gives it another meaning. Keep one of the two")
        except ValueError as error:
            raise AtagError(f"{path}, term {term!r}: {error}.") from error

    for phrase in added:
        for plural in plurals(phrase):
            vocabulary.terms.pop(plural, None)
    vocabulary.terms |= added
