"""Terms and the concepts that they name, as each source of the lexicon fills them in."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from atag.kg.ontology.concept import LOCAL_PREFIX, AttributeType, Concept
from atag.kg.ontology.words import normal_phrase


def local_id(name: str) -> str:
    return LOCAL_PREFIX + normal_phrase(name).replace(" ", "-")


def lineage(concept_id: str, concepts: dict[str, Concept]) -> Iterator[str]:
    """A concept and its is-a ancestors, nearest first."""
    found = [concept_id]
    for known in found:
        if known in concepts:
            yield known
            found += [parent for parent in concepts[known].parents if parent not in found]


class Vocabulary(Struct):
    concepts: dict[str, Concept] = {}
    """Every concept that a finding or attribute can name, and their ancestors."""
    abnormalities: dict[str, str | None] = {}
    """The concepts that are abnormalities, each with its organ."""
    attributes: dict[str, AttributeType] = {}
    """The concepts that are attributes, each with its type."""
    terms: dict[str, tuple[str, ...]] = {}
    """Each phrase in normal form, with the concepts that it names. None at all means ignore."""

    def site(self, concept_id: str) -> str | None:
        """An abnormality's organ, such as `lung`, `pleura` or `bone`; `device` for a device."""
        return self.abnormalities.get(concept_id)

    def ids_by_name(self, ids: Iterable[str] | None = None) -> dict[str, str]:
        """Look up `ids`, by default every attribute and abnormality, by name."""
        ids = (*self.attributes, *self.abnormalities) if ids is None else ids
        return {self.concepts[concept_id].name: concept_id for concept_id in ids}
