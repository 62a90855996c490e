"""The account that ends every build: what was read, and what was left out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from atag.errors import redact_id
from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.schema import images, studies
from atag.etl.catalogue.studies import Intake
from atag.etl.readers.study import Omission
from atag.io.atomic import atomic_path
from atag.io.tables import read_rows, write_rows
from atag.types import SPLITS
from atag.workspace import Workspace

_COLUMNS = ("id", "kind", "reason", "detail")
_FAILURES_NAMED = 10


@dataclass(frozen=True, slots=True)
class Contents:
    """What the catalogue holds of a dataset."""

    splits: dict[str, int]
    patients: int
    images: int
    unlabelled: int

    @property
    def studies(self) -> int:
        return sum(self.splits.values())

    @classmethod
    def count(cls, catalogue: sa.Connection, dataset: str) -> "Contents":
        count = sa.select(sa.func.count()).select_from(studies).where(studies.c.dataset == dataset)
        kinds = (studies.c.split, studies.c.labelled)
        groups = catalogue.execute(count.add_columns(*kinds).group_by(*kinds)).all()
        patients = count.with_only_columns(sa.func.count(studies.c.patient.distinct()))
        return cls(
            splits={
                name: sum(size for size, split, _ in groups if split == name) for name in SPLITS
            },
            patients=catalogue.execute(patients).scalar_one(),
            images=catalogue.execute(count.join(images)).scalar_one(),
            unlabelled=sum(size for size, _, labelled in groups if not labelled),
        )


@dataclass(frozen=True, slots=True, repr=False)
class BuildSummary:
    """`str()` gives the account that the command prints."""

    dataset: Dataset
    contents: Contents
    intake: Intake | None
    """None if no source had to be read."""
    extracted: int
    """How many studies' findings were made anew."""
    abnormalities: int
    left_out_file: Path

    @property
    def failures(self) -> list[Omission]:
        return [each for each in self.intake.omissions if each.failed] if self.intake else []

    def __repr__(self) -> str:
        sizes = f"{self.contents.studies:,} studies, {self.abnormalities:,} abnormalities"
        return f"<BuildSummary of {self.dataset.name}: {sizes}. Print it for more.>"

    def __str__(self) -> str:
        contents, dataset = self.contents, self.dataset
        splits = ", ".join(f"{size:,} {split}" for split, size in contents.splits.items())
        lines = [
            *self._reading(),
            f"Dataset {dataset.name}: {_many(contents.studies, 'study', 'studies')} ({splits}), "
            f"{_many(contents.patients, 'patient')}, {_many(contents.images, 'image')}.",
        ]
        is_table = dataset.source and dataset.source.layout == "table"
        if self.intake and is_table and 1 < contents.patients == contents.studies:
            lines.append("No two studies share a patient. If some should, give --patient-column.")
        if contents.unlabelled:
            lines.append(
                f"Unlabelled, for want of usable {dataset.origin}: {contents.unlabelled:,}."
            )
        lines.append(
            f"Graph {dataset.name}: {_many(self.abnormalities, 'abnormality', 'abnormalities')} "
            f"from {dataset.origin}, each in {dataset.min_count:,} or more "
            f"{'studies' if dataset.all_splits else 'training studies'}."
        )
        if not self.abnormalities:
            lines.append("To fill it, add reports, lower --min-count or use --all-splits.")
        return "\n".join(lines)

    def _reading(self) -> list[str]:
        intake = self.intake
        if intake is None:
            return ["Read no reports: the catalogue has them."]
        left_out = sum(each.kind == "report" for each in intake.omissions)
        lines = [
            f"Read {_many(intake.kept + left_out, 'report')}: {len(intake.new):,} new, "
            f"{len(intake.changed):,} changed, {intake.unchanged:,} unchanged, "
            f"{left_out:,} left out."
        ]
        reasons = Counter((each.kind, each.reason) for each in intake.omissions)
        lines += [f"  {_many(n, kind)}: {reason}" for (kind, reason), n in reasons.most_common()]
        if intake.dropped:
            dropped = _many(len(intake.dropped), "study", "studies")
            lines.append(f"Dropped {dropped} that this source lacks (--add would keep them).")
        if self.failures:
            named = ", ".join(redact_id(each.id) for each in self.failures[:_FAILURES_NAMED])
            lines.append(f"Failed: {named}{', ...' * (len(self.failures) > _FAILURES_NAMED)}")
        if intake.omissions or intake.dropped:
            lines.append(f"Ids and reasons: {self.left_out_file}")
        return lines


def left_out_file(workspace: Workspace, dataset: str) -> Path:
    return workspace.folder("left-out") / f"{dataset}.csv"


def write_left_out(path: Path, intake: Intake) -> None:
    rows = [(each.id, each.kind, each.reason, each.detail) for each in intake.omissions]
    rows += [(study, "report", "no longer in the source", "") for study in intake.dropped]
    _write(path, rows)


def forget_left_out(path: Path, ids: set[str]) -> None:
    if path.is_file():
        rows = [[*row.values()] for row in read_rows(path, _COLUMNS) if row["id"] not in ids]
        _write(path, rows)


def _write(path: Path, rows: Iterable[Iterable[str]]) -> None:
    with atomic_path(path, overwrite=True) as draft, draft.open("w", encoding="utf-8") as stream:
        write_rows(stream, _COLUMNS, rows)


def _many(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"
