"""The studies of a dataset without reports, from its rows of labels and its boxes."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from atag.errors import AtagError, redact_id
from atag.etl.readers.boxes import Boxes, Size
from atag.etl.readers.dates import Dates
from atag.etl.readers.details import find_images, named_images, study_of
from atag.etl.readers.images import files_under, images_by_name, without_suffix
from atag.etl.readers.labels import LabelledRow, merge_labels
from atag.etl.readers.source import Source
from atag.etl.readers.study import Omission, Study, StudyOrOmission


def labelled_studies(
    rows: list[LabelledRow], boxes: Boxes, source: Source, size: Size | None = None
) -> Iterator[StudyOrOmission]:
    """A study for each id, or else for each image. `size` is that at which boxes were drawn."""
    root, by_name = source.image_root, cache(partial(images_by_name, source))
    dates = Dates(source.date_order, lambda: (row.details.get("date", "") for row in rows))

    def locate(name: str) -> list[str]:
        """Tables often give a bare name, or a path from the folder above their own."""
        name = name.replace("\\", "/")
        if paths := files_under(root, name) or files_under(root, name.partition("/")[2] or name):
            return paths
        return [] if "/" in name else by_name().get(without_suffix(name), [])

    studies: dict[str, Study] = {}
    omitted: dict[str, list[Omission]] = defaultdict(list)
    for row in rows:
        named = [name for name, _ in named_images(row.details)]
        if not (study_id := row.id or without_suffix(next(iter(named), ""))):
            raise AtagError(f"{row.place} has neither an id nor an image. Give it one.")
        images, missing = find_images(study_id, row.details, locate)
        omitted[study_id] += missing
        for path, image in images.items():
            if image.view != "lateral":
                names = [os.path.relpath(path, root), Path(path).name, study_id]
                drawn = boxes.of(named + names if len(images) == 1 else names, size or path)
                images[path] = replace(image, boxes=drawn)
                merge_labels(row.labels, ((box.abnormality, "present") for box in drawn))
        study = replace(study_of(study_id, row.details, row.place, dates), labels=row.labels)
        first = studies.get(study_id, study)
        if (first.patient, first.split) != (study.patient, study.split):
            raise AtagError(
                f"{row.place} shares the id {redact_id(study_id)!r} with an earlier row, but not "
                "its patient or split. Correct one, or give each an id of its own."
            )
        merge_labels(first.labels, list(row.labels.items()))
        together = {image.path: image for image in first.images} | images
        studies[study_id] = replace(first, images=tuple(together.values()))
    for study in studies.values():
        yield from omitted[study.id]
        yield study
    dates.warn()
    boxes.warn()
