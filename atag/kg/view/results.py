"""A query's rows, on standard output."""

import sys
from collections.abc import Sequence

import msgspec

from atag.kg.store.rows import Row


def print_json(rows: Sequence[Row]) -> None:
    print(_json(rows))


def print_csv(rows: Sequence[Row]) -> None:
    from atag.tables import write_rows

    write_rows(sys.stdout, list(rows[0]), (map(_cell, row.values()) for row in rows))


def print_table(rows: Sequence[Row]) -> None:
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
    return msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode(value).decode()
