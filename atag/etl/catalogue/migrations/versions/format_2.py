"""Dates, exams, sizes, tips, recommendations, unread text, labels, boxes and reviews."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _study_table(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("study", sa.Integer, sa.ForeignKey("studies.key"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        *columns,
        sqlite_with_rowid=False,
    )


def upgrade() -> None:
    for name in ("date", "exam", "indication", "labels", "listed_split", "skipped"):
        op.add_column("studies", sa.Column(name, sa.Text))
    for name, kind in (("size_mm", sa.Double), ("tip", sa.Text), ("malpositioned", sa.Boolean)):
        op.add_column("findings", sa.Column(name, kind))
    for name in ("alias_of", "patient_column"):
        op.add_column("removed_patients", sa.Column(name, sa.Text))

    _study_table("unread", *_required(sa.Integer, "start", "end"))
    _study_table(
        "recommendations",
        *_required(sa.Integer, "start", "end"),
        sa.Column("exam", sa.Text),
        sa.Column("interval", sa.Text),
    )
    _study_table(
        "boxes",
        *_required(sa.Text, "image", "abnormality"),
        *_required(sa.Double, "x", "y", "width", "height"),
    )
    op.create_table(
        "reviews",
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        *_required(sa.Text, "dataset", "study", "patient", "text_digest", "who", "made_at", "why"),
        sa.Column("findings", sa.Text),
    )
    op.create_index("reviews_by_study", "reviews", ["dataset", "study"])
    op.create_table(
        "terms",
        sa.Column("position", sa.Integer, primary_key=True),
        *_required(sa.Text, "dataset", "term", "concept", "kind", "type", "who", "made_at", "why"),
    )
    _move_split_files(op.get_bind())


def _move_split_files(catalogue: sa.Connection) -> None:
    """A split file was applied to the last source read. It now belongs to the whole dataset."""
    for name, content in catalogue.execute(sa.text("SELECT name, record FROM datasets")).all():
        record = json.loads(content)
        if split_file := (record.get("source") or {}).pop("split_file", ""):
            record["split_file"] = split_file
            record["fingerprints"].pop("source", None)  # so that the next --split reads it again
            catalogue.execute(
                sa.text("UPDATE datasets SET record = :record WHERE name = :name"),
                {"name": name, "record": json.dumps(record)},
            )
            catalogue.execute(
                sa.text("UPDATE studies SET listed_split = split WHERE dataset = :name"),
                {"name": name},
            )
