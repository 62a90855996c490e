"""What an experiment returns, and its tables on disk."""

from pathlib import Path

import msgspec
from filelock import FileLock

from atag.experiment.design import Design, locate, read_design
from atag.experiment.records import Index
from atag.experiment.rendering import SUFFIXES, render
from atag.experiment.summary import Summary
from atag.io.atomic import atomic_path, refuse_existing

DEFAULT_OUT = "atag-experiments"


class Results(Summary):
    """An experiment's rows by name, as in `results["planned"].scores["bleu_4"]`."""

    def __repr__(self) -> str:
        return self.render()

    def render(self, form: str = "table") -> str:
        """The results as `table` (for a terminal), `markdown`, `latex`, `csv` or `json`."""
        return render(self, form)


def rewrite_tables(file_or_name: Path | str, out: Path | str = DEFAULT_OUT) -> Results:
    """Write the tables again from the scores kept in `out`. It needs no torch, data or database.

    The file gives the columns and the published figures. A row changed in it counts as not run.

        print(rewrite_tables("heads.toml").render("latex"))
    """
    path = locate(file_or_name)
    return write_tables(path.stem, read_design(path), Index.read(Path(out), path.stem), Path(out))


def write_tables(name: str, design: Design, index: Index, out: Path) -> Results:
    """Write over this experiment's own tables, and never over other files of the same names."""
    paths = {form: out / f"{name}.{suffix}" for form, suffix in SUFFIXES.items()}
    (out / "cells").mkdir(parents=True, exist_ok=True)
    with FileLock(out / "cells" / "tables.lock"):  # so that the last to write has seen the most
        if not Index.path(out, name).exists():
            for path in paths.values():
                refuse_existing(path)
        with atomic_path(Index.path(out, name), overwrite=True, private=False) as draft:
            draft.write_bytes(msgspec.json.encode(index))
        results = Results.gather(name, design, index, out)
        for form, path in paths.items():
            with atomic_path(path, overwrite=True, private=False) as draft:
                draft.write_text(render(results, form) + "\n", encoding="utf-8")
    return results
