"""A cohort's criterion in a radiologist's words, such as "moderate or large left effusion"."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import inf

from atag.errors import AtagError
from atag.kg.graph import Node
from atag.kg.names import suggestion
from atag.kg.ontology.vocabulary import Vocabulary, lineage
from atag.kg.ontology.words import normal_phrase, singulars

_FILLERS = {"a", "an", "the", "any", "of", "in", "at", "on", ":"}
_JOINTS = {"or": "or", "/": "or", ",": ","}
_LONGEST = 40  # words
_LONGEST_TEXT = 1000  # characters

_NUMBER = r"\d*\.?\d+"
_UNIT = r"(?:mm|cm|millimet(?:er|re)s?|centimet(?:er|re)s?)\b"
_BOUNDS = {
    ">=": r"at least|no (?:less|smaller) than|(?:greater|more|larger) than or equal to|>=|≥",
    "<=": r"at most|up to|no (?:more|larger) than|(?:less|smaller) than or equal to|<=|≤",
    ">": r"over|above|exceeding|(?:greater|larger|bigger|more) than|>",
    "<": r"under|below|(?:smaller|less) than|<",
}
_SIZE = re.compile(
    rf"(?:\b(?:measuring|sized?)\s+)?(?:(?P<bound>{'|'.join(_BOUNDS.values())})\s*"
    rf"|(?:(?:between|from)\s+)?(?P<least>{_NUMBER})\s*(?P<first>{_UNIT})?\s*(?:-|–|to|and)\s*)?"
    rf"(?<![\w.,])(?P<value>{_NUMBER})[\s-]*(?P<unit>{_UNIT})"
    r"(?:\s+(?:or|and)\s+(?:(?P<up>more|larger|greater|bigger|over|above)"
    r"|(?P<down>less|smaller|under|below))\b(?!\s*(?:\.?\d|than)))?",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class SizeRange:
    """In millimetres."""

    least: float = 0
    most: float = inf
    inclusive: bool = True

    def __str__(self) -> str:
        if self.most == inf:
            return f"{'at least' if self.inclusive else 'over'} {self.least:g} mm"
        if not self.least:
            return f"{'at most' if self.inclusive else 'under'} {self.most:g} mm"
        return f"{self.least:g}{f' to {self.most:g}' * (self.most != self.least)} mm"


@dataclass(frozen=True, slots=True)
class Criterion:
    """Met by a finding that has one of the names, an attribute from each set, and the sizes."""

    abnormalities: frozenset[str]
    attributes: tuple[frozenset[str], ...]
    sizes: tuple[SizeRange, ...] = ()

    def names(self, attribute: str) -> bool:
        return any(attribute in group for group in self.attributes)

    def __str__(self) -> str:
        parts = (*map(_some, (self.abnormalities, *self.attributes)), *map(str, self.sizes))
        return "; ".join(parts)


def _some(names: frozenset[str], shown: int = 8) -> str:
    more = f" or {len(names) - shown} more" if len(names) > shown else ""
    return " or ".join(sorted(names)[:shown]) + more


class CriterionReader:
    def __init__(
        self, vocabulary: Vocabulary, merged: Mapping[Node, set[str]], *, exact: bool = False
    ) -> None:
        """Unless `exact`, a concept covers its subtypes, and either side covers bilateral."""
        self._vocabulary = vocabulary
        self._merged = merged
        self._exact = exact
        self._covered: dict[str, set[str]] = defaultdict(set)
        for concept in (*vocabulary.abnormalities, *vocabulary.attributes):
            for above in [concept] if exact else lineage(concept, vocabulary.concepts):
                self._covered[above].add(concept)
        self._phrases: dict[str, tuple[str, ...]] = {
            normal_phrase(name): (concept,)
            for concept in self._covered
            for name in (concept, vocabulary.concepts[concept].name)
        } | {term: concepts for term, concepts in vocabulary.terms.items() if concepts}

    def covered(self, concept_id: str) -> frozenset[str]:
        """The names that count as an abnormality or an attribute, its own among them."""
        concepts = self._covered.get(concept_id, set())
        names = {self._vocabulary.concepts[concept].name for concept in concepts}
        if not concepts.isdisjoint(self._vocabulary.abnormalities):
            names.update(*(self._merged.get(Node(name), ()) for name in names))
        elif not self._exact and names & {"left", "right"}:
            names.add("bilateral")
        return frozenset(names)

    def read(self, text: str) -> Criterion:
        abnormalities: list[set[str]] = []
        attributes: list[set[str]] = []
        words, sizes = split_sizes(text[:_LONGEST_TEXT])
        if len(text) > _LONGEST_TEXT or len(words.split()) > _LONGEST:
            raise AtagError(f"A criterion can have {_LONGEST} words at most. Name one finding.")
        if re.search(r"[<>≤≥=]|(?<![\w.])\d", words):
            raise AtagError(
                f"The size in {text!r} is unclear. Write it as in 'nodule over 6 mm', "
                "'mass at least 3.5 cm' or 'nodule between 6 and 8 mm'."
            )
        # Sizes have their own joints, as in "over 6 mm and under 3 cm".
        for choices in self._choices(re.sub(r"\band\b", " ", words) if sizes[1:] else words):
            is_abnormality = [
                not self._covered[choice].isdisjoint(self._vocabulary.abnormalities)
                for choice in choices
            ]
            if any(is_abnormality) != all(is_abnormality):
                raise _ambiguous(text)
            names = {name for choice in choices for name in self.covered(choice)}
            (abnormalities if all(is_abnormality) else attributes).append(names)
        if len(abnormalities) != 1:
            raise AtagError(
                f"{text!r} names {len(abnormalities) or 'no'} abnormalities. Give each its own "
                "--with or --without, or join alternatives with `or`, as in 'left nodule or mass'."
            )

        [names] = abnormalities
        for group in attributes:
            group.update(*(self._merged.get(Node(a, b), ()) for a in names for b in group))
        return Criterion(frozenset(names), tuple(map(frozenset, attributes)), sizes)

    def _choices(self, text: str) -> list[list[str]]:
        """Lists of concepts. One of each list must hold."""
        kinds = self._vocabulary.attributes
        groups: list[list[str]] = []  # from the end, where `or` shows what a comma means
        following: tuple[str, ...] = ()
        joint = ""
        for lead, concepts in reversed(list(self._terms(text))):
            if joint == "or" and (len(concepts), len(following)) != (1, 1):
                raise _ambiguous(text)
            listed = joint == "," and len(groups[-1]) > 1 and len(concepts) == 1
            if joint == "or" or (listed and kinds.get(concepts[0]) == kinds.get(following[0])):
                groups[-1] += concepts
            else:
                groups += ([concept] for concept in concepts)
            joint, following = lead, concepts
        if joint == "or":
            raise _ambiguous(text)
        return groups[::-1]

    def _terms(self, text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
        """The concepts of each longest phrase, after the `or` or comma that leads to it, if any."""
        words = normal_phrase(text).split()
        joint = ""
        while words:
            length, concepts = self._longest_phrase(words)
            if concepts:
                yield joint, concepts
                joint = ""
            elif words[0] in _JOINTS:
                joint = _JOINTS[words[0]]
            elif words[0] not in _FILLERS:
                guess = suggestion(words[0], self._vocabulary.terms)
                raise AtagError(
                    f"{words[0]!r} in {text!r} is not an abnormality or attribute.{guess} "
                    "Name one finding, and give what must be absent to --without."
                )
            words = words[length:]
        if joint == "or":
            raise _ambiguous(text)

    def _longest_phrase(self, words: list[str]) -> tuple[int, tuple[str, ...]]:
        for length in range(len(words), 0, -1):
            phrase = " ".join(words[:length])
            for form in (phrase, *singulars(phrase)):
                if form in self._phrases and phrase not in _FILLERS:
                    return length, self._phrases[form]
        return 1, ()


def _ambiguous(text: str) -> AtagError:
    return AtagError(
        f"It is unclear what `or` joins in {text!r}. Put it between two attributes or between "
        "two abnormalities, as in 'moderate or large left effusion'."
    )


def split_sizes(text: str) -> tuple[str, tuple[SizeRange, ...]]:
    """The text without its sizes, and those.

    >>> rest, [size] = split_sizes("nodule over 0.6 cm")
    >>> rest.strip(), str(size)
    ('nodule', 'over 6 mm')
    """
    return _SIZE.sub(" ", text), tuple(map(_range, _SIZE.finditer(text)))


def _range(match: re.Match[str]) -> SizeRange:
    value = _millimetres(match["value"], match["unit"])
    if match["least"]:
        least = _millimetres(match["least"], match["first"] or match["unit"])
        return SizeRange(min(least, value), max(least, value))
    stated = (match["bound"] or "").lower()
    signs = (sign for sign, words in _BOUNDS.items() if re.fullmatch(words, stated))
    sign = next(signs, ">=" if match["up"] else "<=" if match["down"] else "=")
    return SizeRange(0 if "<" in sign else value, inf if ">" in sign else value, "=" in sign)


def _millimetres(number: str, unit: str) -> float:
    return round(float(number) * (10 if unit.lower().startswith("c") else 1), 6)
