"""The catalogue's tables. A change here needs a migration, whose revision is the next `FORMAT`."""

from sqlalchemy import (
    Boolean,
    Column,
    ForeignKey,
    ForeignKeyConstraint,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

FORMAT = 1
FORMAT_TABLE = "atag_format"

metadata = MetaData()

ontologies = Table(  # at most one row: the workspace's RadLex
    "ontologies",
    metadata,
    Column("sha256", Text, primary_key=True),  # of the OWL file
    Column("content", LargeBinary, nullable=False),
)

datasets = Table(
    "datasets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("record", Text, nullable=False),  # a `Dataset`, as JSON
    Column("lexicon", LargeBinary, nullable=False),
)

studies = Table(
    "studies",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("dataset", Text, ForeignKey("datasets.name"), nullable=False),
    Column("id", Text, nullable=False),
    Column("digest", Text, nullable=False),  # of all that was read, to tell when it changes
    Column("patient", Text, nullable=False),  # the study's own id where the source names none
    Column("split", Text, nullable=False),  # train, validation or test
    Column("source_split", Text),  # the split that the source gave, if any
    Column("labelled", Boolean, nullable=False),  # whether the dataset's origin has its findings
    Column("codes", Text),  # its annotations, one to a line; null if nobody coded it
    Column("findings", Text, nullable=False),
    Column("impression", Text, nullable=False),
    Column("text", Text, nullable=False),  # the whole report
    UniqueConstraint("dataset", "id"),
)

images = Table(
    "images",
    metadata,
    Column("study", Integer, ForeignKey("studies.key"), primary_key=True),
    Column("path", Text, primary_key=True),  # relative to the dataset's image root
    Column("view", Text),  # frontal, lateral, or null if the source does not say
    sqlite_with_rowid=False,
)

findings = Table(
    "findings",
    metadata,
    Column("study", Integer, ForeignKey("studies.key"), primary_key=True),
    Column("number", Integer, primary_key=True),  # from 0 within the study, across both origins
    Column("origin", Text, nullable=False),  # text or annotations
    Column("abnormality", Text, nullable=False),
    Column("concept", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("start", Integer, nullable=False),  # in studies.text, or in studies.codes
    Column("end", Integer, nullable=False),
    sqlite_with_rowid=False,
)

attributes = Table(
    "attributes",
    metadata,
    Column("study", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("concept", Text, nullable=False),
    Column("type", Text, nullable=False),
    ForeignKeyConstraint(["study", "number"], ["findings.study", "findings.number"]),
    sqlite_with_rowid=False,
)

removed_patients = Table(  # so that reading a source again does not bring them back
    "removed_patients",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
)

decisions = Table(  # no foreign key: they outlive a dataset's studies, and `shared` has none
    "decisions",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("graph", Text, nullable=False),
    Column("verb", Text, nullable=False),
    Column("abnormality", Text, nullable=False),
    Column("attribute", Text, nullable=False),
    Column("other", Text, nullable=False),
    Column("who", Text, nullable=False),
    Column("made_at", Text, nullable=False),
    Column("why", Text, nullable=False),
)
