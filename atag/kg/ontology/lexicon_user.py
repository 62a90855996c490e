"""Adds a user's table of terms to a lexicon."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from atag.errors import AtagError
from atag.kg.ontology.concept import LOCAL_PREFIX, AttributeType, Concept
from atag.kg.ontology.vocabulary import Vocabulary, local_id
from atag.kg.ontology.words import normal_phrase, plurals

_RID = re.compile(r"RID\d+", re.IGNORECASE)
_ROOTS = {"abnormality": "RID34785", "attribute": "RID6"}  # clinical finding, descriptor


class _Concepts:
    """The concepts of one kind, to which a row adds its own if it is new."""

    def __init__(self, vocabulary: Vocabulary, kind: str) -> None:
        self._vocabulary, self._kind = vocabulary, kind
        self._members: dict[str, Any] = (
            vocabulary.abnormalities if kind == "abnormality" else vocabulary.attributes
        )
        names = vocabulary.ids_by_name(self._members)
        self._named = {normal_phrase(name): concept for name, concept in names.items()}

    def find_or_add(self, term: str, concept: str, attribute_type: str) -> str:
        """`concept` is an id or a name, by default the term itself."""
        concepts = self._vocabulary.concepts
        if _RID.fullmatch(concept):
            found = concept.upper()
            name = concepts[found].name if found in concepts else term
        else:
            name = concept.removeprefix(LOCAL_PREFIX) or term
            found = self._named.get(normal_phrase(name)) or self._unused_id(name)
        if found in self._members:
            return found
        name = "".join(filter(str.isprintable, name))
        if found in self._vocabulary.abnormalities or found in self._vocabulary.attributes:
            raise ValueError(f"{found} is not an {self._kind}. Change the kind or the concept")
        if self._named.setdefault(normal_phrase(name), found) != found:
            raise ValueError(f"{name!r} already names another concept. Give that one's id")
        if attribute_type not in get_args(AttributeType):
            raise ValueError(f"the type must be one of {', '.join(get_args(AttributeType))}")
        concepts.setdefault(found, Concept(found, name, (_ROOTS[self._kind],)))
        self._members[found] = attribute_type if self._kind == "attribute" else None
        return found

    def _unused_id(self, name: str) -> str:
        taken = local_id(name) in self._vocabulary.concepts  # by the other kind
        return local_id(f"{name} {self._kind}" if taken else name)


def add_user_terms(
    vocabulary: Vocabulary, rows: Iterable[Mapping[str, str]], source: str = ""
) -> None:
    """`source` names the rows' file in errors."""
    concepts = {kind: _Concepts(vocabulary, kind) for kind in _ROOTS}
    added: dict[str, tuple[str, ...]] = {}
    for row in rows:
        term, concept = " ".join(row["term"].split()), " ".join(row["concept"].split())
        kind, attribute_type = (row.get(key, "").strip().lower() for key in ("kind", "type"))
        phrase = normal_phrase(term)
        try:
            if not any(map(str.isalnum, phrase)):
                raise ValueError("a term needs a Latin letter or a digit")
            if kind == "ignore":
                meaning: tuple[str, ...] = ()
            elif kind in _ROOTS:
                meaning = (concepts[kind].find_or_add(term, concept, attribute_type or "pattern"),)
            else:
                raise ValueError(f"the kind is {kind!r}; use abnormality, attribute or ignore")
            if added.setdefault(phrase, meaning) != meaning:
                raise ValueError("an earlier row gives it another meaning. Keep one of the two")
        except ValueError as error:
            where = f"{source}, term" if source else "Term"
            raise AtagError(f"{where} {term!r}: {error}.") from error

    for phrase in added:
        for plural in plurals(phrase):
            vocabulary.terms.pop(plural, None)
    vocabulary.terms |= added
