"""A graph's size, as in Table 1 of the ATAG paper."""

from statistics import fmean, pstdev

from msgspec import Struct

from atag.kg.graph import Graph


class GraphStats(Struct, frozen=True):
    graph: str
    min_count: int | None
    """None where no one threshold made the graph."""
    abnormalities: int
    attributes: int
    """Distinct ones, however many abnormalities have each."""
    max_attributes: int
    min_attributes: int
    mean_attributes: float
    std_attributes: float
    """These four are per abnormality."""
    attribute_nodes: int
    edges: int
    attribute_edges: int

    @classmethod
    def of(cls, graph: Graph, min_count: int | None = None) -> "GraphStats":
        sizes = [len(abnormality.attributes) for abnormality in graph.abnormalities] or [0]
        return cls(
            graph=graph.name,
            min_count=min_count,
            abnormalities=len(graph.abnormalities),
            attributes=len({attribute for _, attribute in graph.pairs}),
            max_attributes=max(sizes),
            min_attributes=min(sizes),
            mean_attributes=fmean(sizes),
            std_attributes=pstdev(sizes),
            attribute_nodes=sum(sizes),
            edges=len(graph.edges),
            attribute_edges=sum(len(abnormality.edges) for abnormality in graph.abnormalities),
        )

    def cells(self) -> dict[str, str]:
        """A table row, under the paper's headings."""
        return {
            "Graph": self.graph,
            "Freq.": str(self.min_count or ""),
            "Abn.": str(self.abnormalities),
            "Atr.": str(self.attributes),
            "Max. / Min. / Avg. / Std. per Abn.": (
                f"{self.max_attributes} / {self.min_attributes} / "
                f"{self.mean_attributes:.1f} / {self.std_attributes:.1f}"
            ),
            "Atr. nodes": str(self.attribute_nodes),
            "Abn. edges": str(self.edges),
            "Atr. edges": str(self.attribute_edges),
        }
