"""Options that the commands for exploring and for curating share."""

from typing import Annotated

import typer

GraphName = Annotated[
    str | None,
    typer.Option(help="A dataset, or `shared`. Needed if there are several.", metavar="NAME"),
]
Abnormality = Annotated[str, typer.Option(help="Its name, a synonym or its id.", metavar="NAME")]
Attribute = Annotated[
    str, typer.Option(help="Mean this attribute of the abnormality.", metavar="NAME")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file at --out.")]
