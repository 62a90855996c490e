"""Alembic's entry point. Migrations run inside the transaction of whoever opened the catalogue."""

from alembic import context

from atag.etl.catalogue.schema import FORMAT_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=FORMAT_TABLE)
context.run_migrations()
