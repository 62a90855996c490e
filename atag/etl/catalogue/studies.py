"""Bringing a dataset's studies into line with a source."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import msgspec
import sqlalchemy as sa

from atag.errors import AtagError, redact_id
from atag.etl.catalogue.bulk import batches, delete_where, insert_rows
from atag.etl.catalogue.schema import attributes, findings, images, removed_patients, studies
from atag.etl.readers.study import Image, Omission, Study, StudyOrOmission
from atag.extract.language import is_foreign
from atag.extract.sections import findings_and_impression, has_usable_text, has_words


@dataclass(slots=True, repr=False)
class Intake:
    """What reading a source did."""

    new: list[int] = field(default_factory=list)
    """Keys, as in `changed`."""
    changed: list[int] = field(default_factory=list)
    unchanged: int = 0
    dropped: list[str] = field(default_factory=list)
    """The ids of studies that the dataset had and the source lacks."""
    omissions: list[Omission] = field(default_factory=list)

    @property
    def kept(self) -> int:
        return len(self.new) + len(self.changed) + self.unchanged


def store_studies(
    catalogue: sa.Connection,
    dataset: str,
    readings: Iterable[StudyOrOmission],
    *,
    image_root: str,
    split_of: Callable[[str], str],
    add: bool,
    amend: bool,
) -> Intake:
    """Write the new and the changed studies, as yet without findings. `split_of` takes a patient.

    Unless `add`, those that the readings lack are deleted. With `add`, a report is replaced by
    another only if `amend`.
    """
    intake = Intake()
    known = catalogue.execute(
        sa.select(studies.c.id, studies.c.key, studies.c.digest).where(studies.c.dataset == dataset)
    )
    stored = {study_id: (key, digest) for study_id, key, digest in known}
    first_key = (catalogue.scalar(sa.select(sa.func.max(studies.c.key))) or 0) + 1

    for batch in batches(_admitted(catalogue, dataset, readings, intake)):
        study_rows, image_rows, replaced = [], [], []
        for study in (_portable(study, image_root) for study in batch):
            digest = hashlib.blake2b(msgspec.msgpack.encode(study), digest_size=12).hexdigest()
            key, stored_digest = stored.get(study.id, (None, None))
            if digest == stored_digest:
                intake.unchanged += 1
                del stored[study.id]
                continue
            sections = study.sections or findings_and_impression(study.text)
            fault = _fault(study.text, sections)
            has_text = not fault
            if fault and not study.codes:
                intake.omissions.append(Omission(study.id, fault))
                continue
            if key is None:
                key = first_key + len(intake.new)
                intake.new.append(key)
            else:
                if add and not amend:
                    _refuse_other_report(catalogue, key, study)
                replaced.append(key)
                del stored[study.id]
            identity = (key, dataset, study.id, digest, study.patient)
            splits = (study.split or split_of(study.patient), study.split)
            texts = (*sections, study.text) if has_text else ("", "", "")
            study_rows.append(
                (*identity, *splits, has_text, "\n".join(study.codes) or None, *texts)
            )
            image_rows += [(key, image.path, image.view) for image in study.images]
        delete_studies(catalogue, replaced)
        intake.changed += replaced
        insert_rows(catalogue, studies, study_rows)
        insert_rows(catalogue, images, image_rows)

    if not add:
        intake.dropped = list(stored)
        delete_studies(catalogue, (key for key, _ in stored.values()))
    return intake


def delete_studies(catalogue: sa.Connection, keys: Iterable[int]) -> None:
    delete_where(
        catalogue, keys, attributes.c.study, findings.c.study, images.c.study, studies.c.key
    )


def patient_digest(dataset: str, patient: str) -> str:
    return hashlib.sha256(f"{dataset}\n{patient}".encode()).hexdigest()


def _admitted(
    catalogue: sa.Connection, dataset: str, readings: Iterable[StudyOrOmission], intake: Intake
) -> Iterator[Study]:
    query = sa.select(removed_patients.c.digest).where(removed_patients.c.dataset == dataset)
    removed = set(catalogue.scalars(query))
    seen = set()
    for study in readings:
        if isinstance(study, Omission):
            intake.omissions.append(study)
        elif removed and patient_digest(dataset, study.patient or study.id) in removed:
            while intake.omissions and intake.omissions[-1].id == study.id:  # those of its images
                intake.omissions.pop()
            intake.omissions.append(Omission("", "the patient was removed"))
        elif study.id in seen:
            raise AtagError(f"Duplicate id {redact_id(study.id)!r} in the source. Keep one report.")
        else:
            seen.add(study.id)
            yield study


def _fault(text: str, sections: tuple[str, str]) -> str:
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

    return Study(
        clean(study.id),
        clean(study.text),
        clean(study.patient or study.id),
        study.split,
        tuple(Image(relative(image.path), image.view) for image in study.images),
        tuple(map(clean, study.codes)),
        study.sections and (clean(study.sections[0]), clean(study.sections[1])),
    )


def _refuse_other_report(catalogue: sa.Connection, key: int, study: Study) -> None:
    query = sa.select(studies.c.patient, studies.c.text).where(studies.c.key == key)
    patient, text = catalogue.execute(query).one()
    if patient != study.patient or text.split() != study.text.split():
        raise AtagError(
            f"Duplicate id {redact_id(study.id)!r}: the dataset already has it, with another "
            f"{'report' if patient == study.patient else 'patient'}. Give new studies new ids, "
            "or pass --amend if these correct the earlier ones."
        )
