"""Indiana University's chest X-rays: Open-i's XML, Kaggle's tables or R2Gen's annotation.json."""

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from atag.console import logger
from atag.errors import AtagError
from atag.etl.readers.images import index_images
from atag.etl.readers.r2gen import read_entries
from atag.etl.readers.source import Source
from atag.etl.readers.study import Image, Omission, Study, StudyOrOmission, report_text
from atag.io.archives import File, walk
from atag.io.atomic import atomic_path, sha256
from atag.io.tables import read_rows
from atag.types import IMAGE_SUFFIXES, Split, parse_view

# Open-i has CXR2_IM-0652-1001 and CXR1_1_IM-0001-3001, Kaggle 2_IM-0652-1001.dcm, and R2Gen
# CXR2_IM-0652/0.
_IMAGE = re.compile(r"(?:^|/)(?:CXR)?(?P<study>\d+)_(?:\d+_)?(?P<image>IM-[\d-]+(?:/\d)?)[^/]*$")


class _Entry(NamedTuple):
    number: str
    findings: str
    impression: str = ""
    codes: Sequence[str] = ()
    images: Sequence[str] = ()
    """Those that it should have."""
    split: Split | None = None
    indication: str = ""


def read_iu(source: Source) -> Iterator[StudyOrOmission]:
    files = index_images(source, _IMAGE)
    views = _projections(source)
    for entry in _entries(source):
        if isinstance(entry, Omission):
            yield entry
            continue
        study_id = f"CXR{entry.number}"
        found, view = files.get(entry.number, {}), views.get(entry.number, {})
        if entry.images and found.keys() & entry.images:  # a folder may hold several layouts
            found = {name: path for name, path in found.items() if name in entry.images}
        if files and not (found and found.keys().isdisjoint(entry.images)):
            for name in sorted({*entry.images} - found.keys()):
                yield Omission(study_id, "file not found", name, "image")
        codes = (" ".join(code.split()) for code in entry.codes)
        sections = entry.findings.strip(), entry.impression.strip()
        yield Study(
            study_id,
            Study.text_of(*sections),
            split=entry.split,
            images=tuple(Image(found[name], parse_view(view.get(name, ""))) for name in found),
            codes=tuple(code for code in codes if code and code.lower() != "no indexing"),
            sections=sections,
            indication=" ".join(entry.indication.split()),
        )


def unpack_images(source: Source, cache: Path) -> Path | None:
    """Unpack Open-i's image archive into `cache`, if the source has its images only that way."""
    archive = source.find(r"NLMCXR_png\.(tgz|tar|tar\.gz)", with_images=True)
    if archive is None or index_images(source, _IMAGE):
        return None
    folder = cache / f"iu-{sha256(archive)[:16]}"
    if not folder.is_dir():
        logger.info(f"Unpacking {archive}.")
        with atomic_path(folder) as draft:
            draft.mkdir()
            for file in walk(archive):
                if file.suffix in IMAGE_SUFFIXES:
                    with file.open() as packed, (draft / Path(file.name).name).open("wb") as out:
                        shutil.copyfileobj(packed, out)
    return folder


def _entries(source: Source) -> Iterator[_Entry | Omission]:
    path = Path(source.path)
    if path.is_dir():
        path = _reports_in(source)
    suffix = "" if path.is_dir() else File.at(path).suffix
    if suffix == ".json":
        return _r2gen_entries(path)
    if suffix in (".csv", ".tsv", ".xlsx", ".parquet") or ".csv." in path.name.lower():
        return _kaggle_entries(path)
    return (_open_i_entry(file) for file in walk(path) if file.suffix == ".xml")


def _reports_in(source: Source) -> Path:
    """The richest of the layouts that the folder has."""
    if archive := source.find(r"NLMCXR_reports\.(tgz|tar|tar\.gz|zip)"):
        return archive
    if report := source.find(r"\d+\.xml"):
        return report.parent
    if table := source.find(r"indiana_reports\..+") or source.find(r"annotation\.json(\.gz)?"):
        return table
    raise AtagError(
        f"{source.path} has no IU reports. It should hold NLMCXR_reports.tgz (packed or not), "
        "indiana_reports.csv or annotation.json."
    )


def _open_i_entry(file: File) -> _Entry | Omission:
    name = f"CXR{Path(file.stem).name}"
    content = report_text(file, name)
    if isinstance(content, Omission):
        return content
    if "<!DOCTYPE" in content:  # entities can be declared nowhere else
        return Omission(name, "XML with a DOCTYPE or entities", file.name, failed=True)
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        return Omission(name, "damaged XML", f"{file.name}: {error}", failed=True)
    if (identifier := root.find("uId[@id]")) is None:
        return Omission(name, "not an Open-i report", file.name, failed=True)
    sections = {part.get("Label"): "".join(part.itertext()) for part in root.iter("AbstractText")}
    return _Entry(
        identifier.attrib["id"].removeprefix("CXR"),
        sections.get("FINDINGS", ""),
        sections.get("IMPRESSION", ""),
        [code.text or "" for code in root.iterfind("MeSH/major")],
        _image_names([image.get("id", "") for image in root.iter("parentImage")]),
        indication=sections.get("INDICATION", ""),
    )


def _kaggle_entries(path: Path) -> Iterator[_Entry]:
    for row in read_rows(path, ["uid", "findings", "impression"], ["MeSH", "indication"]):
        sections, codes = (row["findings"], row["impression"]), row["MeSH"].split(";")
        indication = row["indication"].replace("#NAME?", "")  # Excel took "+PPD" for a formula
        yield _Entry(row["uid"], *sections, codes, indication=indication)


def _r2gen_entries(path: Path) -> Iterator[_Entry]:
    for split, entry in read_entries(path):
        number = entry.study.removeprefix("CXR")
        yield _Entry(number, entry.report, images=_image_names(entry.image_path), split=split)


def _image_names(paths: Sequence[str]) -> list[str]:
    return [match["image"] for path in paths if (match := _IMAGE.search(path))]


def _projections(source: Source) -> dict[str, dict[str, str]]:
    views: dict[str, dict[str, str]] = {}
    if table := source.find(r"indiana_projections\..+", with_images=True):
        for row in read_rows(table, ["filename", "projection"]):
            if match := _IMAGE.search(row["filename"]):
                views.setdefault(match["study"], {})[match["image"]] = row["projection"]
    return views
