"""Why two abnormalities, or two attributes of one abnormality, are joined."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
from math import log

from atag.kg.building.tally import Tally
from atag.kg.graph import Link, Node
from atag.kg.ontology.vocabulary import Vocabulary

CO_OCCURRENCE = "co-occurrence"

_FEWEST_STUDIES = 3
_LEAST_ODDS_RATIO = 2  # in a large corpus, any association is significant
_LEAST_G = 6.63  # p = 0.01, with one degree of freedom
_ROOTS = {"RID3", "RID5", "RID6", "RID34785"}  # to hang under one of these says nothing


def above_chance(both: int, one: int, another: int, total: int) -> bool:
    """Whether two things go together, by the G-test and the odds ratio of their 2×2 table."""
    only_one, only_another, neither = one - both, another - both, total - one - another + both
    if both < _FEWEST_STUDIES or both * neither < _LEAST_ODDS_RATIO * only_one * only_another:
        return False
    cells = (
        (both, one, another),
        (only_one, one, total - another),
        (only_another, total - one, another),
        (neither, total - one, total - another),
    )
    g = 2 * sum(seen * log(seen * total / (row * column)) for seen, row, column in cells if seen)
    return g >= _LEAST_G


def infer_edges(
    concepts: Mapping[Node, str], tally: Tally, vocabulary: Vocabulary
) -> dict[Link, set[str]]:
    """The edges among the nodes of `concepts`, each with its reasons."""
    ids = vocabulary.ids_by_name(vocabulary.abnormalities)
    organs = {name: vocabulary.site(concept) for name, concept in ids.items()}

    def family(node: Node) -> set[str]:
        known = vocabulary.concepts.get(concepts[node])
        return {concepts[node], *(known.parents if known else ())} - _ROOTS

    siblings: dict[str, list[Node]] = defaultdict(list)
    for node in sorted(concepts):
        siblings[node.abnormality if node.attribute else ""].append(node)

    edges = {}
    for owner, nodes in siblings.items():
        total = tally.nodes[Node(owner)] if owner else tally.studies
        families = {node: family(node) for node in nodes}
        for one, another in combinations(nodes, 2):
            link = Link(one, another)
            reasons = set()
            if above_chance(tally.links[link], tally.nodes[one], tally.nodes[another], total):
                reasons.add(CO_OCCURRENCE)
            if not owner and organs[one.name] == organs[another.name] not in (None, "device"):
                reasons.add("shared anatomy")
            if families[one] & families[another]:
                reasons.add("RadLex parent")
            if reasons:
                edges[link] = reasons
    return edges
