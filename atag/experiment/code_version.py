"""The version of the code that a cell depends on, so that changed code reuses no stale result."""

from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from atag import __version__
from atag.experiment.rows import digest
from atag.io.atomic import sha256

TRAINING = ("model", "images", "extract"), ("atag.encoders", "atag.decoders")
SCORING = ("metrics", "extract", "kg/ontology"), ("atag.metrics",)

_PACKAGE = Path(__file__).parents[1]
_SOURCES = (".py", ".toml", ".tsv")


@cache
def code_version(code: tuple[tuple[str, ...], tuple[str, ...]]) -> str:
    """A hash of ATAG's version, some of its folders, and the versions of some groups of plug-ins.

    The files count since the version stays the same while a researcher edits a clone.
    """
    folders, groups = code
    files = (file for folder in folders for file in sorted((_PACKAGE / folder).rglob("*")))
    points = (point for group in groups for point in entry_points(group=group))
    return digest(
        __version__,
        [sha256(file) for file in files if file.suffix in _SOURCES],
        sorted((point.value, point.dist.version if point.dist else "") for point in points),
    )
