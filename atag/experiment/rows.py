"""From an experiment file to the rows of its table."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

import msgspec

from atag.errors import AtagError
from atag.experiment.design import Block, Design

MAX_ROWS = 1000
_DATA = ("dataset", "graph", "min_count")


@dataclass(frozen=True, slots=True)
class Data:
    """What a snapshot is made from. None leaves that choice as the dataset was built."""

    dataset: str | None = None
    graph: str | None = None
    min_count: int | None = None
    fold: int | None = None


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    preset: str | None
    data: Data
    settings: list[tuple[str, Any]]
    """By dotted key. Later ones win."""
    against: str


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, enc_hook=str)).hexdigest()[:12]


def expand(design: Design) -> list[Row]:
    rows: dict[str, Row] = {}
    for block in design.row or [Block()]:
        for row in _block_rows(design, block, MAX_ROWS - len(rows)):
            if rows.setdefault(row.name, row) is not row:
                raise AtagError(f"Two rows are named {row.name!r}. Give one of them a `name`.")
    mentioned = [row.against for row in rows.values() if row.against]
    mentioned += [name for table in design.published for name in table.figures]
    if unknown := [name for name in mentioned if name not in rows]:
        raise AtagError(f"There is no row named {unknown[0]!r}. The rows are: {'; '.join(rows)}.")
    return list(rows.values())


def choose(rows: Sequence[Row], patterns: Sequence[str]) -> list[Row]:
    """The rows that these names, numbers or wildcards stand for, in their order. By default all."""
    chosen: dict[str, Row] = {}
    for pattern in [patterns] if isinstance(patterns, str) else map(str, patterns or ["*"]):
        found = [row for row in rows if row.name == pattern] or [
            row
            for number, row in enumerate(rows, 1)
            if pattern == str(number) or fnmatchcase(row.name, pattern)
        ]
        if not found:
            raise AtagError(f"No row matches {pattern!r}. --dry-run lists their numbers and names.")
        chosen |= {row.name: row for row in found}
    return list(chosen.values())


def _block_rows(design: Design, block: Block, room: int) -> Iterator[Row]:
    own_settings = dict(_dotted(block.set))
    fixed = [*_dotted(design.set), *own_settings.items()]
    varied = {key: values for key, values in _dotted(design.vary) if key not in own_settings}
    varied |= dict(_dotted(block.vary))

    axes: dict[str, list[Any]] = {}
    named = []
    for key in ("preset", *_DATA):
        own = getattr(block, key)
        value = getattr(design, key) if own is None else own
        axes[key] = value if isinstance(value, list) else [value]
        if key in _DATA and (isinstance(value, list) or (own and not block.name)):
            named.append(key)
    if block.name and len(axes["preset"]) > 1:
        named.insert(0, "preset")
    if clash := varied.keys() & axes.keys():
        raise AtagError(f"{min(clash)} is no setting of the model. Move it out of `vary`.")
    axes |= varied
    for key, values in axes.items():
        if not (isinstance(values, list) and values):
            raise AtagError(f"Give {key} a list of one or more values, not {values!r}.")
    if math.prod(map(len, axes.values())) > room:
        raise AtagError(f"The experiment has over {MAX_ROWS:,} rows. Split it into several files.")

    for combination in product(*axes.values()):
        point = dict(zip(axes, combination, strict=True))
        traits = (f"{_short(key, varied)}={point[key]}" for key in (*named, *varied))
        name = " ".join([block.name or point["preset"] or "default", *traits])
        data = Data(*(point[key] for key in _DATA))
        settings = [*fixed, *((key, point[key]) for key in varied)]
        against = "" if block.against == name else block.against
        yield Row(name, point["preset"], data, settings, against)


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _short(key: str, others: Mapping[str, Any]) -> str:
    """`heads` for `decoder.heads`, unless `encoder.heads` varies too."""
    *_, last = key.removesuffix(".name").split(".")
    return key if sum(other.endswith(f".{last}") for other in others) > 1 else last
