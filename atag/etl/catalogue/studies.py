"""Bringing a dataset's studies into line with a source."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import time
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from atag.errors import AtagError, redact_id
from atag.etl.catalogue.bulk import batches, delete_where, insert_rows
from atag.etl.catalogue.findings import EXTRACTED
from atag.etl.catalogue.patients import Patients
from atag.etl.catalogue.schema import boxes, images, studies
from atag.etl.readers.joining import is_addendum, with_addenda
from atag.etl.readers.study import Omission, Study, StudyOrOmission
from atag.extract.language import is_foreign
from atag.extract.sections import has_usable_text, has_words, report_parts
from atag.patients import patient_key, unidentified

_GUARDED = ("patient", "text", "codes", "labels", "date", "exam", "indication")
"""To change one of these in a stored study overwrites it. To fill an empty one does not."""


@dataclass(slots=True, repr=False)
class Intake:
    """What reading a source did."""

    new: list[int] = field(default_factory=list)
    """Keys, as in `changed`."""
    changed: list[int] = field(default_factory=list)
    unchanged: int = 0
    overwritten: list[str] = field(default_factory=list)
    """The ids of the changed studies that lost something, as opposed to gaining a date, say."""
    withdrawn: list[str] = field(default_factory=list)
    """The ids of studies that the dataset had, and whose report is now blank or unusable."""
    dropped: list[str] = field(default_factory=list)
    """The ids of studies that the dataset had and the source lacks."""
    others: int = 0
    """How many studies of other sources stay."""
    omissions: list[Omission] = field(default_factory=list)
    patients: dict[str, str] = field(default_factory=dict)
    """By id, the patients of the studies that were left out or dropped, where they are known."""

    @property
    def kept(self) -> int:
        return len(self.new) + len(self.changed) + self.unchanged

    @property
    def left_out(self) -> list[Omission]:
        return [*self.omissions, *(Omission(id, "no longer in the source") for id in self.dropped)]


def store_studies(
    catalogue: sa.Connection,
    dataset: str,
    readings: Iterable[StudyOrOmission],
    patients: Patients,
    *,
    image_root: str,
    split_of: Callable[[str], str],
    add: bool,
) -> Intake:
    """Write the new and the changed studies, as yet without findings. `split_of` takes a patient.

    Unless `add`, those that the readings lack are deleted. The caller rolls back a loss that the
    user did not ask for.
    """
    intake = Intake()
    known = sa.select(*studies.c["id", "key", "digest", "patient"]).filter_by(dataset=dataset)
    stored = {row.id: row for row in catalogue.execute(known)}
    added: dict[str, str] = {}
    first_key = (catalogue.scalar(sa.select(sa.func.max(studies.c.key))) or 0) + 1

    for batch in batches(_admitted(readings, patients, intake)):
        rows: dict[int, dict[str, Any]] = {}
        written: dict[int, Study] = {}
        changed: list[int] = []
        withdrawn = []
        for study in (_portable(study, image_root) for study in batch):
            digest, before = _digest(study), stored.pop(study.id, None)
            if before and before.digest == digest:
                intake.unchanged += 1
                continue
            if add and before and is_addendum(study.text):
                study = _added_to(catalogue, before.key, study)
            *sections, indication = (
                (*study.sections, "") if study.sections else report_parts(study.text)
            )
            fault = _fault(study.text, sections)
            if fault and not (study.codes or study.labels):
                intake.omissions.append(Omission(study.id, fault))
                intake.patients[study.id] = study.patient
                if before:
                    intake.withdrawn.append(study.id)
                    withdrawn.append(before.key)
                continue
            key = before.key if before else first_key + len(intake.new)
            (changed if before else intake.new).append(key)
            written[key] = study
            if add and not before:
                added[study.id] = study.patient
            rows[key] = _row(study, ["", "", ""] if fault else [*sections, study.text], indication)
            split = study.split or split_of(study.patient)
            rows[key].update(key=key, dataset=dataset, digest=digest, split=split)
        intake.changed += changed
        intake.overwritten += _overwritten(catalogue, changed, rows, written)
        delete_studies(catalogue, changed + withdrawn)
        _insert(catalogue, rows, written)

    if add:
        intake.others = len(stored)
        _refuse_respelt(added, {(patient_key(row.id), row.patient) for row in stored.values()})
    else:
        intake.dropped = list(stored)
        intake.patients |= {row.id: row.patient for row in stored.values()}
        delete_studies(catalogue, (row.key for row in stored.values()))
    return intake


def delete_studies(catalogue: sa.Connection, keys: Iterable[int]) -> None:
    parts = (table.c.study for table in (*EXTRACTED, boxes, images))
    delete_where(catalogue, keys, *parts, studies.c.key)


def _admitted(
    readings: Iterable[StudyOrOmission], patients: Patients, intake: Intake
) -> Iterator[Study]:
    for study in readings:
        if isinstance(study, Omission):
            theirs = patients.was_removed(unidentified(study.id))
            intake.omissions.append(replace(study, id="", detail="") if theirs else study)
            continue
        patients.note(study.id, study.patient or study.id, study.patient_column)
        if patients.was_removed(study.patient or study.id):
            omissions = intake.omissions
            while (
                omissions and omissions[-1].kind == "image" and omissions[-1].id in ("", study.id)
            ):
                omissions.pop()
            omissions.append(Omission("", "the patient was removed"))
        else:
            yield study


def _refuse_respelt(added: Mapping[str, str], others: set[tuple[str, str]]) -> None:
    """Both hold ids with their patients. A study would be counted twice."""
    for study, patient in added.items():
        if (patient_key(study), patient) in others:
            raise AtagError(
                f"The dataset has the study {redact_id(study)!r} under another spelling. A "
                "spreadsheet may have dropped leading zeros. Export the ids again as text."
            )


def _added_to(catalogue: sa.Connection, key: int, addendum: Study) -> Study:
    """An addendum that comes alone, as in next month's export, keeps the report that it adds to."""
    stored = catalogue.scalar(sa.select(studies.c.text).filter_by(key=key)) or ""
    if stored in addendum.text:
        return addendum
    text = stored if addendum.text in stored else with_addenda([stored, addendum.text])
    return replace(addendum, text=text, sections=None)


