"""A small ontology and graph."""

from atag.kg.graph import Abnormality, Attribute, Edge, Graph
from atag.kg.ontology.concept import Concept, Ontology, Relation

ONTOLOGY = Ontology(
    "test",
    {
        concept.id: concept
        for concept in (
            Concept("RID1", "finding"),
            Concept("RID2", "effusion", ("RID1",), ("fluid", "Erguß"), "Fluid in a cavity."),
            Concept("RID3", "left", ("RID404",)),
            Concept("RID4", "pleura", obsolete=True),
            Concept("local:big-heart", "big heart", ("RID1",)),
        )
    },
    (Relation("RID2", "Anatomical_Site", "RID4"), Relation("RID2", "May_Cause", "RID404")),
)

EFFUSION = Abnormality(
    "effusion",
    "RID2",
    9,
    (Attribute("small", "RID5", "size", 3, ("tiny",)), Attribute("left", "RID3", "side", 4)),
    (Edge("small", "left", ("co-occurrence",), 2),),
    includes=("fluid",),
    uncertain=2,
)
GRAPH = Graph(
    "iu",
    (EFFUSION, Abnormality("big heart", "local:big-heart", 5)),
    (Edge("effusion", "big heart", ("co-occurrence", "curator"), 3),),
)
