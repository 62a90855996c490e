"""The first format."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _texts(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "ontologies",
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "datasets",
        sa.Column("name", sa.Text, primary_key=True),
        *_texts("record"),
        sa.Column("lexicon", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "studies",
        sa.Column("key", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("dataset", sa.Text, sa.ForeignKey("datasets.name"), nullable=False),
        *_texts("id", "digest", "patient", "split"),
        sa.Column("source_split", sa.Text),
        sa.Column("labelled", sa.Boolean, nullable=False),
        sa.Column("codes", sa.Text),
        *_texts("findings", "impression", "text"),
        sa.UniqueConstraint("dataset", "id"),
    )
    op.create_table(
        "images",
        sa.Column("study", sa.Integer, sa.ForeignKey("studies.key"), primary_key=True),
        sa.Column("path", sa.Text, primary_key=True),
        sa.Column("view", sa.Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "findings",
        sa.Column("study", sa.Integer, sa.ForeignKey("studies.key"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        *_texts("origin", "abnormality", "concept", "status"),
        sa.Column("start", sa.Integer, nullable=False),
        sa.Column("end", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "attributes",
        sa.Column("study", sa.Integer, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        *_texts("concept", "type"),
        sa.ForeignKeyConstraint(["study", "number"], ["findings.study", "findings.number"]),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "removed_patients",
        sa.Column("dataset", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
    )
    op.create_table(
        "decisions",
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        *_texts("graph", "verb", "abnormality", "attribute", "other", "who", "made_at", "why"),
    )
