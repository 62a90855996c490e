"""The file that names each report that a dataset left out or does not use, and why."""

from collections.abc import Collection, Iterable

import sqlalchemy as sa

from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.schema import UNLISTED, studies
from atag.etl.catalogue.studies import Intake
from atag.io.atomic import atomic_path
from atag.io.tables import read_rows, write_rows
from atag.patients import short_digest
from atag.workspace import Workspace

_COLUMNS = ("id", "kind", "reason", "detail", "patient_digest")
_STORED = "stored study"

Row = tuple[str, ...]


class LeftOut:
    """Each row has a digest of its patient, if known, so that removing the patient can find it."""

    def __init__(self, workspace: Workspace, dataset: str) -> None:
        self.path = workspace.folder("left-out") / f"{dataset}.csv"
        self._dataset = dataset

    def rows(self, catalogue: sa.Connection, dataset: Dataset, intake: Intake | None) -> list[Row]:
        """Those of this reading or else the last, and the stored studies that are not used."""
        own = sa.select(studies.c.id, studies.c.patient).filter_by(dataset=dataset.name)
        if intake is None:
            rows = [row for row in self._read() if row[1] != _STORED]
        else:
            stored = catalogue.execute(own) if intake.omissions else ()
            patients = {row.id: row.patient for row in stored} | intake.patients
            rows = [
                (each.id, each.kind, each.reason, each.detail, self._digest(patients.get(each.id)))
                for each in intake.left_out
            ]
        unused = own.add_columns(studies.c.split, studies.c.skipped).where(~studies.c.labelled)
        for study, patient, split, skipped in catalogue.execute(unused.order_by(studies.c.key)):
            reason = (dataset.origin == "text" and skipped) or f"no usable {dataset.origin}"
            reason = "not in the split file" if split == UNLISTED else reason
            rows.append((study, _STORED, reason, "", self._digest(patient)))
        return rows

    def write(self, rows: Iterable[Row]) -> None:
        with (
            atomic_path(self.path, overwrite=True) as draft,
            draft.open("w", encoding="utf-8") as stream,
        ):
            write_rows(stream, _COLUMNS, rows)

    def ids_of(self, patient: str) -> set[str]:
        digest = self._digest(patient)
        return {row[0] for row in self._read() if row[-1] == digest}

    def forget(self, patient: str, ids: Collection[str]) -> None:
        """Delete the patient's rows, and those whose patient is not known and so may be them."""
        theirs = ("", self._digest(patient))
        if self.path.is_file():
            self.write([row for row in self._read() if row[-1] not in theirs and row[0] not in ids])

    def _digest(self, patient: str | None) -> str:
        return short_digest(self._dataset, patient) if patient else ""

    def _read(self) -> list[Row]:
        rows = read_rows(self.path, _COLUMNS[:-1], _COLUMNS[-1:]) if self.path.is_file() else ()
        return [tuple(row[column] for column in _COLUMNS) for row in rows]
