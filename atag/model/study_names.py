"""What the names of image files say about the study that they belong to."""

import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from atag.images.formats import ImageFile
from atag.types import IMAGE_SUFFIXES

# Only these are suffixes: DICOM files are often named by numbers with dots. Kaggle's have two.
_SUFFIXES = re.compile(f"({'|'.join(map(re.escape, IMAGE_SUFFIXES))})+$", re.IGNORECASE)
_VIEW = re.compile(
    r"(^|[-_ .(]+|(?<=\d))(view\d[-_ ])?(frontal|front|pa|ap|lateral|lat|side|ll|rl)(?![a-z])\)?"
    r"|(?<=_IM-\d{4})(-\d{4})+$",  # Open-i numbers a study's images
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"([a-z]{0,4}[-_]?\d{5,})[-_ ]\d\d?", re.IGNORECASE)  # A1234567_1
_IDENTIFIERS = {
    kind: re.compile(rf"(?<![a-z\d]){pattern}", re.IGNORECASE)
    for kind, pattern in {
        "patient": r"(?:patient|person|subject|pt|mrn|p(?=\d{8}))[-_ ]?0*(\d+)",
        "study": r"(?:study|case|exam|accession|acc|s(?=\d{8}))[-_ ]?0*(\d+)",
        "Open-i": r"(?:CXR)?(\d+)(?:_\d)?_IM-\d{4}",
        "NIH": r"(0000\d{4}_\d{3}|000[1-3]\d{4}_\d{3})$",
    }.items()
}


class Mismatch(NamedTuple):
    """Two files that are named as those of different studies."""

    first: ImageFile
    second: ImageFile
    certain: bool
    """Whether ids differ, and not merely the text beside a view, which may number the images."""


def stem(file: ImageFile) -> str:
    return _SUFFIXES.sub("", file.name)


def has_image_suffix(file: ImageFile) -> bool:
    return stem(file) != file.name


def study_name(file: ImageFile) -> str:
    """What the names of one study's views have in common: `7` for `7_pa.png`."""
    return _VIEW.sub("", stem(file)).strip("-_ .")


def find_mismatch(files: Sequence[ImageFile]) -> Mismatch | None:
    """The most certain sign in the names that these are not one study's files."""
    mismatches = [
        Mismatch(first, second, kind in _IDENTIFIERS)
        for (first, its), (second, others) in combinations([(f, _clues(f)) for f in files], 2)
        for kind, value in its.items()
        if others.get(kind, value) != value
    ]
    return max(mismatches, key=lambda mismatch: mismatch.certain, default=None)


def named_alike(files: Sequence[ImageFile]) -> bool:
    """Whether the names, or that of their folder, show that these are one study's files."""
    folders = {_folder(file) for file in files}
    if len(folders) > 1:
        return False
    numbered = any(_IDENTIFIERS[kind].match(min(folders).name) for kind in ("study", "Open-i"))
    return numbered or len({study_name(file).lower() for file in files}) == 1


def _clues(file: ImageFile) -> dict[str, str]:
    folder = _folder(file)
    path = "/".join([*folder.parts[-2:], stem(file)])
    clues = {
        kind: found[-1]
        for kind, pattern in _IDENTIFIERS.items()
        if (found := pattern.findall(path))
    }
    if _VIEW.search(stem(file)) and "Open-i" not in clues:
        if name := study_name(file):
            clues["name"] = name.lower()
        elif study_name(folder):
            clues["folder"] = str(folder)
    elif numbered := _NUMBERED.fullmatch(stem(file)):
        clues["number"] = numbered[1].lower()
    return clues


def _folder(file: ImageFile) -> Path:
    return file.parent.resolve() if isinstance(file, Path) else Path()
