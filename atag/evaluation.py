"""The calls behind `atag score`, `atag evaluate` and `atag compare`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import cast

from atag.certainty import WORDINGS, Wording
from atag.errors import AtagError
from atag.io.tables import Table
from atag.metrics import scoring
from atag.metrics.inputs import Source, read_pairs, read_splits
from atag.metrics.label_files import with_labels
from atag.metrics.nlg.meteor import meteor_command
from atag.metrics.pairs import Pairs
from atag.metrics.plugins import refuse_unknown_metrics
from atag.metrics.references import Corpus
from atag.metrics.scorecard import Scorecard
from atag.metrics.settings import Plugin, Settings, check_choice
from atag.types import SPLITS
from atag.workspace import WorkspaceLike


def score(
    pairs: Source | None = None,
    settings: Settings | None = None,
    *,
    references: Source | None = None,
    generated: Source | None = None,
    corpus: Source | None = None,
    labels: Sequence[Table] = (),
    metrics: Sequence[str] | None = None,
    plugins: Mapping[str, Plugin] | None = None,
    section: str | None = None,
    tokenizer: str | None = None,
    uncertain: str | None = None,
    top_k: int | None = None,
    lexicon: Path | str | None = None,
    controls: bool | None = None,
    resamples: int | None = None,
    seed: int | None = None,
) -> Scorecard:
    """Score anyone's reports, with intervals, beside controls that never see an image.

    Args:
        pairs: A file or frame with both sides, such as the columns `id,reference,generated`.
        settings: All the settings at once. The keywords from `metrics` on win over it, and
            `Settings` describes them.
        references, generated: Each side by itself: a path, a pandas or Polars frame, a list or
            Series of reports, a mapping from id to report, or one report.
        corpus: The model's training and validation reports, as a table of `split,text`.
        labels: Two tables from another labeler: the references' and the generated reports'.

    >>> card = score(references=["No effusion.", "Cardiomegaly."], generated=["No effusion.", ""])
    >>> card["rouge_l"], card["ce.13.micro.recall"]
    (0.5, 0.0)
    """
    settings = _checked(settings, locals(), labels, systems=1)
    if pairs is not None and generated is not None:
        raise AtagError("Give the generated reports once: first, or as `generated`.")
    if pairs is not None:
        generated = Path(pairs) if isinstance(pairs, str) else pairs
    if generated is None:
        raise AtagError("Give a table of pairs, or both `references` and `generated`.")
    (read,) = _labelled([read_pairs(generated, references, settings.section)], labels)
    return scoring.score(read, settings, _corpus(corpus, settings))


def evaluate(
    run: Path | str,
    settings: Settings | None = None,
    *,
    dataset: str | Sequence[str] = (),
    split: str = "test",
    wording: str = "plain",
    snapshot: Path | str | None = None,
    images: Path | str | None = None,
    device: str | None = None,
    labels: Sequence[Table] = (),
    workspace: WorkspaceLike = None,
    metrics: Sequence[str] | None = None,
    plugins: Mapping[str, Plugin] | None = None,
    section: str | None = None,
    tokenizer: str | None = None,
    uncertain: str | None = None,
    top_k: int | None = None,
    lexicon: Path | str | None = None,
    controls: bool | None = None,
    resamples: int | None = None,
    seed: int | None = None,
) -> Scorecard:
    """Score a run with intervals, beside the controls. Several datasets get results of their own.

    Args:
        dataset: One or more, by default the run's own. Any dataset of the workspace will do.
        split: `test`, `validation` or `train`, or `all` for a dataset that the run has not seen.
        wording: Whether the text and clinical metrics read the `plain` wording, as published
            work has it, or the `calibrated` one. The latter's grades and denials are scored anyway.
        snapshot: The run's snapshot if it has moved, or one that holds `dataset`.
        images: The images' folder, if it has moved.
        device: Such as `cpu` or `cuda:1`. By default a GPU, if there is one.

    The other arguments are as for `score`.

    Example:
        print(evaluate("run"))
        print(evaluate("run", section="findings").render("latex"))
        evaluate("run", dataset="nih")["classification.abnormalities.roc_auc.macro"]
    """
    settings = _checked(settings, locals(), labels, systems=1)
    refuse_unknown_metrics(settings)
    pairs = _run_pairs(run, settings, dataset, split, wording, workspace, snapshot, images, device)
    (pairs,) = _labelled([pairs], labels)
    return scoring.score(pairs, settings)


def compare(
    systems: Sequence[Source] | Mapping[str, Source],
    settings: Settings | None = None,
    *,
    references: Source | None = None,
    corpus: Source | None = None,
    labels: Sequence[Table] = (),
    dataset: str | Sequence[str] = (),
    split: str = "test",
    wording: str = "plain",
    workspace: WorkspaceLike = None,
    metrics: Sequence[str] | None = None,
    plugins: Mapping[str, Plugin] | None = None,
    section: str | None = None,
    tokenizer: str | None = None,
    uncertain: str | None = None,
    top_k: int | None = None,
    lexicon: Path | str | None = None,
    resamples: int | None = None,
    seed: int | None = None,
) -> Scorecard:
    """Test each later system against the first, on the same studies.

    `systems` are run folders, or anything that `score` takes, in a list or by name. Runs bring
    their own references. `labels` are the references' table and then one for each system. The
    other arguments are as for `score` and `evaluate`.

    >>> systems = {"theirs": ["Normal."], "ours": ["Effusion."]}
    >>> compare(systems, references=["Effusion."]).differences["ours"]["rouge_l"].value
    0.5
    """
    if not isinstance(systems, Mapping):
        systems = _named([systems] if isinstance(systems, str | PathLike) else systems)
    settings = _checked(settings, locals(), labels, len(systems))
    read = [
        _run_pairs(source, replace(settings, controls=False), dataset, split, wording, workspace)
        if isinstance(source, str | Path) and source and Path(source).is_dir()
        else read_pairs(source, references, settings.section)
        for source in systems.values()
    ]
    named = dict(zip(systems, _labelled(read, labels), strict=True))
    return scoring.compare(named, settings, _corpus(corpus, settings))


def _checked(
    settings: Settings | None, keywords: Mapping[str, object], labels: Sequence[Table], systems: int
) -> Settings:
    """The settings with a call's keywords laid over them. It finds what is missing, early."""
    if not isinstance(settings, Settings | None):
        raise AtagError(
            "The second argument is a `Settings`. Name the two sides, as in "
            "score(references=..., generated=...), and give compare its systems as one list."
        )
    settings = (settings or Settings()).changed(keywords)
    if "meteor" in settings.metrics:
        meteor_command()
    if labels and len(labels) != systems + 1:
        raise AtagError(
            "Another labeler must label both sides. Give labels for the references, and for the "
            "generated reports of each system."
        )
    return settings


