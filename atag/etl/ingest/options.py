"""What the user asked of a build, laid over what the dataset remembers."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec.structs import replace

from atag.errors import AtagError
from atag.etl.catalogue.datasets import Dataset, Origin
from atag.etl.readers.source import Layout, Source
from atag.kg.graph import SHARED, ZHANG
from atag.types import FOLDS

LARGE_CORPUS = 100_000
"""From this many studies on, the default `min_count` is 500 instead of 10."""

_NAME = re.compile(r"[^\W_][\w .-]{0,63}(?<![ .])")
_BUILT_IN_GRAPHS = (SHARED, ZHANG)


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """None means: as in the dataset's last build, or else the default."""

    source: Path | str | None = None
    layout: Layout | None = None
    images: Path | str | None = None
    id_column: str | None = None
    text_column: str | None = None
    patient_column: str | None = None
    join_rows: bool | None = None
    add: bool = False
    amend: bool = False
    origin: Origin | None = None
    min_count: int | None = None
    all_splits: bool | None = None
    split: Path | str | Literal["seeded", "source"] | None = None
    seed: int | None = None
    fold: int | None = None
    lexicon: Path | str | Literal["none"] | None = None
    radgraph: Path | str | Literal["none"] | None = None

    def __post_init__(self) -> None:
        for option, value, allowed in (
            ("--layout", self.layout, get_args(Layout)),
            ("--from", self.origin, get_args(Origin)),
            ("--fold", self.fold, range(FOLDS)),
        ):
            if value is not None and value not in allowed:
                raise AtagError(f"{option} is one of {', '.join(map(str, allowed))}, not {value}.")
        if self.min_count is not None and self.min_count < 1:
            raise AtagError(f"--min-count is 1 or more, not {self.min_count}.")
        if (self.add or self.amend) and self.source is None:
            raise AtagError("--add needs a --source that holds the reports to add.")

    def applied_to(self, dataset: Dataset) -> Dataset:
        asked = _given(
            origin=self.origin,
            min_count=self.min_count,
            all_splits=self.all_splits,
            seed=self.seed,
            fold=self.fold,
            resplit=None if self.split is None else self.split == "seeded",
            lexicon_file=_located(self.lexicon, "none"),
            radgraph_file=_located(self.radgraph, "none"),
        )
        chosen = sorted({*dataset.chosen, *asked.keys() & {"origin", "min_count"}})
        return replace(dataset, **asked, chosen=tuple(chosen), source=self._source(dataset))

    def _source(self, dataset: Dataset) -> Source:
        layouts = {layout: layout for layout in get_args(Layout)}
        last = dataset.source or Source(path="", layout=layouts.get(dataset.name.lower(), "table"))
        asked = _given(
            path=_located(self.source),
            add=None if self.source is None else self.add or self.amend,
            layout=self.layout,
            images=_located(self.images),
            split_file=_located(self.split, "seeded", "source"),
            id_column=self.id_column,
            text_column=self.text_column,
            patient_column=self.patient_column,
            join_rows=self.join_rows,
        )
        return replace(last, **asked)


def check_name(name: str, built: list[str]) -> None:
    """A dataset's name also names files, on systems that ignore letter case too."""
    if not _NAME.fullmatch(name):
        raise AtagError(
            f"{name!r} cannot name a dataset. Use up to 64 letters, digits, spaces, dots, hyphens "
            "and underscores, starting with a letter or digit."
        )
    if name.lower() in _BUILT_IN_GRAPHS:
        raise AtagError(f"{name!r} is the name of a built-in graph. Choose another.")
    for other in built:
        if other != name and other.casefold() == name.casefold():
            raise AtagError(f"The workspace has {other!r}. Spell it so, or choose another name.")


def with_defaults(dataset: Dataset, *, studies: int, coded: bool) -> Dataset:
    """Settle the options that follow the data unless the user chose them."""
    defaults = {
        "origin": "annotations" if coded and not dataset.radgraph_file else "text",
        "min_count": 500 if studies >= LARGE_CORPUS else 10,
    }
    dataset = replace(dataset, **{k: v for k, v in defaults.items() if k not in dataset.chosen})
    if dataset.origin == "annotations" and not coded:
        raise AtagError(
            f"The studies of {dataset.name} have no annotations (IU's MeSH codes). Use --from text."
        )
    return dataset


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
