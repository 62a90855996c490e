"""The calls behind `atag score`, `atag evaluate` and `atag compare`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from atag.errors import AtagError
from atag.io.tables import Table
from atag.metrics import scoring
from atag.metrics.inputs import Source, read_pairs, read_splits
from atag.metrics.label_files import with_labels
from atag.metrics.nlg.meteor import meteor_command
from atag.metrics.pairs import Pairs
from atag.metrics.references import Corpus
from atag.metrics.scorecard import Scorecard
from atag.metrics.settings import Settings
from atag.workspace import Workspace


def score(
    pairs: Source | None = None,
    settings: Settings | None = None,
    *,
    references: Source | None = None,
    generated: Source | None = None,
    corpus: Source | None = None,
    labels: Sequence[Table] = (),
    metrics: Sequence[str] | None = None,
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
    (read,) = _labelled([read_pairs(generated, references)], labels)
    return scoring.score(read, settings, _corpus(corpus))


def evaluate(
    run: Path | str,
    settings: Settings | None = None,
    *,
    snapshot: Path | str | None = None,
    images: Path | str | None = None,
    labels: Sequence[Table] = (),
    workspace: Workspace | None = None,
    metrics: Sequence[str] | None = None,
    tokenizer: str | None = None,
    uncertain: str | None = None,
    top_k: int | None = None,
    lexicon: Path | str | None = None,
    controls: bool | None = None,
    resamples: int | None = None,
    seed: int | None = None,
) -> Scorecard:
    """Score a run on its test split, with intervals, beside the controls.

    `snapshot` and `images` say where those lie, if they have moved since training. The other
    arguments are as for `score`.

        print(evaluate("run", metrics=["bleu", "ce"]).render())
    """
    settings = _checked(settings, locals(), labels, systems=1)
    (pairs,) = _labelled([_run_pairs(run, snapshot, images, workspace)], labels)
    return scoring.score(pairs, settings)


def compare(
    systems: Sequence[Path | str] | Mapping[str, Source],
    settings: Settings | None = None,
    *,
    references: Source | None = None,
    corpus: Source | None = None,
    labels: Sequence[Table] = (),
    workspace: Workspace | None = None,
    metrics: Sequence[str] | None = None,
    tokenizer: str | None = None,
    uncertain: str | None = None,
    top_k: int | None = None,
    lexicon: Path | str | None = None,
    resamples: int | None = None,
    seed: int | None = None,
) -> Scorecard:
    """Test each later system against the first, on the same studies.

    `systems` are run folders and prediction files, or a mapping from each system's name to anything
    that `score` takes. Runs bring their own references. `labels` are the references' table and
    then one for each system. The other arguments are as for `score`.

    >>> systems = {"theirs": ["Normal."], "ours": ["Effusion."]}
    >>> compare(systems, references=["Effusion."]).differences["ours"]["rouge_l"].value
    0.5
    """
    settings = _checked(settings, locals(), labels, len(systems))
    if not isinstance(systems, Mapping):
        paths = [Path(path) for path in ([systems] if isinstance(systems, str) else systems)]
        systems = dict(zip(_names(paths), paths, strict=True))
    read = [
        _run_pairs(source, None, None, workspace)
        if isinstance(source, str | Path) and source and Path(source).is_dir()
        else read_pairs(source, references)
        for source in systems.values()
    ]
    named = dict(zip(systems, _labelled(read, labels), strict=True))
    return scoring.compare(named, settings, _corpus(corpus))


def _checked(
    settings: Settings | None, keywords: Mapping[str, object], labels: Sequence[Table], systems: int
) -> Settings:
    """The settings with a call's keywords laid over them. It finds what is missing, early."""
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
    snapshot: Path | str | None,
    images: Path | str | None,
    workspace: Workspace | None,
) -> Pairs:
    from atag.model.predict import run_outputs  # brings in torch

    snapshot, images = (Path(path) if path else None for path in (snapshot, images))
    return Pairs.of_run(run_outputs(Path(run), snapshot, images, workspace))


def _corpus(source: Source | None) -> Corpus | None:
    if source is None:
        return None
    from atag.etl.readers.study import parse_split

    splits = defaultdict[str | None, list[str]](list)
    for split, text, place in read_splits(source):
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


def _names(paths: Sequence[Path]) -> list[str]:
    """The shortest of the usual names that tells the systems apart."""
    for names in ([path.resolve().stem for path in paths], [str(path) for path in paths]):
        if len(set(names)) == len(names):
            return names
    return [f"{path} ({number})" for number, path in enumerate(paths, 1)]
