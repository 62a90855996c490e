"""Commands that look into the graph store, and that put the graph into Neo4j."""

from pathlib import Path
from typing import Annotated

import typer

from atag.cli.graph_options import Overwrite
from atag.cli.printing import print_json, print_table
from atag.console import logger

app = typer.Typer()

WithStudies = Annotated[
    bool,
    typer.Option(
        "--with-studies", help="Load studies, findings and example sentences too: patient data."
    ),
]


@app.command()
def query(
    cypher: Annotated[
        str, typer.Argument(help="The query, in which $workspace is this workspace's id.")
    ],
    param: Annotated[
        list[str] | None, typer.Option(metavar="NAME=TEXT", help="The value of $NAME.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON list with an object for each row.")
    ] = False,
) -> None:
    """Run a read-only Cypher query. Prints a table, or CSV when redirected."""
    from atag.etl import viewing

    if not all("=" in pair for pair in param or ()):
        raise typer.BadParameter("Write it as NAME=TEXT.", param_hint="--param")
    rows = viewing.query(cypher, dict(pair.split("=", 1) for pair in param or ()))
    if as_json:
        print_json(rows)
    elif not rows:
        logger.info("No rows.")
    else:
        print_table(rows)


@app.command()
def show(
    graph: Annotated[
        str | None, typer.Option(help="A dataset's name, shared, union or zhang.")
    ] = None,
    abnormality: Annotated[
        str | None, typer.Option(help="Show only this abnormality and its neighbours.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "--html", help="Write an offline, interactive page.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Look at a graph without a server: in the terminal, or as one HTML file."""
    from atag.etl import viewing

    view = viewing.show(graph, abnormality)
    if out:
        view.write_html(out, overwrite=overwrite)
    print(out or view)


@app.command()
def serve(
    with_studies: WithStudies = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Browser's port. The default is 7474, or a free one."),
    ] = None,
    bolt_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Bolt's port. The default is 7687, or a free one."),
    ] = None,
) -> None:
    """Start Neo4j with Browser, load the workspace's graphs, and print the link."""
    from atag.etl import serving

    with (
        serving.interruptible(),
        serving.serve(with_studies=with_studies, http_port=port, bolt_port=bolt_port) as served,
    ):
        address = served.server.address
        logger.info(
            f"For other programs: NEO4J_URI={address.uri} NEO4J_USERNAME={address.username}"
        )
        logger.info(f"The password is in {served.server.home / 'password'}")
        logger.info("Open this link, which signs you in. Stop with Ctrl-C.")
        print(served.link, flush=True)
        served.keep_in_step()


@app.command()
def load(with_studies: WithStudies = False) -> None:
    """Load the graphs again, into the server at NEO4J_URI or the embedded store."""
    from atag.etl.serving import load_store

    load_store(with_studies=with_studies)
    logger.info("The store is up to date.")


@app.command()
def saved_queries(out: Annotated[Path, typer.Option(help="The new folder to write.")]) -> None:
    """Write the saved queries and the style, for the Browser of a server of your own."""
    from atag.etl.serving import export_browser_files

    command = export_browser_files(out)
    logger.info(f"Drop each file of {out} on Browser, and run this there in each session:")
    print(command)
