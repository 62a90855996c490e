"""What both stores do, by the same queries."""

import hashlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from atag.errors import AtagError
from atag.kg.curation import Decision
from atag.kg.cypher import statement
from atag.kg.evidence import StudyEvidence
from atag.kg.graph import Graph
from atag.kg.ontology.concept import Concept, Ontology
from atag.kg.store import rows
from atag.kg.store.read_only import check_read_only
from atag.kg.store.rows import Part, Row, prefix

if TYPE_CHECKING:
    from atag.kg.terms import Term


class GraphStore(ABC):
    """One workspace's ontology, graphs and decisions. Get one from `open_store`."""

    def __init__(self, workspace_id: str) -> None:
        self.workspace_id = workspace_id

    @abstractmethod
    def _read(self, cypher: str, parameters: Row) -> list[Row]:
        """Run a query that the database itself keeps from changing the graph."""

    @abstractmethod
    def _replace(self, part: Part) -> None:
        """Write a part, wholly or not at all."""

    @abstractmethod
    def write_evidence(self, dataset: str, revision: str, studies: Iterable[StudyEvidence]) -> None:
        """Load a dataset's studies, findings and example sentences, which are patient data."""

    @abstractmethod
    def drop_stale_evidence(self, revisions: Mapping[str, str]) -> set[str]:
        """Keep only the evidence from these revisions of these datasets, and name what is kept."""

    @abstractmethod
    def write_terms(self, graph: str, terms: Iterable["Term"]) -> None:
        """Replace the names by which Browser's saved queries find a graph's nodes."""

    def query(self, cypher: str, parameters: Mapping[str, object] | None = None) -> list[Row]:
        """Run one read-only query, in which `$workspace` is this workspace's id."""
        check_read_only(cypher)
        return self._read(cypher, {"workspace": self.workspace_id, **(parameters or {})})

    def write_ontology(self, ontology: Ontology) -> bool:
        """Load the concepts, unless the store has just these. Says whether it loaded them."""
        stamp = hashlib.sha256(msgspec.json.encode(ontology)).hexdigest()
        if self._stamp("ontology") == stamp:
            [stored] = self._select("count_concepts", "ontology")
            if stored["concepts"] == len(ontology.concepts):
                return False
        self._replace(rows.ontology_part(self.workspace_id, ontology, stamp))
        return True

    def write_graph(self, graph: Graph) -> None:
        """Replace the graph of this name. Its nodes are tied to the concepts already written."""
        self._replace(rows.graph_part(self.workspace_id, graph))

    def drop_graph(self, name: str) -> None:
        self.write_terms(name, ())
        self._replace(rows.empty_graph_part(self.workspace_id, name))

    def graph_names(self) -> list[str]:
        return [graph["name"] for graph in self._select("graphs", "graph")]

    def read_graph(self, name: str) -> Graph:
        found = self._select("graphs", "graph", name)
        if not found:
            known = ", ".join(self.graph_names()) or "none; make one with `atag-kg build`"
            raise AtagError(f"There is no graph named {name!r}. This workspace has: {known}.")
        members: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for field, query in (("attributes", "attributes"), ("edges", "attribute_edges")):
            for row in self._select(query, "graph", name):
                members[row["abnormality"]][field].append(row)
        abnormalities = [
            row | members[row["name"]] for row in self._select("abnormalities", "graph", name)
        ]
        edges = self._select("abnormality_edges", "graph", name)
        return msgspec.convert(found[0] | {"abnormalities": abnormalities, "edges": edges}, Graph)

    def read_concepts(self, ids: Iterable[str]) -> dict[str, Concept]:
        """Those of the concepts that the store has."""
        keys = [prefix(self.workspace_id, "ontology") + id for id in ids]
        parameters = {"workspace": self.workspace_id, "keys": keys}
        found = self._read(statement("concepts"), parameters) if keys else []
        ordered = [row | {"parents": sorted(row["parents"] or ())} for row in found]
        return {concept.id: concept for concept in msgspec.convert(ordered, list[Concept])}

    def pending_decisions(self) -> list[Decision]:
        """Those made by saved queries and not yet confirmed by `write_decisions`, unchecked."""
        return [
            Decision(**{name: "" if value is None else str(value) for name, value in row.items()})  # type: ignore[arg-type]
            for row in self._select("pending_decisions", "decisions")
        ]

    def write_decisions(self, log: Sequence[Decision]) -> None:
        self._replace(rows.decisions_part(self.workspace_id, log))

    def read_stamp(self) -> str:
        """What `write_stamp` was last given, or "" for a store that was never filled."""
        return self._stamp("stamp")

    def write_stamp(self, stamp: str) -> None:
        self._replace(rows.stamp_part(self.workspace_id, "stamp", stamp))

    def _stamp(self, *path: str) -> str:
        found = self._read(statement("stamp"), {"key": prefix(self.workspace_id, *path)})
        return "".join(row["value"] or "" for row in found)

    def _select(self, query: str, *path: str) -> list[Row]:
        parameters = {"workspace": self.workspace_id, "part": prefix(self.workspace_id, *path)}
        return self._read(statement(query), parameters)
