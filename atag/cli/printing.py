"""Where a command's result goes, and in which form."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

Rows = Sequence[Mapping[str, object]]


def print_json(value: object) -> None:
    print(_json(value))


def print_table(rows: Rows) -> None:
    """A table on a terminal, and CSV when redirected."""
    if rows:
        (_draw if sys.stdout.isatty() else _write_csv)(rows)


@contextmanager
def open_output(out: Path | None, *, overwrite: bool) -> Iterator[IO[str]]:
    """Standard output, or a UTF-8 file that appears only once it is whole."""
    from atag.io.atomic import atomic_path

    if out is None:
        yield sys.stdout
        return
    with (
        atomic_path(out, overwrite=overwrite) as draft,
        draft.open("w", encoding="utf-8") as stream,
    ):
        yield stream


def _write_csv(rows: Rows) -> None:
    from atag.io.tables import write_rows

    write_rows(sys.stdout, list(rows[0]), (map(_cell, row.values()) for row in rows))


def _draw(rows: Rows) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(Text(name), overflow="fold") for name in rows[0]), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row.values()))
    Console().print(table)


def _cell(value: object) -> str:
    if value is None:
        return ""
    return _json(value) if isinstance(value, list | dict | bool) else str(value)


def _json(value: object) -> str:
    import msgspec

    return msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode(value).decode()
