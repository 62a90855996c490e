"""The experiment file: which models to train, on what, and what to show of them."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from atag.errors import AtagError
from atag.io.archives import File
from atag.io.encoding import read_text
from atag.metrics.plugins import plugin_name, refuse_unknown_metrics
from atag.metrics.settings import METRICS, RESERVED_KEYS, Settings

SHIPPED = Path(__file__).with_name("shipped")
MAX_CHARACTERS = 1_000_000

Count = Annotated[int, Meta(ge=1)]


class _Strict(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class _Choices(_Strict, frozen=True):
    """Given for all rows, or by a `[[row]]` for its own. A list makes a row of each item."""

    preset: str | list[str] | None = None
    dataset: str | list[str] | None = None
    graph: str | list[str] | None = None
    min_count: Count | list[Count] | None = None
    set: dict[str, Any] = {}
    """Settings of the model. Those under `small` or `paper` apply at that size."""
    vary: dict[str, Any] = {}
    """Settings with a list of values each."""


class Block(_Choices, frozen=True):
    """One `[[row]]`."""

    name: str = ""
    """In place of the preset's."""
    against: str = ""
    """The row to give paired differences from."""


class Published(_Strict, frozen=True):
    source: str
    figures: dict[str, list[float]]
    """By row's name, in the order of `columns`. `nan` stands for none."""
    columns: list[str] = []
    """By default the experiment's."""


class Design(_Choices, frozen=True):
    title: str = ""
    note: str = ""
    size: str | None = None
    folds: list[int] = []
    """By default the dataset's split, as it was built."""
    split: Literal["test", "validation"] = "test"
    """Compare settings on validation, and keep test for the final table."""
    seeds: list[int] = msgspec.field(default_factory=lambda: [0])
    columns: list[str] = msgspec.field(
        default_factory=lambda: ["ce.14.micro.f1", "ce.13.micro.f1", "radrqi.f1", "bleu_4"]
    )
    scoring: dict[str, Any] = {}
    """Fields of `atag.metrics.settings.Settings`."""
    row: list[Block] = []
    published: list[Published] = []

    def __post_init__(self) -> None:
        if unknown := self.scoring.keys() - (Settings.__dataclass_fields__.keys() - {"plugins"}):
            raise ValueError(f"[scoring] has no setting named {min(unknown)!r}")
        refuse_unknown_metrics(settings := self.settings())
        starts = {*RESERVED_KEYS, *(plugin_name(m) for m in settings.metrics if m not in METRICS)}
        for column in [*(self.columns or [""]), *(c for t in self.published for c in t.columns)]:
            if column.partition(".")[0] not in {*starts, "bertscore"}:
                raise AtagError(
                    f"{column!r} is not a column. Give a key of `atag evaluate --json`, such as "
                    "bleu_4 or ce.14.micro.precision."
                )
        for table in self.published:
            width = len(table.columns or self.columns)
            for row, figures in table.figures.items():
                if len(figures) != width:
                    raise ValueError(f"{row!r} has {len(figures)} figures for {width} columns")

    def settings(self) -> Settings:
        return msgspec.convert(self.scoring, Settings, dec_hook=lambda kind, text: kind(text))

    def figures(self, row: str) -> dict[str, float]:
        """The published figure for each column that has one."""
        return {
            column: figure
            for table in self.published
            if row in table.figures
            for column, figure in zip(
                table.columns or self.columns, table.figures[row], strict=True
            )
        }


def shipped_experiments() -> dict[str, str]:
    """The title of each experiment that comes with ATAG, by name."""
    return {path.stem: read_design(path).title for path in sorted(SHIPPED.glob("*.toml"))}


def locate(file_or_name: Path | str) -> Path:
    """A file comes before a shipped experiment of the same name."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    if (path := Path(file_or_name)).is_file():
        return path
    if str(file_or_name) not in shipped:
        raise AtagError(
            f"{file_or_name} is neither a file nor one of the shipped experiments: "
            f"{', '.join(shipped)}."
        )
    return shipped[str(file_or_name)]


def read_design(path: Path) -> Design:
    if (text := read_text(File.at(path), MAX_CHARACTERS)) is None:
        raise AtagError(f"{path} has over {MAX_CHARACTERS:,} characters. Name an experiment file.")
    if not text.strip():
        raise AtagError(f"{path} is empty. Start from a shipped experiment.")
    try:
        return msgspec.convert(tomllib.loads(text), Design)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise AtagError(f"{path} is not TOML: {error}.") from error
    except msgspec.ValidationError as error:
        raise AtagError(f"{path} is wrong: {error}.") from error
    except AtagError as error:
        raise AtagError(f"{path} is wrong: {error}") from error
