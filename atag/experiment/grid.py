"""Every cell of an experiment (a row at one fold and seed), with its settings checked."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from atag.errors import AtagError
from atag.experiment.design import Design, locate, read_design
from atag.experiment.rows import Data, Row, expand
from atag.model.blocks import check_blocks
from atag.model.config import Config
from atag.model.presets import DEFAULT_PRESET, DEFAULT_SIZE, SIZES, configure
from atag.types import FOLDS

MAX_CELLS = 10_000


@dataclass(frozen=True, slots=True)
class Changes:
    """What the user lays over the file, for every row."""

    dataset: str | None = None
    size: str | None = None
    settings: Sequence[str] | Mapping[str, object] = ()
    """Such as `encoder.width=256`."""
    max_steps: int | None = None
    folds: Sequence[int] = ()
    seeds: Sequence[int] = ()

    def __str__(self) -> str:
        given = asdict(self)
        if isinstance(settings := given.pop("settings"), Mapping):
            settings = [f"{key}={value}" for key, value in settings.items()]
        return "; ".join([*(f"{key}={value}" for key, value in given.items() if value), *settings])


@dataclass(frozen=True, slots=True)
class Cell:
    row: Row
    data: Data
    config: Config

    def __str__(self) -> str:
        fold = "" if self.data.fold is None else f", fold {self.data.fold}"
        return f"{self.row.name}{fold}, seed {self.config.seed}"


@dataclass(frozen=True, slots=True)
class Grid:
    name: str
    design: Design
    size: str
    rows: list[Row]
    cells: list[Cell]

    def of(self, rows: Sequence[Row]) -> list[Cell]:
        return [cell for row in rows for cell in self.cells if cell.row is row]


def resolve(file_or_name: Path | str, changes: Changes) -> Grid:
    """It reads no data."""
    path = locate(file_or_name)
    design = read_design(path)
    rows = expand(design)
    size = changes.size or design.size or DEFAULT_SIZE
    folds, seeds = changes.folds or design.folds, changes.seeds or design.seeds
    for kind, values in (("folds", folds), ("seeds", seeds)):
        if len(set(values)) < len(values):
            raise AtagError(f"The {kind} {list(values)} repeat. Give each once.")
    if not seeds:
        raise AtagError("Give one seed or more.")
    if not set(folds) <= set(range(FOLDS)):
        raise AtagError(f"Folds are numbered from 0 to {FOLDS - 1}, not {list(folds)}.")
    if len(rows) * len(seeds) * max(len(folds), 1) > MAX_CELLS:
        raise AtagError(f"The experiment has over {MAX_CELLS:,} runs. Use fewer rows or seeds.")

    splits: list[int | None] = [*folds] or [None]
    cells = []
    for row in rows:
        data = _on_dataset(row.data, changes.dataset)
        configs = [_config(row, seed, size, changes) for seed in seeds]
        cells += [Cell(row, replace(data, fold=f), c) for f in splits for c in configs]
    return Grid(path.stem, design, size, rows, cells)


def _on_dataset(data: Data, dataset: str | None) -> Data:
    """A row that used its dataset's own graph uses the new dataset's."""
    graph = None if data.graph == data.dataset else data.graph
    return replace(data, dataset=dataset or data.dataset, graph=graph)


def _config(row: Row, seed: int, size: str, changes: Changes) -> Config:
    sized = ((key.removeprefix(f"{size}."), value) for key, value in row.settings)
    own = [{key: value} for key, value in sized if key.partition(".")[0] not in SIZES]
    given = [changes.settings] if isinstance(changes.settings, Mapping) else [*changes.settings]
    settings: list[str | Mapping[str, object]] = [*own, *given]
    keys = (k for s in settings for k in ([s.partition("=")[0]] if isinstance(s, str) else s))
    if "seed" in map(str.strip, keys):
        raise AtagError("In an experiment, give seeds with `seeds` in the file or with --seed.")
    if changes.max_steps is not None:
        settings.append({"max_steps": changes.max_steps})
    try:
        config = configure(row.preset or DEFAULT_PRESET, None, [*settings, {"seed": seed}], size)
        check_blocks(config)
    except AtagError as error:
        raise AtagError(f"Row {row.name!r}: {error}") from error
    return config
