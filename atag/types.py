"""The small vocabularies that every package shares."""

from typing import Literal, get_args

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
FOLDS = 5
"""Cross-validation folds, of which each is one test split."""

Section = Literal["findings", "impression"]
SECTIONS: tuple[Section, ...] = get_args(Section)

View = Literal["frontal", "lateral"]
VIEWS: tuple[View, ...] = get_args(View)
_VIEW_NAMES: dict[str, View] = {
    **dict.fromkeys(["frontal", "pa", "ap", "postero-anterior", "antero-posterior"], "frontal"),
    **dict.fromkeys(["lateral", "lat", "ll", "rl", "left lateral", "xtable lateral"], "lateral"),
}

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".dcm", ".dicom", ".tif", ".tiff", ".dcm.gz")
"""Of two copies of one image, a dataset takes the one whose suffix comes first."""


def parse_view(name: str) -> View | None:
    """The view that a table's cell or DICOM's View Position names, if it names one."""
    return _VIEW_NAMES.get(name.lower())
