"""The curation log, in the catalogue."""

import sqlalchemy as sa
from msgspec.structs import asdict

from atag.etl.catalogue.schema import decisions
from atag.kg.curation import Decision


def read_log(catalogue: sa.Connection) -> list[Decision]:
    """Every decision, in the order in which they were recorded."""
    query = sa.select(*decisions.c[Decision.__struct_fields__]).order_by(decisions.c.position)
    return [Decision(**row) for row in catalogue.execute(query).mappings()]


def append_decision(catalogue: sa.Connection, decision: Decision) -> None:
    catalogue.execute(decisions.insert().values(asdict(decision)))
