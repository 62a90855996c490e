"""A graph in the format that another tool reads."""

from pathlib import Path
from typing import Literal

from atag.console import logger
from atag.errors import AtagError
from atag.etl.catalogue.derivation import Derivation, workspace_ontology
from atag.etl.graph_sources import graph_path, read_graph_path
from atag.etl.graphs import current_catalogue
from atag.io.atomic import atomic_path, refuse_existing
from atag.kg.export.dgl_file import write_dgl
from atag.kg.export.graphml import write_graphml
from atag.kg.export.json_file import write_json
from atag.kg.suppression import suppress_rare
from atag.workspace import Workspace, WorkspaceLike

Format = Literal["json", "dgl", "turtle", "graphml"]


def export_graph(
    graph: Path | str | None = None,
    format: Format = "json",
    out: Path | str | None = None,
    *,
    min_count: int | None = None,
    suppress_below: int = 0,
    overwrite: bool = False,
    workspace: WorkspaceLike = None,
) -> bytes:
    """Return the graph's export, which holds names and counts only, and write it to any `out`.

    `graph` is a dataset, `shared`, `union`, `zhang`, or the path of a graph file, a snapshot or a
    run. `suppress_below` leaves out each node and edge that fewer patients have.

    Example:
        export_graph("iu", "graphml", "iu.graphml", suppress_below=11)
    """
    if out and not overwrite:
        refuse_existing(Path(out))
    with current_catalogue(Workspace(workspace)) as catalogue:
        derivation = Derivation(catalogue)
        name = str(graph or derivation.dataset(None).name)
        if file := graph_path(name, derivation):
            if suppress_below:
                raise AtagError(
                    f"--suppress-below counts patients, which {file} does not record. "
                    "Export one of the workspace's graphs instead."
                )
            found = read_graph_path(file, min_count)
        else:
            found = derivation.with_splits(derivation.graph(name, min_count))
        if suppress_below:
            found = suppress_rare(found, derivation.patient_tally(found), suppress_below)
            for dataset in derivation.sources(name):
                if dataset.patient_column == "":
                    logger.warning(
                        f"{dataset.name} names no patients, so each study counts as one."
                    )
        match format:
            case "json":
                content = write_json(found)
            case "dgl":
                content = write_dgl(found)
            case "graphml":
                content = write_graphml(found)
            case "turtle":
                from atag.kg.export.turtle import write_turtle  # rdflib is slow to import

                content = write_turtle(found, workspace_ontology(catalogue).concepts)
            case _:
                raise AtagError(f"{format!r} is not a format. Choose json, dgl, turtle or graphml.")
    if out:
        with atomic_path(Path(out), overwrite=overwrite, private=False) as draft:
            draft.write_bytes(content)
    return content
