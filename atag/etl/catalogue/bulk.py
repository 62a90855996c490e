"""Many rows at once, by each database's quickest way."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa

Item = TypeVar("Item")

BATCH = 2000


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    iterator = iter(items)
    while batch := list(islice(iterator, BATCH)):
        yield batch


def insert_rows(
    catalogue: sa.Connection, table: sa.Table, rows: Sequence[tuple[object, ...]]
) -> None:
    """Each row has a value for every column, in the table's order."""
    columns = ", ".join(f'"{column.name}"' for column in table.columns)
    cursor: Any = catalogue.connection.cursor()
    if catalogue.dialect.name == "sqlite":
        slots = ", ".join("?" * len(table.columns))
        cursor.executemany(f"INSERT INTO {table.name} ({columns}) VALUES ({slots})", rows)
    else:
        with cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    cursor.close()


def delete_where(catalogue: sa.Connection, keys: Iterable[int], *columns: sa.Column[int]) -> None:
    """From each column's table in turn, delete the rows that have one of the keys there."""
    for batch in batches(keys):
        for column in columns:
            catalogue.execute(sa.delete(column.table).where(column.in_(batch)))
