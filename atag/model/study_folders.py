"""The studies in a folder: by DICOM study, else by subfolder, else by file name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from atag.console import logger
from atag.errors import AtagError
from atag.images.formats import HEAD_BYTES, Filing, format_of, naming, read_bytes, read_filing
from atag.io.archives import names_under
from atag.model.study_files import MAX_IMAGES, StudyFiles
from atag.model.study_names import find_mismatch, has_image_suffix, stem, study_name

Key = TypeVar("Key", bound=Hashable)
Named = tuple[Path, list[Path]]
"""What a study is named after, and its files."""


def find_studies(folder: Path | str) -> list[StudyFiles]:
    """The studies in a folder, at any depth. Each is named by its path, never from a header.

    >>> studies = find_studies("export")
    """
    folder = Path(folder)
    paths = [folder / name for name in names_under(folder)]
    filings = {path: read_filing(path) for path in paths}
    images = [path for path in paths if _is_image(path, filings[path])]
    if not images:
        raise AtagError(f"{folder} holds no PNG, JPEG, TIFF or DICOM image.")
    if strays := sorted(set(paths) - set(images)):
        logger.warning(
            f"Files that are not images were skipped: {len(strays):,}, such as {strays[0]}."
        )

    filed = {path: filing for path in images if (filing := filings[path]) and filing.study[0]}
    loose = [path for path in images if path not in filed]
    named = sorted([*_by_header(filed), *_by_place(loose, folder)])
    ids = _unique(name.relative_to(folder).as_posix() for name, _ in named)
    return [
        StudyFiles(
            folder.resolve().name if study == "." else study,
            [(path, None) for path in files],
            "folder",
        )
        for study, (_, files) in zip(ids, named, strict=True)
    ]


def _is_image(path: Path, filing: Filing | None) -> bool:
    """A damaged image counts, so that it is named when it fails."""
    if filing:
        return filing.is_image
    try:
        with naming(path):
            return has_image_suffix(path) or bool(format_of(read_bytes(path, HEAD_BYTES)))
    except AtagError:
        return True


def _by_header(filed: dict[Path, Filing]) -> Iterator[Named]:
    studies: list[list[Path]] = []
    for files in _group(
        filed, lambda path: (filed[path].patient[0], filed[path].study[0])
    ).values():
        # A study's series may have a folder each. One series in two folders is a copy.
        places = Counter(series for series, _ in {(filed[p].series, p.parent) for p in files})
        copied = max(places.values()) > 1
        studies += _group(files, lambda path: path.parent).values() if copied else [files]
    sharers = Counter(
        parent for files in studies for parent in {p for f in files for p in f.parents}
    )
    for files in studies:
        home = next(p for p in files[0].parents if all(p in file.parents for file in files))
        yield (home if sharers[home] == 1 else files[0].parent / stem(files[0])), files


def _by_place(paths: list[Path], root: Path) -> Iterator[Named]:
    for parent, files in _group(paths, lambda path: path.parent).items():
        by_name = _group(files, lambda path: path.parent / study_name(path))
        in_pairs = len(files) > len(by_name) > 1
        of_a_view = not study_name(parent)  # such as `frontal/`
        several = len(files) > MAX_IMAGES or in_pairs or of_a_view or find_mismatch(files)
        yield from by_name.items() if several or parent == root else [(parent, files)]


def _group(paths: Iterable[Path], key: Callable[[Path], Key]) -> dict[Key, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return groups


def _unique(names: Iterable[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name} ({seen[name]})"
