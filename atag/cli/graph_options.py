"""Options that the commands for exploring and for curating share."""

from typing import Annotated

import typer

GraphName = Annotated[
    str | None,
    typer.Option(
        help="A dataset's name, shared or union. It is needed if there are several graphs.",
        metavar="NAME",
    ),
]
Abnormality = Annotated[
    str, typer.Option(help="The abnormality's name, a synonym or its concept id.", metavar="NAME")
]
Attribute = Annotated[
    str, typer.Option(help="An attribute of the abnormality, such as left.", metavar="NAME")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file at --out.")]
