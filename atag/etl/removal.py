"""Taking a patient out of a dataset, or a dataset out of the workspace."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import sqlalchemy as sa
from msgspec.structs import replace

from atag.caches import forget_images
from atag.errors import AtagError
from atag.etl.catalogue.database import open_catalogue, scrub, writer_lock
from atag.etl.catalogue.datasets import (
    Dataset,
    list_datasets,
    read_dataset,
    require_datasets,
    write_dataset,
)
from atag.etl.catalogue.patients import Patients, mark_removed, unmark_removed
from atag.etl.catalogue.schema import datasets, images, reviews, studies, terms
from atag.etl.catalogue.studies import delete_studies
from atag.etl.graphs import catching_up, refresh_graphs
from atag.etl.ingest.left_out import LeftOut
from atag.etl.ingest.studies import Confirm
from atag.etl.snapshot_index import Holders, find_holders
from atag.patients import patient_key
from atag.run_notes import erase_patient_ids
from atag.workspace import Workspace, WorkspaceLike


@dataclass(frozen=True, slots=True, repr=False)
class Removal:
    """How many studies went, and what still holds them. `str()` says so."""

    dataset: str
    whole: bool
    """Whether the whole dataset went, or one patient."""
    studies: int
    shards: int
    """How many files of the feature cache went."""
    snapshots: list[Path]
    missing: list[Path]
    """Snapshots that may hold them, and that are no longer where they were written."""
    runs: list[Path]
    served: list[Path]
    """The files of a `serve --with-studies` that is running, or that crashed."""
    other_datasets: list[str]
    """Those with a patient of the same id."""
    namesakes: list[str]
    """The dataset's other ids that differ only in leading zeros or letter case."""

    def __repr__(self) -> str:
        return f"<Removal of {self.studies:,} studies from {self.dataset}. Print it for more.>"

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        what = "the dataset" if self.whole else "the patient"
        if self.whole:
            yield f"Removed the dataset {self.dataset}. Studies deleted: {self.studies:,}."
        elif self.studies:
            yield (
                f"Removed the patient from {self.dataset}: the catalogue and the graphs. "
                f"Studies deleted: {self.studies:,}. Later builds leave the patient out."
            )
        else:
            yield f"{self.dataset} has no study of the patient. Later builds leave the patient out."
        if self.shards:
            yield (
                f"Files of cached image features deleted: {self.shards:,}. "
                "Training computes the other patients' features in them again."
            )
        for heading, items in (
            ("Ids that may be the same patient, and are still there. Remove each", self.namesakes),
            (f"Snapshots that still hold {what}, or that cannot be read", self.snapshots),
            (
                f"Snapshots that may hold {what}, but cannot be found. If you deleted them, "
                "run `atag-kg snapshots --forget-missing`",
                self.missing,
            ),
            (f"Runs that were made from {what}'s studies", self.runs),
            ("Other datasets with a patient of this id", self.other_datasets),
            (f"Neo4j files that may hold {what}; stop `serve`, or delete them", self.served),
        ):
            if items:
                yield from (f"{heading}:", *(f"  {item}" for item in items))
        if not (self.snapshots or self.missing or self.runs):
            yield f"No snapshot or run that this workspace made holds {what}."


