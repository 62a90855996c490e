"""A hospital's own table or folder: reports or labels, with any patients, dates and images."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path

from msgspec.structs import replace

from atag.console import logger
from atag.errors import AtagError
from atag.etl.readers.boxes import IMAGE_COLUMNS, Boxes, has_boxes
from atag.etl.readers.dates import Dates
from atag.etl.readers.details import find_images, study_of
from atag.etl.readers.images import files_under
from atag.etl.readers.labelled_studies import labelled_studies
from atag.etl.readers.labels import holds_labels, label_tables, labelled_rows
from atag.etl.readers.reports import read_reports
from atag.etl.readers.source import Source
from atag.etl.readers.study import Image, Omission, Report, StudyOrOmission
from atag.io.archives import split_name
from atag.io.tables import Frame, Table, read_header
from atag.kg.ontology.lexicon import Lexicon
from atag.types import IMAGE_SUFFIXES

_BESIDE = ("", *IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES))


def read_hospital(
    source: Source, lexicon: Lexicon, frame: Frame | None = None
) -> Iterator[StudyOrOmission]:
    found: list[Table] = []
    if not source.text_column:
        found += label_tables(source) if frame is None else [frame] * holds_labels(frame)
    if found:
        return _own_labelled_studies(found, source, lexicon)
    if source.boxes:
        raise AtagError("--boxes goes with a table of images and labels, and not with reports.")
    return _reported_studies(source.path if frame is None else frame, source)


def _reported_studies(table: Table, source: Source) -> Iterator[StudyOrOmission]:
    # Ids must not be row numbers here, since they have to outlast the table.
    reports = partial(read_reports, table, source)
    dates = Dates(
        source.date_order,
        lambda: (r.details.get("date", "") for r in reports() if isinstance(r, Report)),
    )
    root, names, listed = source.image_root, "", lru_cache(maxsize=16)(_names_in)
    for report in reports():
        if isinstance(report, Omission):
            yield report
            continue
        if report.row:
            # Paths start at the table's own folder, unless the user has named another.
            folder = "" if source.images else report.name.rpartition("/")[0]
            locate = partial(files_under, f"{root}/{folder}")
            images, missing = find_images(report.id, report.details, locate)
            yield from missing
        else:
            images = _images_beside(report, root, listed)
        names = names or report.details.get("name", "")
        study = study_of(report.id, report.details, report.place, dates)
        yield replace(
            study, text=report.text, sections=report.sections, images=tuple(images.values())
        )
    dates.warn()
    if names:
        logger.warning(
            f"Found no column of patient ids, so each report counts as a patient of its own. Names "
            f"are not taken for ids unless you pass --patient-column {names!r}."
        )


def _own_labelled_studies(
    found: list[Table], source: Source, lexicon: Lexicon
) -> Iterator[StudyOrOmission]:
    drawn = [table for table in found if has_boxes(read_header(table, IMAGE_COLUMNS))]
    labels = [table for table in found if not any(table is each for each in drawn)] or drawn
    boxes = Boxes([source.boxes] if source.boxes else drawn, lexicon)
    return labelled_studies(labelled_rows(labels, source, lexicon), boxes, source)


def _images_beside(
    report: Report, root: Path, listed: Callable[[Path, str], set[str]]
) -> dict[str, Image]:
    """A text file's images have its name, or lie in a folder of its name."""
    folder, _, stem = split_name(report.name)[0].rpartition("/")
    names = listed(root, folder)
    for name in (stem + suffix for suffix in _BESIDE):
        if name in names and (name != stem or (root / folder / name).is_dir()):
            return {path: Image(path) for path in files_under(root / folder, name)}
    return {}


def _names_in(root: Path, folder: str) -> set[str]:
    return {path.name for path in (root / folder).glob("*")}
