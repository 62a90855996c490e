"""A source's studies, whatever its layout."""

from collections.abc import Callable, Iterator
from pathlib import Path

from atag.errors import AtagError, redact_id
from atag.etl.readers.chexpert_plus import read_chexpert_plus
from atag.etl.readers.hospital import read_hospital
from atag.etl.readers.iu import read_iu
from atag.etl.readers.mimic import read_mimic
from atag.etl.readers.nih import read_nih
from atag.etl.readers.r2gen import read_entries
from atag.etl.readers.source import Layout, Source
from atag.etl.readers.study import REPORT_LIMIT, Study, StudyOrOmission, parse_split, too_long
from atag.io.archives import File
from atag.io.ids import UniqueIds
from atag.io.tables import Frame, read_numbered_rows
from atag.kg.ontology.lexicon import Lexicon
from atag.types import Split

_REPORT_READERS: dict[Layout, Callable[[Source], Iterator[StudyOrOmission]]] = {
    "iu": read_iu,
    "mimic": read_mimic,
    "chexpert-plus": read_chexpert_plus,
}


def read_source(
    source: Source, lexicon: Lexicon | None = None, frame: Frame | None = None
) -> Iterator[StudyOrOmission]:
    """Stream the studies, and what was left out.

    `lexicon` says which abnormalities labels name. `frame` is read in place of the source's path.
    """
    if frame is not None or source.layout == "table":
        studies = read_hospital(source, lexicon or Lexicon.builtin(), frame)
    elif source.layout == "nih":
        studies = read_nih(source, lexicon or Lexicon.builtin())
    else:
        studies = _each_once(_REPORT_READERS[source.layout](source), source)
    for study in studies:
        oversized = isinstance(study, Study) and len(study.text) > REPORT_LIMIT
        yield too_long(study.id) if oversized else study


def _each_once(studies: Iterator[StudyOrOmission], source: Source) -> Iterator[StudyOrOmission]:
    ids = UniqueIds("Keep one report.")
    for study in studies:
        if isinstance(study, Study):
            ids.add(study.id, source.path)
        yield study


def read_splits(path: Path) -> dict[str, Split | None]:
    """Each study's split, from a table of `id,split` or from R2Gen's annotation.json."""
    if File.at(path).suffix == ".json":
        return {entry.study: split for split, entry in read_entries(path)}
    splits: dict[str, Split | None] = {}
    for number, row in read_numbered_rows(path, ["id", "split"]):
        split = parse_split(row["split"], f"{path}, row {number}")
        if splits.setdefault(row["id"], split) != split:
            raise AtagError(
                f"{path}, row {number} gives {redact_id(row['id'])!r} a second split. Keep one."
            )
    return splits
