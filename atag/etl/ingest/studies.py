"""Reading a dataset's source into the catalogue, when there is reason to and nothing is lost."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from msgspec.structs import replace

from atag.console import logger, track
from atag.errors import AtagError, redact_id
from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.patients import Patients
from atag.etl.catalogue.studies import Intake, store_studies
from atag.etl.ingest.options import Reading, Settings
from atag.etl.ingest.split import seeded_split
from atag.etl.readers.iu import unpack_images
from atag.etl.readers.layouts import read_source
from atag.etl.readers.source import Source
from atag.io.archives import names_under
from atag.io.downloads import Consent, fetch_iu
from atag.kg.ontology.lexicon import Lexicon
from atag.types import IMAGE_SUFFIXES
from atag.workspace import Workspace

Confirm = Callable[[str], bool]
"""Puts a question to the user, and says whether they agreed."""


def source_to_read(
    dataset: Dataset, reading: Reading, settings: Settings, download: Consent, workspace: Workspace
) -> Source | None:
    """The source that the user named or asked to read in another way, if any.

    A build with no options at all also reads the last source again if its files have changed.
    """
    source = reading.source_for(dataset)
    if reading.frame is not None:
        return source
    if not source.path and not dataset.revision:
        if source.layout != "iu":
            raise AtagError(f"{dataset.name} has not been built yet. Give its reports as --source.")
        return replace(source, path=str(fetch_iu(workspace, download)))

    gone = [each for each in (source.path, source.images, source.boxes) if _is_gone(each)]
    if reading.source is not None or source != dataset.source:
        if not source.path:
            raise AtagError(f"{dataset.name} was last read from a frame. Give the source again.")
        if gone:
            raise AtagError(f"{gone[0]}, which an earlier build used, is gone. Give its new path.")
        return source
    if gone:
        logger.warning(f"{gone[0]} is gone, so the catalogue's copy of the reports is used.")
    elif source.path and _fingerprint(source) != dataset.fingerprints.get("source"):
        # Format 1 stored only the studies in a split file, and its migration left no fingerprint.
        incomplete = "source" not in dataset.fingerprints
        if settings == Settings() or (incomplete and settings.split is not None):
            return source
        if not incomplete:
            logger.warning(f"{source.path} has changed. To read it again, give it as --source.")
    return None


def read_into_catalogue(
    catalogue: sa.Connection,
    dataset: Dataset,
    source: Source,
    lexicon: Lexicon,
    reading: Reading,
    confirm: Confirm | None,
    workspace: Workspace,
) -> tuple[Dataset, Intake]:
    """Store the source's studies. An error means that the transaction must be rolled back."""
    fingerprints = {**dataset.fingerprints, "source": source.path and _fingerprint(source)}
    located = source
    if source.layout == "iu" and (unpacked := unpack_images(source, workspace.folder("images"))):
        located = replace(source, images=str(unpacked))
    image_root = (source.add and dataset.image_root) or str(located.image_root)
    patients = Patients(catalogue, dataset)
    readings = read_source(located, lexicon, reading.frame)
    intake = store_studies(
        catalogue,
        dataset.name,
        track(readings, "Reading"),
        patients,
        image_root=image_root,
        split_of=partial(seeded_split, seed=dataset.seed, fold=dataset.fold),
        add=source.add,
    )
    _refuse_empty(source, intake)
    confirmed = reading.source is not None and bool(reading.patient_column)
    column = patients.check(keeps_others=intake.others > 0, confirmed=confirmed)
    if not (reading.replace or reading.amend):
        _refuse_loss(dataset, intake, None if reading.add else confirm, adding=source.add)
    record = replace(dataset, source=source, image_root=image_root, patient_column=column)
    return replace(record, fingerprints=fingerprints), intake


def _refuse_empty(source: Source, intake: Intake) -> None:
    if not intake.kept and not (source.add and intake.withdrawn):
        first = intake.omissions[0] if intake.omissions else None
        why = f" ({redact_id(first.id) or 'one'}: {first.reason})" if first else ""
        raise AtagError(
            f"{source.path or 'The frame'} has no usable report{why}, so nothing was changed. "
            "Check the source."
        )


def _refuse_loss(
    dataset: Dataset, intake: Intake, confirm: Confirm | None, *, adding: bool
) -> None:
    losses = {
        "drop {} that it lacks": intake.dropped,
        "overwrite {} that it has with another report, patient, date or fewer images": (
            intake.overwritten
        ),
        "withdraw {} whose report is now blank or unusable": intake.withdrawn,
    }
    harms = [
        harm.format(f"{len(ids):,}") + f" ({'such as ' * (len(ids) > 1)}{redact_id(ids[0])!r})"
        for harm, ids in losses.items()
        if ids
    ]
    stored = intake.unchanged + intake.others + len(intake.changed)
    stored += len(intake.dropped) + len(intake.withdrawn)
    account = (
        f"Of the {stored:,} studies in {dataset.name}, this source would {', and '.join(harms)}."
    )
    if not harms or (confirm and confirm(f"{account} Go ahead?")):
        return
    if adding:
        remedy = "Give new studies new ids, or use --amend if these correct the earlier ones."
    else:
        remedy = (
            "Give it as --source with --add to keep the stored studies, --amend to correct them, "
            "or --replace to keep only this source's."
        )
    raise AtagError(f"{account} Nothing was changed. {remedy}")


def _is_gone(path: str) -> bool:
    return bool(path) and not Path(path).exists()


def _fingerprint(source: Source) -> str:
    """Of the names, sizes and dates of the source's files. Images count by name alone."""
    path = Path(source.path)
    paths = (f"{path}/{name}" for name in names_under(path)) if path.is_dir() else [source.path]
    digest = hashlib.sha256()
    for each in (*paths, *filter(None, [source.boxes])):
        status = None if each.lower().endswith(IMAGE_SUFFIXES) else Path(each).stat()
        digest.update(repr((each, status and (status.st_size, status.st_mtime_ns))).encode())
    return digest.hexdigest()