def _run_pairs(
    run: Path | str,
    settings: Settings,
    dataset: str | Sequence[str],
    split: str,
    wording: str,
    workspace: WorkspaceLike,
    snapshot: Path | str | None = None,
    images: Path | str | None = None,
    device: str | None = None,
) -> Pairs:
    split = "validation" if split in ("val", "valid", "validate") else split
    check_choice("split", split, (*SPLITS, "all"))
    check_choice("wording", wording, WORDINGS)
    from atag.model.predict import Selection, run_outputs  # brings in torch

    run, datasets = Path(run).expanduser(), [dataset] if isinstance(dataset, str) else [*dataset]
    snapshot, images = (Path(path).expanduser() if path else None for path in (snapshot, images))
    selection = Selection(
        datasets=datasets,
        split=split,
        section=settings.section,
        wording=cast(Wording, wording),
        nearest=settings.controls,
    )
    if datasets and not snapshot:
        snapshot = _snapshot_with(datasets, run, workspace)
    outputs = run_outputs(run, snapshot, images, workspace, selection, device)
    return replace(Pairs.of_run(outputs, settings.section), name=run.resolve().name)


def _snapshot_with(datasets: Sequence[str], run: Path, workspace: WorkspaceLike) -> Path:
    """The run's own if it has them, and else the workspace's studies, labelled by its graph."""
    from atag.model.predict import own_snapshot
    from atag.model.run import RunManifest
    from atag.model.run_location import locate_run
    from atag.snapshot import read_manifest

    own = own_snapshot(RunManifest.read(run), None)
    if own and read_manifest(own).image_roots.keys() >= set(datasets):
        return own
    from atag.etl.snapshots import export_snapshot  # brings in the databases

    return export_snapshot(str((own or locate_run(run)).resolve()), datasets, workspace=workspace)


def _corpus(source: Source | None, settings: Settings) -> Corpus | None:
    if source is None:
        return None
    from atag.etl.readers.study import parse_split

    splits = defaultdict[str | None, list[str]](list)
    for split, text, place in read_splits(source, settings.section):
        if text.strip():
            splits[parse_split(split, place)].append(text)
    if not splits["train"]:
        raise AtagError("The corpus has no report whose split is train. Add the training reports.")
    return Corpus(splits["train"], splits["validation"])


def _labelled(systems: list[Pairs], labels: Sequence[Table]) -> list[Pairs]:
    if not labels:
        return systems
    references, *generated = labels
    return [
        with_labels(pairs, references, own) for pairs, own in zip(systems, generated, strict=True)
    ]


def _named(systems: Sequence[Source]) -> Mapping[str, Source]:
    """By the shortest of the usual names that tells the systems apart."""
    paths = [Path(system) for system in systems if isinstance(system, str | PathLike)]
    for names in (
        [path.resolve().stem for path in paths],
        [str(path) for path in paths],
        [f"{path} ({number})" for number, path in enumerate(paths, 1)],
    ):
        if len(set(names)) == len(systems):
            return dict(zip(names, paths, strict=True))
    return {f"system {number}": system for number, system in enumerate(systems, 1)}
