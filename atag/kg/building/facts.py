"""Which studies have which abnormalities and attributes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from atag.kg.graph import Node

NORMAL = "normal"
"""The name under which a graph can have a node for studies without any abnormality."""

COLUMNS = pl.Schema(
    {
        "study": pl.Int64,
        "abnormality": pl.String,
        "attribute": pl.String,  # empty where the finding has none
        "present": pl.Boolean,  # otherwise uncertain
    }
)


@dataclass(frozen=True, slots=True)
class Facts:
    studies: pl.Series
    """The key of every labelled study, normal ones too."""
    rows: pl.DataFrame
    """Findings that are present or uncertain, a row for each attribute. Rows may repeat."""
    partial: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.Int64))
    """The studies that may have more than their rows: with unread text, or with labels alone."""

    @classmethod
    def pooled(cls, parts: Sequence["Facts"]) -> "Facts":
        return cls(
            pl.concat([pl.Series(dtype=pl.Int64), *(part.studies for part in parts)]),
            pl.concat([COLUMNS.to_frame(), *(part.rows for part in parts)]),
            pl.concat([pl.Series(dtype=pl.Int64), *(part.partial for part in parts)]),
        )

    def among(self, studies: pl.Series) -> "Facts":
        rows = self.rows.filter(pl.col("study").is_in(studies.implode()))
        return replace(self, studies=studies, rows=rows)

    def with_normal(self) -> "Facts":
        """With a finding named `NORMAL` for each study that is known to have no other."""
        whole = self.studies.filter(~self.studies.is_in(self.partial.implode()))
        normal = whole.to_frame("study").join(self.rows, on="study", how="anti")
        rows = normal.with_columns(abnormality=pl.lit(NORMAL), attribute=pl.lit(""), present=True)
        return replace(self, rows=pl.concat([self.rows, rows]))

    def including(self, includes: Mapping[Node, Iterable[str]]) -> "Facts":
        """With each finding repeated under the nodes that include its name."""
        aliases = pl.DataFrame(
            [
                (*node.sibling(name), node.name)
                for node, names in includes.items()
                for name in names
            ],
            schema=dict.fromkeys(("abnormality", "attribute", "alias"), pl.String),
            orient="row",
        )
        if aliases.is_empty():
            return self
        rows = self.rows
        for level, keys, chosen in (
            ("abnormality", ["abnormality"], pl.col("attribute") == ""),
            ("attribute", ["abnormality", "attribute"], pl.col("attribute") != ""),
        ):
            repeated = rows.join(aliases.filter(chosen).select(*keys, "alias"), on=keys)
            repeated = repeated.with_columns(pl.col("alias").alias(level)).drop("alias")
            rows = pl.concat([rows, repeated])
        return replace(self, rows=rows)

    def labels(self, studies: pl.Series, nodes: Sequence[Node]) -> NDArray[np.bool_]:
        """Studies by nodes: whether the study has it present."""
        present = self.rows.lazy().filter("present")
        found = pl.concat([present, present.with_columns(attribute=pl.lit(""))])
        columns = pl.LazyFrame(nodes, dict.fromkeys(Node._fields, pl.String), orient="row")
        cells = (
            found.join(columns.with_row_index("column"), on=Node._fields)
            .join(studies.to_frame("study").lazy().with_row_index("row"), on="study")
            .select("row", "column")
            .collect()
        )
        matrix = np.zeros((len(studies), len(nodes)), dtype=np.bool_)
        matrix[cells["row"].to_numpy(), cells["column"].to_numpy()] = True
        return matrix
