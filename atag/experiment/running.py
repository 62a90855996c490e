"""The calls behind `atag experiment`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from atag.console import logger
from atag.errors import AtagError, format_error
from atag.experiment.cells import run_cell, scoring_key, scoring_settings
from atag.experiment.grid import Cell, Changes, Grid, resolve
from atag.experiment.records import FAILURE, FORMAT, Entry, Index, row_key
from atag.experiment.results import DEFAULT_OUT, Results, write_tables
from atag.experiment.rows import choose
from atag.experiment.sources import Sources, exported_name, workspace_snapshot
from atag.io.atomic import refuse_existing
from atag.metrics.settings import check_choice
from atag.snapshot import is_snapshot
from atag.workspace import Workspace, WorkspaceLike


def run_experiment(
    file_or_name: Path | str,
    out: Path | str = DEFAULT_OUT,
    *,
    rows: Sequence[str] = (),
    snapshot: Path | str | None = None,
    images: Path | str | None = None,
    workspace: WorkspaceLike = None,
    dataset: str | None = None,
    size: str | None = None,
    settings: Sequence[str] | Mapping[str, object] = (),
    max_steps: int | None = None,
    folds: Sequence[int] = (),
    seeds: Sequence[int] = (),
    split: str | None = None,
) -> Results:
    """Train and score the cells that are not yet done, and write the tables into `out`.

    Cells that fail are listed in the result's `failures`. Those that another process is running
    are left to it.

    Args:
        rows: The names, numbers or wildcards of the rows to run. The tables always show all.
        snapshot: One snapshot, or the folder that `export_snapshots` wrote. No database is needed.
        images: The images' folder, if it has moved.
        dataset, size, max_steps, folds, seeds, split: These replace the file's, in every row.
        settings: The model's, for every row: `{"encoder.width": 256}` or `["encoder.width=256"]`.

    Example:
        results = run_experiment("iu-small", rows=["planned"], seeds=[0, 1, 2])
        print(results.render("latex"))
    """
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise AtagError("Start the experiment once for each GPU, without torchrun.")
    out, asked = Path(out), Changes(dataset, size, settings, max_steps, folds, seeds)
    snapshot, images = (Path(path) if path else None for path in (snapshot, images))
    sources = Sources(snapshot, images, Workspace(workspace))
    grid = resolve(file_or_name, asked)
    scoring, remarks = scoring_settings(grid.design)
    check_choice("split", split := split or grid.design.split, ("test", "validation"))
    section = "Findings with Impression" if scoring.section == "both" else scoring.section.title()
    remarks.append(
        f"Size: {grid.size}. Scored on {section} of the {split} split, in plain wording."
    )
    if str(asked):
        remarks.append(f"Changed for every row, whatever its name says: {asked}.")
    if snapshot and is_snapshot(snapshot):
        grid = _on_one_snapshot(grid)
        remarks.append("Run on one snapshot, with its graph and split in place of the file's.")
    cells = grid.of(choose(grid.rows, rows))
    for remark in remarks:
        logger.info(remark)

    entry_of = partial(_entry, sources=sources, scoring=scoring_key(scoring, split))
    entries = [entry_of(cell, needed=True) for cell in cells]
    listed = {
        row_key(grid.design, row): [entry_of(cell, needed=False) for cell in grid.of([row])]
        for row in grid.rows
    }
    write = partial(write_tables, grid.name, grid.design, Index(FORMAT, remarks, listed), out)
    write()

    failures: dict[Entry, str] = {}
    for number, (cell, entry) in enumerate(zip(cells, entries, strict=True), 1):
        if entry.state(out) != "done" and entry not in failures:
            logger.info(f"[{number}/{len(cells)}] {cell}")
            if cause := _attempt(
                partial(run_cell, cell, entry, scoring, split, sources, out), entry, out
            ):
                failures[entry] = f"{cell}: {cause.splitlines()[-1]}"
            write()
    logger.info(f"The tables are {out / grid.name}.md, .tex, .csv and .json.")
    for failure in failures.values():
        logger.warning(f"Failed: {failure}")
    return replace(write(), failures=list(failures.values()))


def list_grid(
    file_or_name: Path | str,
    *,
    rows: Sequence[str] = (),
    dataset: str | None = None,
    size: str | None = None,
    settings: Sequence[str] | Mapping[str, object] = (),
    max_steps: int | None = None,
    folds: Sequence[int] = (),
    seeds: Sequence[int] = (),
) -> list[dict[str, object]]:
    """Check every cell's settings, and describe the rows. It reads no data and writes nothing."""
    grid = resolve(file_or_name, Changes(dataset, size, settings, max_steps, folds, seeds))
    listing: list[dict[str, object]] = []
    for row in choose(grid.rows, rows):
        cells = grid.of([row])
        data = cells[0].data
        listing.append(
            {
                "number": grid.rows.index(row) + 1,
                "row": row.name,
                "dataset": data.dataset,
                "graph": data.graph or data.dataset,
                "min_count": data.min_count,
                "size": grid.size,
                "folds": sorted({c.data.fold for c in cells if c.data.fold is not None}) or None,
                "seeds": sorted({cell.config.seed for cell in cells}),
                "runs": len(cells),
            }
        )
    return listing


def export_snapshots(
    file_or_name: Path | str,
    folder: Path | str,
    *,
    rows: Sequence[str] = (),
    workspace: WorkspaceLike = None,
    dataset: str | None = None,
    size: str | None = None,
    settings: Sequence[str] | Mapping[str, object] = (),
    max_steps: int | None = None,
    folds: Sequence[int] = (),
    seeds: Sequence[int] = (),
) -> None:
    """Write the snapshot of each graph and fold, for a machine that has no database."""
    grid = resolve(file_or_name, Changes(dataset, size, settings, max_steps, folds, seeds))
    refuse_existing(Path(folder))
    for data in dict.fromkeys(cell.data for cell in grid.of(choose(grid.rows, rows))):
        workspace_snapshot(data, workspace, Path(folder) / exported_name(data))
    logger.info(f"The snapshots hold report text. Run on them with --snapshot {folder}.")


def _on_one_snapshot(grid: Grid) -> Grid:
    first = grid.cells[0].data
    if any(replace(cell.data, fold=first.fold) != first for cell in grid.cells):
        raise AtagError(
            "The rows differ in their dataset, graph or min_count, so one snapshot cannot serve "
            "them. Write theirs with --export-snapshots, and give that folder to --snapshot."
        )
    kept = (cell for cell in grid.cells if cell.data == first)
    return replace(grid, cells=[replace(cell, data=replace(first, fold=None)) for cell in kept])


def _entry(cell: Cell, *, sources: Sources, scoring: str, needed: bool) -> Entry:
    """A row that is not to be run may lack its data."""
    try:
        folder = f"cells/{sources.key(cell)}"
    except AtagError as error:
        if needed:
            raise AtagError(f"Row {cell.row.name!r}: {error}") from error
        folder = ""
    return Entry(cell.data.fold, cell.config.seed, folder, scoring)


def _attempt(work: Callable[[], None], entry: Entry, out: Path) -> str | None:
    """Do a cell's work unless another process has it, and return the cause if it fails."""
    folder = out / entry.folder
    folder.mkdir(exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.info("Left to the process that is running it.")
        return None
    try:
        (folder / FAILURE).unlink(missing_ok=True)
        if entry.state(out) != "done":
            work()
    except Exception as error:
        logger.error(cause := format_error(error))
        (folder / FAILURE).write_text(cause + "\n", encoding="utf-8")
        return cause
    finally:
        lock.release()
    return None
