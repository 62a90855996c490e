"""Taking one patient out of a dataset."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import sqlalchemy as sa
from msgspec.structs import replace
from safetensors import SafetensorError, safe_open

from atag.errors import AtagError
from atag.etl.catalogue.database import open_catalogue, scrub, writer_lock
from atag.etl.catalogue.datasets import read_dataset, require_datasets, write_dataset
from atag.etl.catalogue.schema import images, removed_patients, studies
from atag.etl.catalogue.studies import delete_studies, patient_digest
from atag.etl.graphs import catching_up, refresh_graphs
from atag.etl.ingest.summary import forget_left_out, left_out_file
from atag.etl.snapshot_index import runs_holding, snapshots_holding
from atag.io.atomic import discard_drafts, sha256
from atag.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Removal:
    """How many studies went, and what still holds the patient. `str()` says so."""

    dataset: str
    studies: int
    shards: int
    """How many files of the feature cache went."""
    snapshots: list[Path]
    runs: list[Path]
    other_datasets: list[str]
    """Those with a patient of the same id."""
    served: list[Path]
    """The files of a `serve --with-studies` that is running, or that crashed."""

    def __str__(self) -> str:
        lines = [
            f"Removed the patient from {self.dataset}: the catalogue and the graphs. "
            f"Studies deleted: {self.studies}. Later builds leave the patient out."
        ]
        if self.shards:
            lines.append(
                f"Files of cached image features deleted: {self.shards:,}. "
                "Training computes the other patients' features in them again."
            )
        for heading, items in (
            ("Snapshots that still hold the patient, or that cannot be read", self.snapshots),
            ("Runs that were made from the patient's studies", self.runs),
            ("Other datasets with a patient of this id", self.other_datasets),
            ("Neo4j files that may hold the patient; stop `serve`, or delete them", self.served),
        ):
            if items:
                lines += [f"{heading}:", *(f"  {item}" for item in items)]
        if not (self.snapshots or self.runs):
            lines.append("No snapshot or run that this workspace made holds the patient.")
        return "\n".join(lines)


def remove_patient(dataset: str, patient: str, workspace: Workspace | None = None) -> Removal:
    """Delete a patient's studies and image features. Snapshots and runs are named, not changed.

    Running it again finishes an interrupted removal, and names what still holds the patient.
    """
    workspace = workspace or Workspace()
    require_datasets(workspace)
    mark = {"dataset": dataset, "digest": patient_digest(dataset, patient)}
    with writer_lock(workspace):
        with open_catalogue(workspace, write=True) as catalogue:
            record = read_dataset(catalogue, dataset)
            query = sa.select(studies.c.dataset, studies.c.key, studies.c.id)
            found = catalogue.execute(query.where(studies.c.patient == patient)).all()
            theirs = {key: study for name, key, study in found if name == dataset}
            snapshots = snapshots_holding(dataset, patient, workspace)
            marked = catalogue.execute(removed_patients.select().filter_by(**mark)).first()
            if not (marked or theirs or snapshots or runs_holding(dataset, patient, workspace)):
                raise AtagError(
                    f"{dataset} has no patient {patient!r}. Give the id as the source has it, "
                    "or the report's id if the source names no patients."
                )
            # Before the commit, after which nothing may know which images were theirs.
            files = sa.select(images.c.path).where(images.c.study.in_(theirs))
            paths = set(catalogue.scalars(files)).union(*snapshots.values())
            shards = forget_images([Path(record.image_root, path) for path in paths], workspace)
            if not marked:
                catalogue.execute(removed_patients.insert().values(mark))
                delete_studies(catalogue, theirs)
                forget_left_out(left_out_file(workspace, dataset), {*theirs.values()})
                write_dataset(catalogue, replace(record, revision=uuid4().hex))
        scrub(workspace)
        with catching_up("The removal"):
            refresh_graphs(workspace)
    return Removal(
        dataset,
        len(theirs),
        shards,
        list(snapshots),
        runs_holding(dataset, patient, workspace),
        sorted({row.dataset for row in found} - {dataset}),
        workspace.find("neo4j/studies"),
    )


def readmit_patient(dataset: str, patient: str, workspace: Workspace | None = None) -> None:
    """Let the next build that is given a source read a removed patient's reports again."""
    require_datasets(workspace)
    mark = {"dataset": dataset, "digest": patient_digest(dataset, patient)}
    with open_catalogue(workspace, write=True) as catalogue:
        if not catalogue.execute(removed_patients.delete().filter_by(**mark)).rowcount:
            raise AtagError(f"No patient {patient!r} was removed from {dataset}. Check both names.")


def forget_images(images: Collection[Path], workspace: Workspace) -> int:
    """Delete each shard that holds one of the images, and say how many.

    Shards know an image by its SHA-256 alone, so if one of the files is gone, every shard goes.
    """
    for folder in workspace.find("features/**/"):
        discard_drafts(folder)
    shards = workspace.find("features/**/*.safetensors") if images else []
    if shards and all(image.is_file() for image in images):
        digests = set(map(sha256, images))
        shards = [shard for shard in shards if _may_hold(shard, digests)]
    for shard in shards:
        shard.unlink(missing_ok=True)
    return len(shards)


def _may_hold(shard: Path, digests: set[str]) -> bool:
    try:
        with safe_open(shard, framework="numpy") as tensors:
            return not digests.isdisjoint(tensors.keys())
    except (SafetensorError, OSError):
        return True