def _fault(text: str, sections: list[str]) -> str:
    """Why a report cannot be used, or "" if it can."""
    if is_foreign(text):
        return "not in English"
    return "" if any(map(has_words, sections)) or has_usable_text(text) else "no usable text"


def _portable(study: Study, image_root: str) -> Study:
    """With paths that survive a move of the images, and no NUL, which PostgreSQL cannot hold."""

    def relative(path: str) -> str:
        inside = path.startswith(f"{image_root}/")
        return path[len(image_root) + 1 :] if inside else os.path.relpath(path, image_root)

    def clean(text: str) -> str:
        return text.replace("\0", " ")

    return replace(
        study,
        id=clean(study.id),
        text=clean(study.text),
        patient=clean(study.patient or study.id),
        images=tuple(replace(image, path=relative(image.path)) for image in study.images),
        codes=tuple(map(clean, study.codes)),
        sections=study.sections and (clean(study.sections[0]), clean(study.sections[1])),
        exam=clean(study.exam),
        indication=clean(study.indication),
    )


def _digest(study: Study) -> str:
    """Of all that was read. It is that of format 1 for a study that has nothing newer."""
    content: dict[str, object] = {
        "id": study.id,
        "text": study.text,
        "patient": study.patient,
        "split": study.split,
        "images": [{"path": image.path, "view": image.view} for image in study.images],
        "codes": study.codes,
        "sections": study.sections,
    }
    boxed = [image for image in study.images if image.boxes]
    if any(newer := (study.date, study.exam, study.indication, study.labels, boxed)):
        content["newer"] = newer
    return hashlib.blake2b(msgspec.msgpack.encode(content), digest_size=12).hexdigest()


def _row(study: Study, texts: list[str], indication: str) -> dict[str, Any]:
    when = study.date and (study.date.date() if study.date.time() == time() else study.date)
    return {
        "id": study.id,
        "patient": study.patient,
        "source_split": study.split,
        "labelled": False,  # until its findings are stored
        "codes": "\n".join(study.codes) or None,
        "findings": texts[0],
        "impression": texts[1],
        "text": texts[2],
        "date": when and when.isoformat(),
        "exam": study.exam or None,
        "indication": study.indication or indication or None,
        "labels": json.dumps(study.labels, sort_keys=True) if study.labels else None,
    }


def _overwritten(
    catalogue: sa.Connection,
    keys: list[int],
    rows: Mapping[int, Mapping[str, Any]],
    written: Mapping[int, Study],
) -> Iterator[str]:
    """The ids of the stored studies that would lose a value, an image or a box."""
    counts = (
        sa.select(sa.func.count()).where(table.c.study == studies.c.key).scalar_subquery()
        for table in (images, boxes)
    )
    query = sa.select(studies.c.key, *counts, *studies.c[_GUARDED]).where(studies.c.key.in_(keys))
    for key, image_count, box_count, *values in catalogue.execute(query):
        study = written[key]
        if (
            len(study.images) < image_count
            or sum(len(image.boxes) for image in study.images) < box_count
            or any(
                before and before.split() != (rows[key][name] or "").split()
                for name, before in zip(_GUARDED, values, strict=True)
            )
        ):
            yield study.id


def _insert(
    catalogue: sa.Connection, rows: Mapping[int, Mapping[str, Any]], written: Mapping[int, Study]
) -> None:
    names = studies.columns.keys()
    insert_rows(catalogue, studies, [tuple(map(row.get, names)) for row in rows.values()])
    image_rows, box_rows = [], []
    for key, study in written.items():
        image_rows += [(key, image.path, image.view) for image in study.images]
        drawn = ((image.path, box) for image in study.images for box in image.boxes)
        box_rows += [
            (key, number, path, box.abnormality, box.x, box.y, box.width, box.height)
            for number, (path, box) in enumerate(drawn)
        ]
    insert_rows(catalogue, images, image_rows)
    insert_rows(catalogue, boxes, box_rows)
