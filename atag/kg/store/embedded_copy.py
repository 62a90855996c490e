"""LadybugDB's bulk load: one file's tables, with some parts replaced, into a new file."""

from collections.abc import Sequence

import ladybug
import pyarrow as pa
import pyarrow.compute as pc

from atag.kg.cypher import statement
from atag.kg.store.rows import LABELS, LINK_TYPES, Part


def copy_with(parts: Sequence[Part], old: ladybug.Connection, new: ladybug.Connection) -> None:
    keys = {}
    for label in LABELS:
        table = _dump(old, statement("ladybug/dump_nodes", Label=label))
        for part in parts:
            given = pa.Table.from_pylist(part.nodes[label], table.schema)
            replaced = pc.is_in(table["atag_key"], given["atag_key"].combine_chunks())
            if label in part.labels:
                replaced = pc.starts_with(table["atag_key"], part.prefix)
            table = pa.concat_tables([table.filter(pc.invert(replaced)), given])
        keys[label] = table["atag_key"].combine_chunks()
        _copy(new, statement("ladybug/copy_nodes", Label=label), table)

    for type in LINK_TYPES:
        table = _dump(old, statement("ladybug/dump_links", **type.identifiers))
        for part in parts:
            if type.source in part.labels:
                rows = [{"source": s, "target": t, **row} for s, t, row in part.links[type]]
                kept = table.filter(pc.invert(pc.starts_with(table["source"], part.prefix)))
                table = pa.concat_tables([kept, pa.Table.from_pylist(rows, table.schema)])
        table = table.filter(pc.is_in(table["source"], keys[type.source]))
        table = table.filter(pc.is_in(table["target"], keys[type.target]))
        _copy(new, statement("ladybug/copy_links", **type.identifiers), table)


def _dump(connection: ladybug.Connection, query: str) -> pa.Table:
    table = connection.execute(query).get_as_arrow()  # type: ignore[union-attr]
    return table.rename_columns([name.removeprefix("row.") for name in table.column_names])


def _copy(connection: ladybug.Connection, query: str, table: pa.Table) -> None:
    if table.num_rows:
        connection.execute(query, {"rows": table.combine_chunks()})
