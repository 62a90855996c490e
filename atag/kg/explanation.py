"""What `explain` answers. Its examples are report text, and so patient data."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from atag.kg.curation import Decision
from atag.kg.ontology.concept import Concept


class Meaning(Struct, frozen=True):
    """A node's place in RadLex."""

    name: str
    concept: str
    local: bool
    definition: str
    parents: list[str]
    includes: list[str]

    @classmethod
    def of(
        cls, name: str, concept_id: str, includes: Iterable[str], concepts: Mapping[str, Concept]
    ) -> "Meaning":
        concept = concepts.get(concept_id) or Concept(concept_id, name)
        parents = [f"{concepts[p].name} ({p})" if p in concepts else p for p in concept.parents]
        return cls(name, concept.id, concept.local, concept.definition, parents, sorted(includes))

    def lines(self) -> Iterator[str]:
        yield f"{self.name}: {self.concept}" + (", not in RadLex" if self.local else "")
        for label, value in (
            ("Is a", "; ".join(self.parents)),
            ("Definition", " ".join(self.definition.split())),
            ("Includes", ", ".join(self.includes)),
        ):
            if value:
                yield f"  {label}: {value}"


class Example(Struct, frozen=True):
    study: str
    sentences: tuple[str, ...]
    words: tuple[str, ...] = ()
    """Those of the sentences that name the finding."""

    def __repr__(self) -> str:
        return f"<Example with {len(self.sentences)} of a report's sentences>"


class Evidence(Struct, frozen=True):
    """The studies of one dataset whose text, or whose annotations, give one status."""

    dataset: str
    origin: str
    status: str
    studies: int
    examples: list[Example]

    def lines(self) -> Iterator[str]:
        count = f"{self.studies:,} {'study' if self.studies == 1 else 'studies'}"
        yield f"{self.status.capitalize()} in the {self.origin} of {self.dataset}: {count}"
        for example in self.examples:
            yield f"  {example.study}: {' | '.join(example.sentences)}"


class Explanation(Struct, frozen=True):
    graph: str
    subject: str
    count: int | None
    """None if the graph does not have the subject."""
    reasons: tuple[str, ...]
    meanings: list[Meaning]
    decisions: list[Decision]
    evidence: list[Evidence]

    def __str__(self) -> str:
        if self.count is None:
            head = [f"{self.subject} is not in the graph {self.graph}."]
        else:
            head = [f"{self.subject} has the count {self.count:,} in the graph {self.graph}."]
        if self.reasons:
            head.append(f"Joined for: {', '.join(self.reasons)}.")
        head += (
            f"Decision {d.id}: {d} in {d.graph}, by {d.who} at {d.made_at}: {d.why}"
            for d in self.decisions
        )
        blocks = (head, *map(Meaning.lines, self.meanings), *map(Evidence.lines, self.evidence))
        return "\n\n".join("\n".join(lines) for lines in blocks)
