"""The calls behind `atag score`, `atag evaluate` and `atag compare`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from atag.errors import AtagError
from atag.etl.readers.r2gen import read_entries
from atag.etl.readers.study import parse_split
from atag.io.tables import read_numbered_rows
from atag.metrics import inputs, scoring
from atag.metrics.inputs import with_labels
from atag.metrics.nlg.meteor import meteor_command
from atag.metrics.pairs import Pairs
from atag.metrics.scorecard import Scorecard
from atag.metrics.scorer import Corpus
from atag.metrics.settings import Settings
from atag.types import SECTIONS
from atag.workspace import Workspace

PathLike = Path | str


def score(
    path: PathLike,
    settings: Settings | None = None,
    *,
    references: PathLike | None = None,
    corpus: PathLike | None = None,
    labels: Sequence[PathLike] = (),
) -> Scorecard:
    """Score a table of `id,reference,generated`, or generated reports against `references`.

    `corpus` holds the model's training and validation reports. `labels` are two files from another
    labeler: the references' and the generated reports'.
    """
    _check(settings, labels, 1)
    (pairs,) = _labelled([_file_pairs(Path(path), references)], labels)
    return scoring.score(pairs, settings, _corpus(Path(corpus)) if corpus else None)


def evaluate(
    run: PathLike,
    settings: Settings | None = None,
    *,
    snapshot: Path | None = None,
    images: Path | None = None,
    labels: Sequence[PathLike] = (),
    workspace: Workspace | None = None,
) -> Scorecard:
    """Score a run on its test split, beside the controls.

    `snapshot` and `images` say where those lie, if they have moved since training.
    """
    _check(settings, labels, 1)
    (pairs,) = _labelled([_run_pairs(Path(run), snapshot, images, workspace)], labels)
    return scoring.score(pairs, settings)


def compare(
    paths: Sequence[PathLike],
    settings: Settings | None = None,
    *,
    references: PathLike | None = None,
    corpus: PathLike | None = None,
    labels: Sequence[PathLike] = (),
    workspace: Workspace | None = None,
) -> Scorecard:
    """Test each later run or prediction file against the first.

    `references` is for prediction files, since a run brings its own. `labels` are the references'
    file and then one for each of `paths`.
    """
    _check(settings, labels, len(paths))
    systems = [
        _run_pairs(path, None, None, workspace) if path.is_dir() else _file_pairs(path, references)
        for path in map(Path, paths)
    ]
    named = dict(zip(_names(paths), _labelled(systems, labels), strict=True))
    return scoring.compare(named, settings, _corpus(Path(corpus)) if corpus else None)


def _check(settings: Settings | None, labels: Sequence[PathLike], systems: int) -> None:
    """Find what is missing before the slow part."""
    if settings and "meteor" in settings.metrics:
        meteor_command()
    if labels and len(labels) != systems + 1:
        raise AtagError(
            "Another labeler must label both sides. Give --reference-labels, and "
            "--generated-labels once for each run or prediction file."
        )


def _run_pairs(
    run: Path, snapshot: Path | None, images: Path | None, workspace: Workspace | None
) -> Pairs:
    from atag.model.predict import run_outputs  # brings in torch

    return Pairs.of_run(run_outputs(run, snapshot, images, workspace))


def _file_pairs(path: Path, references: PathLike | None) -> Pairs:
    if path.is_dir():
        raise AtagError(f"{path} is a folder. Give a table, or score a run with `atag evaluate`.")
    if references is None:
        return inputs.read_pairs(path)
    generated = inputs.read_side(path, inputs.GENERATED_COLUMNS)
    return inputs.pair_up(_references(Path(references)), generated)


def _references(path: Path) -> inputs.Side:
    if not _is_annotation(path):
        return inputs.read_side(path, inputs.REFERENCE_COLUMNS)
    tests = [entry for split, entry in read_entries(path) if split == "test"]
    return inputs.Side(path, [entry.report for entry in tests], [entry.id for entry in tests])


def _corpus(path: Path) -> Corpus:
    """R2Gen's annotation.json, or a table with `split` and `text` (or the two sections)."""
    splits = defaultdict[str | None, list[str]](list)
    if _is_annotation(path):
        for split, entry in read_entries(path):
            splits[split].append(entry.report)
    else:
        for number, row in read_numbered_rows(path, ["split"], any_of=["text", *SECTIONS]):
            if (text := row["text"] or inputs.joined_sections(row)).strip():
                splits[parse_split(row["split"], f"{path}, row {number}")].append(text)
    if not splits["train"]:
        raise AtagError(f"{path} has no report whose split is train. Add the training reports.")
    return Corpus(splits["train"], splits["validation"])


def _is_annotation(path: Path) -> bool:
    return path.match("*annotation*.json")


def _labelled(systems: list[Pairs], labels: Sequence[PathLike]) -> list[Pairs]:
    if not labels:
        return systems
    references, *generated = map(Path, labels)
    return [
        with_labels(pairs, references, path) for pairs, path in zip(systems, generated, strict=True)
    ]


def _names(paths: Sequence[PathLike]) -> list[str]:
    """The shortest of the usual names that tells the systems apart."""
    for names in ([Path(path).resolve().stem for path in paths], [str(path) for path in paths]):
        if len(set(names)) == len(names):
            return names
    return [f"{path} ({number})" for number, path in enumerate(paths, 1)]
