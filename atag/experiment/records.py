"""What an experiment's folder keeps of each cell, from which the table is made without torch."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from atag.errors import AtagError
from atag.experiment.design import Design
from atag.experiment.rows import Row, digest
from atag.io.atomic import UNDECODABLE, atomic_path, read_versioned
from atag.metrics.measure import Floats
from atag.metrics.results import lookup, number_at
from atag.metrics.scorecard import Scorecard
from atag.metrics.scoring import MODEL

FORMAT = 1
FAILURE = "failure.txt"

State = Literal["done", "failed", "not run"]


class Entry(msgspec.Struct, frozen=True):
    """Where one cell lies. Cells of any row or experiment that are alike lie in one place."""

    fold: int | None
    seed: int
    folder: str
    """From the experiment's folder. Empty if the cell's data was not there."""
    scoring: str
    """A hash of the settings that it is scored with."""

    def draws(self, out: Path) -> Path:
        return out / self.folder / f"draws-{self.scoring}.safetensors"

    def scores(self, out: Path) -> Path:
        return out / self.folder / f"scores-{self.scoring}.json"

    def state(self, out: Path) -> State:
        if self.folder and self.draws(out).is_file():
            return "done"
        return "failed" if self.folder and (out / self.folder / FAILURE).is_file() else "not run"


class Index(msgspec.Struct, frozen=True):
    """The cells that an experiment's last command stood for."""

    format: int
    remarks: list[str]
    rows: dict[str, list[Entry]]
    """By `row_key`."""

    @staticmethod
    def path(out: Path, name: str) -> Path:
        return out / f"{name}.cells.json"

    @classmethod
    def read(cls, out: Path, name: str) -> "Index":
        if not (path := cls.path(out, name)).is_file():
            raise AtagError(f"{name} has not been run in {out}. Run it, or name its --out.")
        return read_versioned(path, cls, kind="folder of experiments", newest=FORMAT)


def row_key(design: Design, row: Row) -> str:
    """Changes with anything in the file that could move the row's scores."""
    shared = design.size, design.folds, design.seeds, design.scoring
    split = () if design.split == "test" else (design.split,)
    return digest(row.preset, row.data, row.settings, *shared, *split)


class CellFacts(msgspec.Struct, frozen=True):
    seconds: float
    """Of training, without the feature cache."""
    abnormalities: int
    attributes: int
    studies: int
    test_set: str
    """A hash of the test studies. Cells that share it share their resamples."""
    signature: str
    labels: dict[str, str] = {}
    """For each start of a score's key, a hash of the labels that such scores are taken over."""

    def basis(self, key: str) -> tuple[str, ...]:
        """Two runs' scores are paired only if this is the same."""
        return self.test_set, *(hashed for k, hashed in self.labels.items() if k in key)


@dataclass(frozen=True, slots=True)
class Record:
    facts: CellFacts
    draws: dict[tuple[str, str], Floats]
    """By system and score: the score itself, and then its value on each resample."""

    @classmethod
    def of(cls, card: Scorecard, facts: CellFacts) -> "Record":
        draws = {
            (system.name, start + key): np.r_[estimate.value, estimate.draws]
            for start, part in card.parts.items()
            for system in part.systems
            for key, estimate in system.estimates.items()
        }
        return cls(facts, draws)

    def save(self, path: Path) -> None:
        tensors = {"/".join(name): values for name, values in self.draws.items()}
        with atomic_path(path, overwrite=True, private=False) as draft:
            save_file(tensors, draft, {"facts": msgspec.json.encode(self.facts).decode()})

    @classmethod
    def load(cls, entry: Entry, out: Path, keys: Collection[str]) -> "Record":
        """A number that has no draws, such as a count, comes from the cell's JSON."""
        try:
            with safe_open(entry.draws(out), framework="numpy") as file:
                facts = msgspec.json.decode(file.metadata()["facts"], type=CellFacts)
                names = (name.partition("/") for name in file.keys())  # noqa: SIM118
                draws = {(s, k): file.get_tensor(f"{s}/{k}") for s, _, k in names if k in keys}
            document = msgspec.json.decode(entry.scores(out).read_bytes())
        except (SafetensorError, *UNDECODABLE, FileNotFoundError, KeyError, TypeError) as error:
            raise AtagError(
                f"The scores in {out / entry.folder} are damaged. Delete {entry.draws(out).name} "
                "there, and run the experiment."
            ) from error
        for system, tree in {MODEL: document, **(lookup(document, "controls") or {})}.items():
            for key in keys:
                if (value := number_at(tree, key)) is not None:
                    draws.setdefault((system, key), np.array([value], np.float64))
        return cls(facts, draws)
