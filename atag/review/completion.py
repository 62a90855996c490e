"""Names to offer: those that match what was typed or, before that, the likeliest."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from msgspec import Struct

from atag.etl.synonyms import synonyms
from atag.kg.graph import Graph, Link, Node
from atag.kg.ontology.concept import Concept
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.words import normal_form, singulars
from atag.review.session import CachedDerivation

Purpose = Literal["abnormality", "attribute", "ignore", "merge", "link", "remap"]
_OFFERED = 12


class Choice(Struct, frozen=True):
    value: str
    name: str
    hint: str


class _Phrase(NamedTuple):
    words: str
    """With a space before each."""
    value: str
    synonym: str
    """As it is spelled, or empty for the value's own name."""
    outside_chest: bool = False


def choices(
    derivation: CachedDerivation, graph: str, purpose: Purpose, typed: str, node: Node
) -> list[Choice]:
    """For a field that takes an abnormality or an attribute, or for a verb on `node`."""
    if purpose == "remap":
        return _concepts(derivation, graph, typed, node)
    hints: dict[str, str] = {}
    if purpose in ("abnormality", "attribute"):
        hints = _matches(_names(derivation, graph, attributes=purpose == "attribute"), typed)
    elif purpose in ("merge", "link"):
        hints = (_to_link if purpose == "link" else _to_merge)(derivation, graph, node)
        if typed:
            found = _matches(_names(derivation, graph, attributes=bool(node.attribute)), typed)
            # A node can be merged into one that the graph lacks, and linked only to one it has.
            others = [name for name in found if name not in hints and name != node.name]
            hints = {name: hints[name] for name in found if name in hints}
            hints |= dict.fromkeys(others if purpose == "merge" else (), "not in the graph")
    return [Choice(name, name, hint) for name, hint in hints.items()][:_OFFERED]


def _to_link(derivation: CachedDerivation, name: str, node: Node) -> dict[str, str]:
    """Those most often seen with it come first."""
    graph, together = derivation.graph(name), derivation.tally(name).links
    links = {Link.between(node, other): other.name for other in _siblings(graph, node)}
    new = sorted(links.keys() - graph.links.keys(), key=lambda link: (-together[link], link))
    return {links[link]: f"{together[link]:,} with both" for link in new}


def _to_merge(derivation: CachedDerivation, name: str, node: Node) -> dict[str, str]:
    """Those of the same organ or type, with the same parent, or spelled alike come first."""
    graph, lexicon = derivation.graph(name), derivation.lexicon(derivation.sources(name))
    kinds = lexicon.attributes if node.attribute else lexicon.abnormalities
    ids, records = lexicon.ids_by_name(kinds), graph.nodes

    def family(name: str) -> set[str]:
        return {ids[name], *lexicon.concepts[ids[name]].parents} if name in ids else set()

    def likeness(other: Node) -> float:
        same_kind = kinds.get(ids.get(node.name, "")) == kinds.get(ids.get(other.name, ""))
        related = bool(family(node.name) & family(other.name))
        return same_kind + related / 2 + SequenceMatcher(None, node.name, other.name).ratio()

    alike = sorted(_siblings(graph, node), key=likeness, reverse=True)
    return {other.name: f"in {records[other].count:,}" for other in alike}


def _siblings(graph: Graph, node: Node) -> list[Node]:
    return [other for other in graph.nodes if other == node.sibling(other.name) != node]


def _concepts(derivation: CachedDerivation, graph: str, typed: str, node: Node) -> list[Choice]:
    """Before anything is typed: concepts of the node's name, then its parents and siblings."""
    concepts = derivation.concepts

    def phrases() -> list[_Phrase]:
        return [
            _Phrase(_spaced(phrase), concept.id, "" if phrase == concept.name else phrase)
            for concept in concepts.values()
            if not concept.obsolete
            for phrase in (concept.name, concept.id, *concept.synonyms)
        ]

    def choice(concept: Concept) -> Choice:
        parents = (concepts[parent].name for parent in concept.parents if parent in concepts)
        return Choice(concept.id, concept.name, " · ".join([concept.id, *parents][:2]))

    known = derivation.remember("concept names", derivation.lexicon_version, phrases)
    found = list(_matches(known, typed or node.name))
    record = derivation.graph(graph).nodes.get(node)
    own = concepts.get(record.concept) if record else None
    if own and not typed:
        siblings = (c.id for c in concepts.values() if set(own.parents).intersection(c.parents))
        found = [*found[: _OFFERED // 2], *own.parents, *siblings]
    offered = [concepts[id] for id in dict.fromkeys(found) if concepts.get(id) not in (None, own)]
    return [choice(concept) for concept in offered[:_OFFERED]]


def _names(derivation: CachedDerivation, graph: str, *, attributes: bool) -> list[_Phrase]:
    def phrases() -> list[_Phrase]:
        lexicon, chest = derivation.lexicon(derivation.sources(graph)), Lexicon.builtin().concepts
        ids = lexicon.ids_by_name(lexicon.attributes if attributes else lexicon.abnormalities)
        said = synonyms(lexicon)
        return [
            _Phrase(_spaced(phrase), name, "" if phrase == name else phrase, concept not in chest)
            for name, concept in ids.items()
            for phrase in (name, *said.get(name, ()))
        ]

    return derivation.remember(("names", graph, attributes), derivation.lexicon_version, phrases)


def _spaced(phrase: str) -> str:
    """Also without the start of a British spelling, such as "oed"."""
    return " " + " ".join(re.sub("[ao]e", "e", normal_form(phrase)).replace("-", " ").split())


def _matches(phrases: Iterable[_Phrase], typed: str) -> dict[str, str]:
    """Best first, each value whose phrase has a word for each typed one, with that synonym."""
    whole = _spaced(typed)
    exact, starts = {whole, *singulars(whole)}, [f" {word}" for word in whole.split()]
    found = [p for p in phrases if p.words in exact or all(map(p.words.__contains__, starts))]
    found.sort(key=lambda p: (p.words not in exact, p.outside_chest, bool(p.synonym), len(p.words)))
    best: dict[str, str] = {}
    for phrase in found:
        best.setdefault(phrase.value, phrase.synonym)
    return best