def remove_patient(dataset: str, patient: str, workspace: WorkspaceLike = None) -> Removal:
    """Delete a patient's studies and image features. Snapshots and runs are named, not changed.

    Running it again finishes an interrupted removal, and names what still holds the patient.

    Example:
        print(remove_patient("ours", "0042"))
    """
    workspace, patient = Workspace(workspace), str(patient).strip()
    require_datasets(workspace)
    with writer_lock(workspace):
        with open_catalogue(workspace, write=True) as catalogue:
            record, left_out = read_dataset(catalogue, dataset), LeftOut(workspace, dataset)
            own = sa.select(studies.c.key, studies.c.id).filter_by(dataset=dataset, patient=patient)
            theirs = {row.key: row.id for row in catalogue.execute(own)}
            ids = {*theirs.values(), *left_out.ids_of(patient)}
            everyone = catalogue.execute(sa.select(*studies.c["dataset", "patient"]).distinct())
            alike = [row for row in everyone if patient_key(row.patient) == patient_key(patient)]
            namesakes = sorted({id for name, id in alike if name == dataset} - {patient})
            holders = find_holders(dataset, patient, workspace)
            of_theirs = (reviews.c.patient == patient) | reviews.c.study.in_(ids)
            reviewed = catalogue.execute(
                reviews.delete().filter_by(dataset=dataset).where(of_theirs)
            )
            known = ids or reviewed.rowcount or holders.snapshots or holders.runs
            if not theirs and (
                namesakes or not (known or Patients(catalogue, record).was_removed(patient))
            ):
                advice = "Give the id as the source has it, or the report's id if it has none."
                advice = f"Did you mean {namesakes[0]!r}?" if namesakes else advice
                raise AtagError(f"{dataset} has no patient {patient!r}. {advice}")

            # Before the commit, after which nothing may know which images were theirs.
            files = _image_files(catalogue, record, studies.c.patient == patient)
            files |= {Path(record.image_root, p) for ps in holders.snapshots.values() for p in ps}
            shards = forget_images(files, workspace)
            mark_removed(catalogue, record, patient, ids)
            delete_studies(catalogue, theirs)
            left_out.forget(patient, ids)
            if theirs:
                write_dataset(catalogue, replace(record, revision=uuid4().hex))
        _finish(workspace)
    others = sorted({row.dataset for row in alike} - {dataset})
    return Removal(
        dataset, False, len(theirs), shards, *_remains(holders, workspace), others, namesakes
    )


def readmit_patient(dataset: str, patient: str, workspace: WorkspaceLike = None) -> None:
    """Let the next build that is given a source read a removed patient's reports again."""
    workspace = Workspace(workspace)
    require_datasets(workspace)
    with open_catalogue(workspace, write=True) as catalogue:
        if not unmark_removed(catalogue, dataset, str(patient).strip()):
            raise AtagError(f"No patient {patient!r} was removed from {dataset}. Check both names.")


def remove_dataset(
    dataset: str, workspace: WorkspaceLike = None, *, confirm: Confirm | None = None
) -> Removal:
    """Delete a dataset's studies, reviews, graph and image features, unless `confirm` refuses.

    Its curation decisions and removed patients apply again to a new dataset of the same name.

    Example:
        print(remove_dataset("mistyped"))
    """
    workspace = Workspace(workspace)
    require_datasets(workspace)
    with writer_lock(workspace):
        with open_catalogue(workspace, write=True) as catalogue:
            record = read_dataset(catalogue, dataset)
            keys = catalogue.scalars(sa.select(studies.c.key).filter_by(dataset=dataset)).all()
            if confirm and not confirm(f"Delete {dataset} and its {len(keys):,} studies?"):
                raise AtagError(
                    f"{dataset} and its {len(keys):,} studies are kept. To delete them, add --yes."
                )
            holders = find_holders(dataset, None, workspace)
            others = (each for each in list_datasets(catalogue) if each.name != dataset)
            in_use = (_image_files(catalogue, other) for other in others)
            shards = forget_images(_image_files(catalogue, record).difference(*in_use), workspace)
            delete_studies(catalogue, keys)
            for table in (reviews, terms):
                catalogue.execute(table.delete().filter_by(dataset=dataset))
            catalogue.execute(datasets.delete().filter_by(name=dataset))
            LeftOut(workspace, dataset).path.unlink(missing_ok=True)
        _finish(workspace)
    return Removal(dataset, True, len(keys), shards, *_remains(holders, workspace), [], [])


def _image_files(
    catalogue: sa.Connection, dataset: Dataset, *conditions: sa.ColumnElement[bool]
) -> set[Path]:
    query = sa.select(images.c.path).join(studies).where(studies.c.dataset == dataset.name)
    return {Path(dataset.image_root, path) for path in catalogue.scalars(query.where(*conditions))}


def _remains(
    holders: Holders, workspace: Workspace
) -> tuple[list[Path], list[Path], list[Path], list[Path]]:
    return list(holders.snapshots), holders.missing, holders.runs, workspace.find("neo4j/studies")


def _finish(workspace: Workspace) -> None:
    erase_patient_ids(workspace)
    scrub(workspace)
    with catching_up("The removal"):
        refresh_graphs(workspace)
