"""The command that serves the review page."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def review(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on. 0 takes any free one.")
    ] = 0,
) -> None:
    """Review the graph and the reports in a browser.

    It prints a link to a page on this machine, which shows patient data to whoever has that link.
    """
    from atag.review import server

    server.review(port)
