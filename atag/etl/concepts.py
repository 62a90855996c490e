"""Every concept that a workspace knows."""

import sqlalchemy as sa
from msgspec.structs import replace

from atag.etl.catalogue.datasets import list_datasets, read_lexicon, read_ontology
from atag.kg.ontology.concept import Concept, Ontology
from atag.kg.ontology.lexicon import Lexicon


def workspace_ontology(catalogue: sa.Connection) -> Ontology:
    """RadLex, if it was given, and the lexicons' concepts that it lacks, such as the local ones."""
    concepts: dict[str, Concept] = dict(Lexicon.builtin().concepts)
    for dataset in reversed(list_datasets(catalogue)):
        concepts |= read_lexicon(catalogue, dataset.name).concepts
    radlex = read_ontology(catalogue) or Ontology("chest lexicon", {})
    return replace(radlex, concepts=dict(sorted((concepts | radlex.concepts).items())))
