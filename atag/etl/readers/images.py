"""Finding the image files that lie with a dataset's reports."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from atag.etl.readers.source import Source
from atag.io.archives import names_under

# Where one image comes in several formats, the earliest here is used: it decodes fastest.
from atag.types import IMAGE_SUFFIXES

_IMAGE_FOLDER = re.compile(
    r"images?.*|files|p\d\d|png|dicom|train|valid|nlmcxr_png|chexpert.*", re.IGNORECASE
)

ImageIndex = dict[str, dict[str, str]]
"""Study to image name to absolute path."""


def index_images(source: Source, pattern: re.Pattern[str]) -> ImageIndex:
    """Every image whose path, less its suffix, has the pattern's `study` and `image` groups."""
    index: ImageIndex = defaultdict(dict)
    for path in _paths(source):
        stem, _, suffix = path.rpartition(".")
        if f".{suffix.lower()}" in IMAGE_SUFFIXES and (match := pattern.search(stem)):
            images = index[match["study"]]
            rival = images.get(match["image"])
            images[match["image"]] = min(rival, path, key=_rank) if rival else path
    return dict(index)


def _rank(path: str) -> int:
    return IMAGE_SUFFIXES.index(Path(path).suffix.lower())


def _paths(source: Source) -> Iterator[str]:
    root = source.image_root
    if source.images or Path(source.path).is_dir():
        folders = [root]
    else:  # the folder around a single file may be somebody's whole home
        beside = sorted(root.iterdir())
        yield from map(str, beside)
        folders = [path for path in beside if _IMAGE_FOLDER.fullmatch(path.name) and path.is_dir()]
    for folder in folders:
        yield from (f"{folder}/{name}" for name in names_under(folder))
