"""The hand-made graph of Zhang et al. 2020 (arXiv 2002.08277): 20 nodes, a clique per organ."""

from itertools import combinations

from atag.kg.building.facts import NORMAL, Facts
from atag.kg.building.tally import Tally, assemble
from atag.kg.graph import ZHANG, Graph, Link, Node
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.vocabulary import Vocabulary, lineage, local_id

_DEVICE = "medical device"
_OTHER = "other finding"

# Each clique's nodes, with the abnormalities that they stand for. Subtypes follow their parent.
_CLIQUES: tuple[dict[str, tuple[str, ...]], ...] = (
    {NORMAL: ()},
    {"cardiomegaly": ("cardiomegaly",)},
    {"scoliosis": ("scoliosis", "degenerative change", "spondylosis", "osteophyte")},
    {"fracture": ("fracture",)},
    {
        "effusion": ("pleural effusion",),
        "thickening": ("pleural thickening",),
        "pneumothorax": ("pneumothorax",),
    },
    {"hernia": ("hernia",), "calcinosis": ("calcification",)},
    {
        "emphysema": ("emphysema",),
        "pneumonia": ("pneumonia", "infiltrate", "consolidation"),
        "edema": ("pulmonary edema",),
        "atelectasis": ("atelectasis",),
        "cicatrix": ("scar",),
        "opacity": ("opacity",),
        "lesion": ("lesion", "nodule", "mass"),
    },
    {
        "airspace disease": ("airspace disease",),
        "hypoinflation": ("hypoinflation", "hyperinflation"),
    },
    {_DEVICE: (_DEVICE,)},
    {_OTHER: ()},
)


def zhang_graph(facts: Facts, vocabulary: Vocabulary) -> Graph:
    """Every abnormality of the vocabulary counts as exactly one of its nodes.

    Only the chest lexicon's follow their ancestors. RadLex covers the whole body, and there
    Alzheimer disease is a degenerative change, and a Chiari malformation a hernia.
    """
    chest = Lexicon.builtin().abnormalities
    ids = vocabulary.ids_by_name(vocabulary.abnormalities)
    members = {
        name: [ids[member] for member in names if member in ids]
        for clique in _CLIQUES
        for name, names in clique.items()
    }
    homes = {concept: name for name, concepts in members.items() for concept in concepts}
    includes: dict[Node, set[str]] = {Node(name): set() for name in members}
    for name, concept in ids.items():
        ancestry = lineage(concept, vocabulary.concepts) if concept in chest else ()
        above = (homes[ancestor] for ancestor in ancestry if ancestor in homes)
        home = next(above, _DEVICE if vocabulary.site(concept) == "device" else _OTHER)
        if name != home:
            includes[Node(home)].add(name)

    concepts = {Node(name): next(iter(own), local_id(name)) for name, own in members.items()}
    edges = {
        Link.between(Node(one), Node(another)): {"shared anatomy"}
        for clique in _CLIQUES
        for one, another in combinations(clique, 2)
    }
    tally = Tally(facts.with_normal().including(includes))
    return assemble(ZHANG, concepts, includes, edges, tally, vocabulary)
