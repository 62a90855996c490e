"""What the catalogue remembers of each dataset, and the workspace's RadLex."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec
import sqlalchemy as sa

from atag.errors import AtagError
from atag.etl.catalogue.database import damaged_catalogue, open_catalogue
from atag.etl.catalogue.schema import FORMAT, datasets, ontologies
from atag.etl.readers.source import Source
from atag.io.atomic import UNDECODABLE
from atag.kg.ontology.concept import Ontology
from atag.kg.ontology.lexicon import Lexicon
from atag.workspace import Workspace

Origin = Literal["text", "annotations", "labels"]
"""Where findings come from: reports, IU's MeSH codes, or the labels of images without reports."""

NO_DATASET = (
    "The workspace has no dataset, and so no graph yet. Set ATAG_HOME to another, or make one "
    "with: atag-kg build --dataset NAME --source PATH"
)


class Dataset(msgspec.Struct, frozen=True, kw_only=True):
    """A dataset's options, with every default resolved."""

    name: str
    revision: str = ""
    """Changes whenever its studies, findings, lexicon or options do."""
    origin: Origin = "text"
    """Which findings shape its graph and its labels."""
    min_count: int = 10
    all_splits: bool = False
    image_root: str = ""
    """Absolute. Empty if the dataset has no images."""
    seed: int = 0
    fold: int = 0
    resplit: bool = False
    """Whether the seeded split overrules the source's."""
    split_file: str = ""
    patient_column: str | None = None
    """The header by which its sources name patients: "" if they do not, None if not recorded."""
    source: Source | None = None
    """The last one read."""
    lexicon_file: str = ""
    radgraph_file: str = ""
    chosen: tuple[str, ...] = ()
    """Which of `origin` and `min_count` the user set. The others follow the data."""
    fingerprints: dict[str, str] = {}
    """Of the inputs, to tell which steps a later build can skip."""

    @property
    def has_details(self) -> bool:
        """Whether it was last built with sizes, tips, recommendations and unread text."""
        return self.fingerprints.get("catalogue") == str(FORMAT)

    def require_details(self) -> None:
        if not self.has_details:
            raise AtagError(
                f"An earlier ATAG built {self.name}, and stored no sizes, tips or recommendations. "
                f"Renew its findings with: atag-kg build --dataset {self.name}"
            )


def list_datasets(catalogue: sa.Connection) -> list[Dataset]:
    """By name."""
    records = catalogue.scalars(sa.select(datasets.c.record))
    with _decoding():
        found = [msgspec.json.decode(record, type=Dataset) for record in records]
    return sorted(found, key=lambda dataset: dataset.name)


def built_datasets(workspace: Workspace | None) -> list[Dataset]:
    with open_catalogue(workspace) as catalogue:
        return list_datasets(catalogue)


def require_datasets(workspace: Workspace | None) -> list[Dataset]:
    """Call this before anything that would make an empty workspace in the wrong folder."""
    if built := built_datasets(workspace):
        return built
    raise AtagError(NO_DATASET)


def read_dataset(catalogue: sa.Connection, name: str) -> Dataset:
    built = {dataset.name: dataset for dataset in list_datasets(catalogue)}
    if name not in built:
        has = f" It has {', '.join(built)}." if built else ""
        raise AtagError(
            f"The workspace has no dataset {name!r}.{has} "
            f"Make it with: atag-kg build --dataset {name} --source PATH"
        )
    return built[name]


def read_lexicon(catalogue: sa.Connection, name: str) -> Lexicon:
    """The lexicon that the dataset's findings were made with."""
    content = sa.select(datasets.c.lexicon).where(datasets.c.name == name)
    return Lexicon.from_json(catalogue.execute(content).scalar_one())


def write_dataset(
    catalogue: sa.Connection, dataset: Dataset, lexicon: Lexicon | None = None
) -> None:
    """Without a lexicon, the stored one stays."""
    values: dict[str, object] = {"record": msgspec.json.encode(dataset).decode()}
    if lexicon is not None:
        values["lexicon"] = lexicon.to_json()
    update = datasets.update().where(datasets.c.name == dataset.name).values(values)
    if not catalogue.execute(update).rowcount:
        catalogue.execute(
            datasets.insert().values({"name": dataset.name, "lexicon": b"", **values})
        )


def ontology_hash(catalogue: sa.Connection) -> str:
    """The SHA-256 of the OWL file that was given last, or "" if none was."""
    return catalogue.scalar(sa.select(ontologies.c.sha256)) or ""


def read_ontology(catalogue: sa.Connection) -> Ontology | None:
    content = catalogue.scalar(sa.select(ontologies.c.content))
    with _decoding():
        return None if content is None else msgspec.msgpack.decode(content, type=Ontology)


def write_ontology(catalogue: sa.Connection, ontology: Ontology, sha256: str) -> None:
    catalogue.execute(ontologies.delete())
    content = msgspec.msgpack.encode(ontology)
    catalogue.execute(ontologies.insert().values(sha256=sha256, content=content))


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except UNDECODABLE as error:
        raise damaged_catalogue(error) from error
