"""Finding the image files of a snapshot's studies, and checking that none leaks across splits."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from atag.caches import cached_digests
from atag.errors import AtagError
from atag.model.processes import log_rank0
from atag.snapshot import Snapshot

MAX_UNREADABLE_SHARE = 0.02

ImageRoots = Path | Mapping[str, Path] | None
"""Where images lie, if they have moved: one folder for all datasets, or a folder by dataset."""


class StudyImage(NamedTuple):
    row: int
    split: str
    name: str
    """Its path as the snapshot gives it."""
    path: Path
    view: str | None
    digest: str = ""


def find_images(
    snapshot: Snapshot,
    rows: Iterable[int],
    roots: ImageRoots,
    cache_root: Path,
    *,
    checked: bool = True,
) -> list[StudyImage]:
    """The images of the studies in `rows`, with their digests. Missing ones are left out."""
    folders = {name: Path(folder) for name, folder in snapshot.image_roots.items()}
    if roots is not None:
        folders |= roots if isinstance(roots, Mapping) else dict.fromkeys(folders, roots)
    rows = list(rows)
    studies = snapshot.studies.select("dataset", "split", "images")[rows].iter_rows()
    images = [
        StudyImage(row, split, image["path"], folders[dataset] / image["path"], image["view"])
        for row, (dataset, split, listed) in zip(rows, studies, strict=True)
        for image in listed
    ]
    digests = cached_digests([image.path for image in images], cache_root)
    images = [image._replace(digest=d or "") for image, d in zip(images, digests, strict=True)]
    found = [image for image in images if image.digest]
    if checked:
        tolerate([f"{i.path} does not exist." for i in images if not i.digest], len(images))
        _refuse_leaks(found)
    return found


def training_digests(snapshot: Snapshot, cache_root: Path) -> set[str]:
    """Those of its training images that are still where they were."""
    rows = (snapshot.studies["split"] == "train").arg_true().to_list()
    return {i.digest for i in find_images(snapshot, rows, None, cache_root, checked=False)}


def tolerate(faults: Collection[str], images: int) -> None:
    """Leave out a few bad images by name, but stop at many."""
    if len(faults) > MAX_UNREADABLE_SHARE * images:
        raise AtagError(
            f"{len(faults):,} of {images:,} images cannot be read. The first: {next(iter(faults))} "
            "If the images have moved, name their folder with --images (in Python, images=)."
        )
    for fault in faults:
        log_rank0(f"Left out: {fault}")


def _refuse_leaks(images: Iterable[StudyImage]) -> None:
    first: dict[str, StudyImage] = {}
    for image in images:
        if (copy := first.setdefault(image.digest, image)).split != image.split:
            raise AtagError(
                f"{copy.path} ({copy.split}) and {image.path} ({image.split}) are the same image, "
                "so scores would be inflated. Put their studies in one split, or train on only "
                "one of their datasets."
            )
