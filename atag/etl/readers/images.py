"""Finding the image files that lie with a dataset's reports."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from atag.errors import AtagError
from atag.etl.readers.source import Source
from atag.io.archives import File, names_under
from atag.types import IMAGE_SUFFIXES

_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})$", re.IGNORECASE)
_BY_NAME = re.compile(r"(?P<study>.*)/(?P<image>[^/]+)$")
_IMAGE_FOLDER = re.compile(
    r"images?.*|files|p\d\d|png|dicom|train|valid|nlmcxr_png|chexpert.*", re.IGNORECASE
)

ImageIndex = dict[str, dict[str, str]]
"""Study to image name to absolute path."""


def index_images(source: Source, pattern: re.Pattern[str]) -> ImageIndex:
    """Every image whose path, less its suffix, has the pattern's `study` and `image` groups."""
    index: ImageIndex = defaultdict(dict)
    for path in _paths(source):
        stem = without_suffix(path)
        if stem != path and (match := pattern.search(stem)):
            images = index[match["study"]]
            rival = images.get(match["image"])
            images[match["image"]] = min(rival, path, key=_rank) if rival else path
    return dict(index)


def images_by_name(source: Source) -> dict[str, list[str]]:
    """Each image by its file's name, less the suffix, unless several folders have that name."""
    found = defaultdict(list)
    for images in index_images(source, _BY_NAME).values():
        for name, path in images.items():
            found[name].append(path)
    return {name: paths for name, paths in found.items() if len(paths) == 1}


def without_suffix(name: str) -> str:
    """Only an image's suffix goes: DICOM files are often named by numbers with dots."""
    return name[: match.start()] if (match := _SUFFIX.search(name, len(name) - 8)) else name


def files_under(folder: Path | str, name: str) -> list[str]:
    """As `files_at`, for a path from a table."""
    return files_at(os.path.normpath(os.path.join(folder, name.replace("\\", "/"))))  # noqa: PTH118


def files_at(location: str) -> list[str]:
    """The image, or those in the folder. DICOM files often have no suffix, or a UID for a name."""
    if os.path.isdir(location):  # noqa: PTH112 (Path raises on a name that is too long)
        return [
            f"{location}/{name}"
            for name in names_under(Path(location))
            if name.lower().endswith(IMAGE_SUFFIXES)
            or (not Path(name).suffix.lstrip(".0123456789") and Path(name).name != "DICOMDIR")
        ]
    return [location] if os.path.isfile(location) else []  # noqa: PTH113


def image_size(path: str) -> tuple[int, int]:
    """The width and height in an image's header."""
    import PIL.Image
    import pydicom

    with File.at(path).open() as stream:
        try:
            with suppress(PIL.UnidentifiedImageError):
                return PIL.Image.open(stream).size
            stream.seek(0)
            header = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
            return int(header.Columns), int(header.Rows)
        except Exception:  # the decoders fail on damage with errors of any type
            raise AtagError(f"{path} has boxes, and is not a readable image. Replace it.") from None


def _rank(path: str) -> int:
    """Of an image's copies, the one that decodes fastest comes first."""
    return IMAGE_SUFFIXES.index(path[len(without_suffix(path)) :].lower())


def _paths(source: Source) -> Iterator[str]:
    root = source.image_root
    if source.images or (source.path and Path(source.path).is_dir()):
        folders = [root]
    else:  # the folder around a single file may be somebody's whole home
        beside = sorted(root.iterdir())
        yield from map(str, beside)
        folders = [path for path in beside if _IMAGE_FOLDER.fullmatch(path.name) and path.is_dir()]
    for folder in folders:
        yield from (f"{folder}/{name}" for name in names_under(folder))
