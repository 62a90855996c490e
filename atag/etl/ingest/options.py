"""What the user asked of a build, laid over what the dataset remembers."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec.structs import replace

from atag.errors import AtagError
from atag.etl.catalogue.datasets import Dataset, Origin
from atag.etl.readers.source import Layout, Source
from atag.io.tables import Frame
from atag.kg.graph import BUILT_IN_GRAPHS
from atag.types import FOLDS

LARGE_CORPUS = 100_000
"""From this many studies on, the default `min_count` is 500 instead of 10."""

DateOrder = Literal["dmy", "mdy"]

_NAME = re.compile(r"[^\W_][\w .-]{0,63}(?<![ .])")


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Reading:
    """Which source to read and how. None means as in the dataset's last build, or the default."""

    source: Path | str | Frame | None
    add: bool
    amend: bool
    replace: bool
    layout: Layout | None
    images: Path | str | None
    boxes: Path | str | None
    id_column: str | None
    text_column: str | None
    patient_column: str | None
    date_column: str | None
    date_order: DateOrder | None
    join_rows: bool | None

    def __post_init__(self) -> None:
        _check_choice("--layout", self.layout, get_args(Layout))
        _check_choice("--date-order", self.date_order, get_args(DateOrder))
        if self.replace and self.keeps_studies:
            raise AtagError("--replace drops studies, and --add and --amend keep them. Choose one.")
        if (self.keeps_studies or self.replace) and self.source is None:
            raise AtagError("--add, --amend and --replace need the reports as --source.")

    @property
    def keeps_studies(self) -> bool:
        return self.add or self.amend

    @property
    def frame(self) -> Frame | None:
        return None if isinstance(self.source, Path | str) else self.source

    def source_for(self, dataset: Dataset) -> Source:
        layouts = {layout: layout for layout in get_args(Layout)}
        last = dataset.source or Source(path="", layout=layouts.get(dataset.name.lower(), "table"))
        asked = _given(
            layout=self.layout,
            images=_located(self.images),
            boxes=_located(self.boxes, "none"),
            id_column=self.id_column,
            text_column=self.text_column,
            patient_column=self.patient_column,
            date_column=self.date_column,
            date_order=self.date_order,
            join_rows=self.join_rows,
        )
        if isinstance(self.source, Path | str):
            asked |= {"path": _located(self.source), "add": self.keeps_studies}
        elif self.source is not None:
            asked |= {"path": "", "layout": "table", "add": self.keeps_studies}
        return replace(last, **asked)


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """What to make of the stored studies. None means as in the last build, or the default."""

    origin: Origin | None = None
    min_count: int | None = None
    all_splits: bool | None = None
    split: Path | str | None = None
    seed: int | None = None
    fold: int | None = None
    lexicon: Path | str | None = None
    radgraph: Path | str | None = None
    radlex: Path | str | None = None

    def __post_init__(self) -> None:
        _check_choice("--from", self.origin, get_args(Origin))
        _check_choice("--fold", self.fold, tuple(range(FOLDS)))

    def applied_to(self, dataset: Dataset) -> Dataset:
        asked = _given(
            origin=self.origin,
            min_count=self.min_count,
            all_splits=self.all_splits,
            seed=self.seed,
            fold=self.fold,
            resplit=None if self.split is None else self.split == "seeded",
            split_file=_located(self.split, "seeded", "source"),
            lexicon_file=_located(self.lexicon, "none"),
            radgraph_file=_located(self.radgraph, "none"),
        )
        chosen = sorted({*dataset.chosen, *asked.keys() & {"origin", "min_count"}})
        return replace(dataset, **asked, chosen=tuple(chosen))


def check_new_name(name: str, built: list[str]) -> None:
    """A dataset's name also names files, on systems that ignore letter case too."""
    if not _NAME.fullmatch(name):
        raise AtagError(
            f"{name!r} cannot name a dataset. Use up to 64 letters, digits, spaces, dots, hyphens "
            "and underscores, starting with a letter or digit."
        )
    if name.lower() in BUILT_IN_GRAPHS:
        raise AtagError(f"{name!r} is the name of a built-in graph. Choose another.")
    for other in built:
        if other.casefold() == name.casefold():
            raise AtagError(f"The workspace has {other!r}. Spell it so, or choose another name.")


def with_defaults(dataset: Dataset, *, studies: int, origins: list[Origin]) -> Dataset:
    """Settle the options that follow the data. `origins` are those it has, the best first."""
    defaults = {
        "origin": "text" if dataset.radgraph_file or not origins else origins[0],
        "min_count": 500 if studies >= LARGE_CORPUS else 10,
    }
    dataset = replace(dataset, **{k: v for k, v in defaults.items() if k not in dataset.chosen})
    if origins and dataset.origin not in origins:
        raise AtagError(
            f"The studies of {dataset.name} have no {dataset.origin}. Use --from {origins[0]}."
        )
    return dataset


def _check_choice(option: str, value: object, allowed: tuple[object, ...]) -> None:
    if value is not None and value not in allowed:
        raise AtagError(f"{option} is one of {', '.join(map(str, allowed))}, not {value}.")


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _located(value: Path | str | None, *words: str) -> str | None:
    """The absolute path, or "" for one of the words that stand for no file."""
    if value is None or value in words:
        return None if value is None else ""
    path = Path(value).expanduser()
    if not value or not path.exists():
        raise AtagError(f"There is no file or folder at {str(value)!r}. Check the path.")
    # A link keeps its own name, which says the file's format, and its own neighbours.
    return str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)
