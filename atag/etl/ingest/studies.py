"""Reading a dataset's source into the catalogue, when there is reason to."""

import hashlib
from functools import partial
from pathlib import Path

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from atag.console import logger, track
from atag.errors import AtagError, redact_id
from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.studies import Intake, store_studies
from atag.etl.ingest.options import Options
from atag.etl.ingest.split import seeded_split
from atag.etl.readers.iu import unpack_images
from atag.etl.readers.layouts import read_source
from atag.etl.readers.source import Source
from atag.io.archives import names_under
from atag.io.downloads import Consent, fetch_iu
from atag.types import IMAGE_SUFFIXES
from atag.workspace import Workspace


def take_in(
    catalogue: sa.Connection,
    dataset: Dataset,
    options: Options,
    download: Consent,
    workspace: Workspace,
) -> tuple[Dataset, Intake | None]:
    """Read the source if the user named it, or if it or the way to read it has changed."""
    source = dataset.source or Source(path="", layout="table")
    if not source.path:
        if source.layout != "iu":
            raise AtagError(f"{dataset.name} has not been built yet. Give its reports as --source.")
        source = replace(source, path=str(fetch_iu(workspace, download)))

    manner = msgspec.json.encode(source).decode()
    asked = options.source is not None or manner != dataset.fingerprints.get("manner")
    inputs = (source.path, source.split_file, source.images)
    if gone := [each for each in inputs if each and not Path(each).exists()]:
        if asked:
            raise AtagError(f"{gone[0]}, which an earlier build used, is gone. Give its new path.")
        logger.warning(f"{gone[0]} is gone, so the catalogue's copy of the reports is used.")
        return dataset, None
    files = _fingerprint(source)
    if not asked and files == dataset.fingerprints.get("source"):
        return dataset, None

    located = source
    if source.layout == "iu" and (unpacked := unpack_images(source, workspace.folder("images"))):
        located = replace(source, images=str(unpacked))
    image_root = (source.add and dataset.image_root) or str(located.image_root)
    intake = store_studies(
        catalogue,
        dataset.name,
        track(read_source(located), "Reading"),
        image_root=image_root,
        split_of=partial(seeded_split, seed=dataset.seed, fold=dataset.fold),
        add=source.add,
        amend=options.amend,
    )
    _refuse_loss(source, intake, asked=asked)
    fingerprints = {**dataset.fingerprints, "manner": manner, "source": files}
    return replace(dataset, source=source, image_root=image_root, fingerprints=fingerprints), intake


def _refuse_loss(source: Source, intake: Intake, *, asked: bool) -> None:
    if not intake.kept:
        first = intake.omissions[0] if intake.omissions else None
        why = f" ({redact_id(first.id) or 'one'}: {first.reason})" if first else ""
        raise AtagError(
            f"{source.path} has no usable report{why}, so nothing was changed. Check the source."
        )
    if intake.dropped and not asked:
        raise AtagError(
            f"{source.path} has changed, and lacks {len(intake.dropped):,} of the dataset's "
            "studies. Give it as --source to drop them, or with --add as well to keep them."
        )


def _fingerprint(source: Source) -> str:
    """Of the names, sizes and dates of the source's files. Images count by name alone."""
    path = Path(source.path)
    paths = (f"{path}/{name}" for name in names_under(path)) if path.is_dir() else [source.path]
    digest = hashlib.sha256()
    for each in (*paths, *filter(None, [source.split_file])):
        status = None if each.lower().endswith(IMAGE_SUFFIXES) else Path(each).stat()
        digest.update(repr((each, status and (status.st_size, status.st_mtime_ns))).encode())
    return digest.hexdigest()
