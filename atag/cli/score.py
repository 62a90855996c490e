"""`atag score`, `atag evaluate` and `atag compare`."""

from pathlib import Path
from typing import Annotated

import typer

from atag.cli.score_options import Options, with_options

app = typer.Typer()

References = Annotated[
    Path | None,
    typer.Option(
        help="The references, if they lie in a file of their own: a table with ids, a headerless "
        "list such as gts.csv, or R2Gen's annotation.json."
    ),
]
Corpus = Annotated[
    Path | None,
    typer.Option(
        help="The training and validation reports, for the controls and R2Gen's protocol: a table "
        "of split,text or R2Gen's annotation.json."
    ),
]


@app.command()
@with_options
def score(
    options: Options,
    pairs: Annotated[
        Path,
        typer.Argument(
            help="A table of id,reference,generated; or with --references, the generated reports."
        ),
    ],
    references: References = None,
    corpus: Corpus = None,
) -> None:
    """Score anyone's reports, beside the controls."""
    from atag import evaluation

    settings, labels = options.settings(), options.labels
    options.show(
        evaluation.score(pairs, settings, references=references, corpus=corpus, labels=labels)
    )


@app.command()
@with_options
def evaluate(
    options: Options,
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    snapshot: Annotated[Path | None, typer.Option(help="Its snapshot, if that has moved.")] = None,
    images: Annotated[Path | None, typer.Option(help="Its images, if those have moved.")] = None,
) -> None:
    """Score a run on its test split, beside the controls."""
    from atag import evaluation

    settings, labels = options.settings(), options.labels
    options.show(
        evaluation.evaluate(run, settings, snapshot=snapshot, images=images, labels=labels)
    )


@app.command()
@with_options
def compare(
    options: Options,
    systems: Annotated[
        list[Path], typer.Argument(help="Run folders or prediction files, the baseline first.")
    ],
    references: References = None,
    corpus: Corpus = None,
) -> None:
    """Test runs or prediction files against a baseline, on the same studies."""
    from atag import evaluation

    settings, labels = options.settings(), options.labels
    options.show(
        evaluation.compare(systems, settings, references=references, corpus=corpus, labels=labels)
    )
