"""A dataset's patients: who was removed, and whether a source identifies them as before."""

import re
from collections.abc import Collection, Iterable
from functools import cache

import sqlalchemy as sa

from atag.errors import AtagError, redact_id
from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.schema import removed_patients, studies
from atag.io.tables import column_key
from atag.patients import patient_digest, patient_key, spellings, unidentified

_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)


def read_patients(catalogue: sa.Connection, dataset: str) -> set[str]:
    return set(catalogue.scalars(sa.select(studies.c.patient).filter_by(dataset=dataset)))


def mark_removed(
    catalogue: sa.Connection, dataset: Dataset, patient: str, study_ids: Iterable[str]
) -> None:
    """Keep digests of the id, and of the studies' ids for sources that leave the patient blank."""
    own = patient_digest(dataset.name, patient)
    names = {patient, patient_key(patient), *map(unidentified, study_ids)}
    known = sa.select(removed_patients.c.digest).filter_by(dataset=dataset.name)
    for digest in {patient_digest(dataset.name, name) for name in names} - {
        *catalogue.scalars(known)
    }:
        catalogue.execute(
            removed_patients.insert().values(
                dataset=dataset.name,
                digest=digest,
                alias_of=None if digest == own else own,
                patient_column=dataset.patient_column,
            )
        )


def unmark_removed(catalogue: sa.Connection, dataset: str, patient: str) -> bool:
    """Say whether the patient was marked."""
    marks = removed_patients.c
    for spelling in (patient, *sorted(spellings(patient))):
        digest = patient_digest(dataset, spelling)
        theirs = sa.func.coalesce(marks.alias_of, marks.digest) == digest
        if catalogue.execute(removed_patients.delete().where(theirs)).rowcount:
            return True
    return False


class Patients:
    """A dataset's patients as they are before a source is read, and those whom the source names."""

    def __init__(self, catalogue: sa.Connection, dataset: Dataset) -> None:
        self._dataset = dataset
        self._stored = read_patients(catalogue, dataset.name)
        marks = catalogue.execute(removed_patients.select().filter_by(dataset=dataset.name)).all()
        self._removed = {mark.digest for mark in marks}
        self._column = dataset.patient_column
        if not self._stored:  # as when the dataset was deleted, and is now built again
            self._column = next((mark.patient_column for mark in marks), None)
        elif self._column is None:  # format 1 did not record it
            own = sa.select(studies.c.key).filter_by(dataset=dataset.name)
            named = catalogue.scalar(own.where(studies.c.patient != studies.c.id).limit(1))
            self._column = None if named else ""
        self._seen: set[str] = set()
        self._columns: set[str] = set()
        self._any_named = False
        self.was_removed = cache(self._was_removed)

    def _was_removed(self, patient: str) -> bool:
        if not self._removed or patient in self._stored:
            return False
        digests = (patient_digest(self._dataset.name, each) for each in spellings(patient))
        return not self._removed.isdisjoint(digests)

    def note(self, study_id: str, patient: str, column: str) -> None:
        """Take note of one of the source's studies."""
        self._seen.add(patient)
        self._columns.add(column)
        self._any_named = self._any_named or patient != study_id

    def check(self, *, keeps_others: bool, confirmed: bool) -> str:
        """Refuse a source whose patients cannot be matched to the dataset's. Return its column.

        `keeps_others` says that studies of other sources stay. `confirmed` says that the user
        named the column, and so vouches that it holds the same ids under another header.
        """
        headers = {column_key(column): column for column in sorted(self._columns, reverse=True)}
        column, *others = headers.values() or [self._column or ""]
        if others:
            raise AtagError(
                f"One file of the source identifies patients by {_by(column)}, and another by "
                f"{_by(others[0])}. Give each file the same patient column."
            )
        if rounded := next(filter(_ROUNDED.fullmatch, self._seen), None):
            raise AtagError(
                f"The patient id {rounded!r} was rounded by a spreadsheet, so it may stand for "
                "several patients. Export the source again with its ids as text."
            )
        if self._seen and (keeps_others or self._removed):
            self._check_column(column if self._any_named or self._column else "", confirmed)
        if keeps_others:
            self._check_spelling()
        return column

    def _check_column(self, column: str, confirmed: bool) -> None:
        before, name = self._column, self._dataset.name
        harm = "Removed patients could come back, and one patient could be in two splits."
        if before is None and not self._stored:
            return
        if (before == "") != (column == ""):
            remedy = (
                "Name the source's column of patients with --patient-column."
                if before != ""
                else "Build all its reports with their patients as a new dataset."
            )
        elif before and column_key(before) != column_key(column) and not confirmed:
            remedy = f"If both hold the same ids, say so with --patient-column {column!r}."
        elif column and {_are_numbered(self._stored), _are_numbered(self._seen)} == {True, False}:
            remedy = "One has names and the other numbers. Choose with --patient-column."
        else:
            return
        raise AtagError(
            f"The dataset {name} identifies patients by {_by(before)}, and this source by "
            f"{_by(column)}. {harm} {remedy}"
        )

    def _check_spelling(self) -> None:
        stored = {patient_key(patient): patient for patient in self._stored}
        for patient in sorted(self._seen - self._stored):
            if patient_key(patient) in stored and self._column != "":
                raise AtagError(
                    f"This source has a patient {redact_id(patient)!r}, and the dataset has "
                    f"{redact_id(stored[patient_key(patient)])!r}. A spreadsheet may have changed "
                    "the ids, as by dropping leading zeros. Export them again as text."
                )


def _by(column: str | None) -> str:
    return {None: "a column", "": "no column"}.get(column, f"the column {column!r}")


def _are_numbered(patients: Collection[str]) -> bool | None:
    """True if every id has a digit, False if none has, and otherwise None."""
    named = (each for each in patients if not each.startswith(unidentified("")))
    kinds = {bool(re.search(r"\d", patient)) for patient in named}
    return kinds.pop() if len(kinds) == 1 else None
