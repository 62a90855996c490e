"""`atag score`, `atag evaluate` and `atag compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from atag.cli.score_options import Options, with_options

app = Typer()

References = Annotated[
    Path | None,
    Option(
        help="Read the references from this file: a table with ids, a headerless list such as "
        "gts.csv, R2Gen's annotation.json, or ReXrank's JSON."
    ),
]
Corpus = Annotated[
    Path | None,
    Option(
        help="Read the training and validation reports, for the controls and R2Gen's protocol, "
        "from a table of split,text or R2Gen's annotation.json."
    ),
]
Datasets = Annotated[
    list[str] | None,
    Option(help="Score on this dataset, which the run need not have learnt from. Repeatable."),
]
Split = Annotated[
    str, Option(help="Score on test, validation or train, or on all of an unseen dataset.")
]
Wording = Annotated[
    str, Option(help="Compute the text and clinical metrics on plain or calibrated wording.")
]


@app.command()
@with_options
def score(
    options: Options,
    pairs: Annotated[
        Path,
        Argument(
            help="A table of id,reference,generated or ReXrank's prediction.json. With "
            "--references, the generated reports alone."
        ),
    ],
    references: References = None,
    corpus: Corpus = None,
) -> None:
    """Score anyone's reports, with intervals and baselines."""
    from atag import evaluation

    settings, labels = options.settings(), options.labels
    options.show(
        evaluation.score(pairs, settings, references=references, corpus=corpus, labels=labels)
    )


@app.command()
@with_options
def evaluate(
    options: Options,
    run: Annotated[Path, Argument(help="A run folder.")],
    dataset: Datasets = None,
    split: Split = "test",
    wording: Wording = "plain",
    snapshot: Annotated[
        Path | None, Option(help="Name the run's snapshot if it has moved, or that of --dataset.")
    ] = None,
    images: Annotated[Path | None, Option(help="Name the images' folder if it has moved.")] = None,
    device: Annotated[str | None, Option(help="Run on this device, such as cpu or cuda:1.")] = None,
) -> None:
    """Score a run on a test split, with intervals and baselines."""
    from atag import evaluation

    card = evaluation.evaluate(
        run,
        options.settings(),
        dataset=dataset or (),
        split=split,
        wording=wording,
        snapshot=snapshot,
        images=images,
        device=device,
        labels=options.labels,
    )
    options.show(card)


@app.command()
@with_options
def compare(
    options: Options,
    systems: Annotated[
        list[Path], Argument(help="Run folders or prediction files, the baseline first.")
    ],
    references: References = None,
    corpus: Corpus = None,
    dataset: Datasets = None,
    split: Split = "test",
    wording: Wording = "plain",
) -> None:
    """Test runs or prediction files against the first."""
    from atag import evaluation

    card = evaluation.compare(
        systems,
        options.settings(),
        references=references,
        corpus=corpus,
        dataset=dataset or (),
        split=split,
        wording=wording,
        labels=options.labels,
    )
    options.show(card)
