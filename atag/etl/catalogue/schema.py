"""The catalogue's tables. A change here needs a migration, whose revision is the next `FORMAT`.

A new column must allow null, which is what an older catalogue that is read-only shows in it.
"""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

FORMAT = 2
FORMAT_TABLE = "atag_format"
UNLISTED = "unlisted"
"""The split of a study that the dataset's split file lacks. It is stored, but never used."""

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
    Column("split", Text, nullable=False),  # train, validation, test or `UNLISTED`
    Column("source_split", Text),  # the split that the source gave, if any
    Column("labelled", Boolean, nullable=False),  # whether the dataset's origin has its findings
    Column("codes", Text),  # its annotations, one to a line; null if nobody coded it
    Column("findings", Text, nullable=False),
    Column("impression", Text, nullable=False),
    Column("text", Text, nullable=False),  # the whole report
    Column("date", Text),  # ISO 8601, with a time if the source gave one
    Column("exam", Text),
    Column("indication", Text),
    Column("labels", Text),  # of a study without a report: JSON, from abnormality to status
    Column("listed_split", Text),  # the split that the dataset's split file gives, if any
    Column("skipped", Text),  # why its text has no findings, if it could not be read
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
    Column("number", Integer, primary_key=True),  # from 0 within the study, across all origins
    Column("origin", Text, nullable=False),  # text, annotations or labels
    Column("abnormality", Text, nullable=False),
    Column("concept", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("start", Integer, nullable=False),  # in studies.text, or in studies.codes
    Column("end", Integer, nullable=False),
    Column("size_mm", Double),
    Column("tip", Text),
    Column("malpositioned", Boolean),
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

recommendations = Table(
    "recommendations",
    metadata,
    Column("study", Integer, ForeignKey("studies.key"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("start", Integer, nullable=False),
    Column("end", Integer, nullable=False),
    Column("exam", Text),
    Column("interval", Text),
    sqlite_with_rowid=False,
)

unread = Table(  # the stretches of a report that the extractor could not account for
    "unread",
    metadata,
    Column("study", Integer, ForeignKey("studies.key"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("start", Integer, nullable=False),
    Column("end", Integer, nullable=False),
    sqlite_with_rowid=False,
)

boxes = Table(
    "boxes",
    metadata,
    Column("study", Integer, ForeignKey("studies.key"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("image", Text, nullable=False),  # its path, as in `images`
    Column("abnormality", Text, nullable=False),
    # Fractions of the image, from its top left.
    *(Column(name, Double, nullable=False) for name in ("x", "y", "width", "height")),
    sqlite_with_rowid=False,
)

removed_patients = Table(  # so that reading a source again does not bring them back
    "removed_patients",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("alias_of", Text),  # the patient's own digest, if this is another way to know them
    Column("patient_column", Text),  # by which the dataset identified patients at the time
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

reviews = Table(  # a log of corrections to one study's findings
    "reviews",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("dataset", Text, nullable=False),
    Column("study", Text, nullable=False),  # its id
    Column("patient", Text, nullable=False),
    Column("text_digest", Text, nullable=False),  # a review lapses when the report changes
    Column("who", Text, nullable=False),
    Column("made_at", Text, nullable=False),
    Column("why", Text, nullable=False),
    Column("findings", Text),  # JSON of all its findings; null withdraws the review
    Index("reviews_by_study", "dataset", "study"),
)

terms = Table(  # a log of the terms that curators added to a dataset's lexicon
    "terms",
    metadata,
    Column("position", Integer, primary_key=True),
    *(
        Column(name, Text, nullable=False)
        for name in ("dataset", "term", "concept", "kind", "type", "who", "made_at", "why")
    ),
)
