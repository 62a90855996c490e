"""Looking into graphs, and taking them out."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from atag.cli.graph_options import Abnormality, AsJson, Attribute, GraphName, Overwrite
from atag.cli.printing import print_json, print_table
from atag.console import logger
from atag.errors import AtagError

app = typer.Typer()

_ANY_GRAPH = "A dataset, `shared`, `union`, `zhang`, or the path of a graph file, snapshot or run."


@app.command()
def export(
    graph: Annotated[
        str | None,
        typer.Option(help=f"{_ANY_GRAPH} It is needed if there are several.", metavar="NAME"),
    ] = None,
    format: Annotated[
        Literal["json", "dgl", "snapshot", "turtle", "graphml"],
        typer.Option(help="The file's format. Only a snapshot holds studies and report text."),
    ] = "json",
    out: Annotated[
        Path | None,
        typer.Option(
            help="Where to write. The default is standard output, or for a snapshot the workspace."
        ),
    ] = None,
    dataset: Annotated[
        list[str] | None,
        typer.Option(
            help="Put this dataset's studies in the snapshot. Repeat it for more.", metavar="NAME"
        ),
    ] = None,
    min_count: Annotated[
        int | None, typer.Option(min=1, help="Use this threshold in place of the build's.")
    ] = None,
    suppress_below: Annotated[
        int, typer.Option(min=0, help="Leave out nodes and edges that fewer patients have.")
    ] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Write a graph to a file, or as a snapshot."""
    if format == "snapshot":
        from atag.etl.snapshots import export_snapshot

        if suppress_below:
            raise AtagError("A snapshot holds whole reports. To share counts, use --format json.")
        typer.echo(export_snapshot(graph, dataset or (), out, min_count=min_count))
        return
    if dataset:
        raise AtagError("Only a snapshot holds studies. Leave out --dataset, or change --format.")
    if format == "dgl" and not out and sys.stdout.isatty():
        raise AtagError("A DGL file is binary. Name one with --out graph.bin.")
    from atag.etl.exports import export_graph

    content = export_graph(
        graph, format, out, min_count=min_count, suppress_below=suppress_below, overwrite=overwrite
    )
    if not out:
        sys.stdout.buffer.write(content)


@app.command()
def stats(
    graph: Annotated[
        list[str] | None, typer.Option(help=f"{_ANY_GRAPH} The default is all.", metavar="NAME")
    ] = None,
    min_count: Annotated[
        list[int] | None, typer.Option(min=1, help="Try this threshold. Repeat it for more rows.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print each graph's size.

    The columns are those of the ATAG paper's Table 1.
    """
    from atag.etl.comparison import graph_stats

    rows = graph_stats(graph or (), min_count or ())
    if as_json:
        print_json(rows)
    else:
        print_table([row.cells() for row in rows])


@app.command()
def diff(
    before: Annotated[str, typer.Argument(help=_ANY_GRAPH)],
    after: Annotated[str, typer.Argument(help="The graph to compare it with.")],
    as_json: AsJson = False,
) -> None:
    """Compare two graphs or snapshots."""
    from atag.etl.comparison import diff_graphs

    difference = diff_graphs(before, after)
    if as_json:
        print_json(difference)
    else:
        typer.echo("\n".join(difference.lines()))


@app.command()
def snapshots(
    forget_missing: Annotated[
        bool, typer.Option("--forget-missing", help="Forget the snapshots that you have deleted.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the snapshots and their runs."""
    from atag.etl.snapshot_index import forget_missing_snapshots, list_snapshots

    for folder in forget_missing_snapshots() if forget_missing else ():
        logger.info(f"Forgot {folder}.")
    entries = list_snapshots()
    if as_json:
        print_json(entries)
    elif entries:
        print_table([entry.cells() for entry in entries])
    else:
        logger.info(
            "There are no snapshots yet. `atag train` and `export --format snapshot` write them."
        )


@app.command()
def explain(
    abnormality: Abnormality,
    graph: GraphName = None,
    attribute: Attribute = "",
    to: Annotated[str, typer.Option(help="Explain the edge to this node.", metavar="NAME")] = "",
    examples: Annotated[
        int, typer.Option(min=0, help="How many studies to quote for each status.")
    ] = 5,
    as_json: AsJson = False,
) -> None:
    """Show the sentences behind a node or an edge."""
    from atag.etl.explanation import explain

    explanation = explain(graph, abnormality, attribute, to, examples=examples)
    if as_json:
        print_json(explanation)
    else:
        typer.echo(explanation)
