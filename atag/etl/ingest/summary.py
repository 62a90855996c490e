"""The summary that ends every build: what was read, what was left out, and what is stored."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from atag.etl.catalogue.corrections import lapsed_reviews
from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.queries import has_unread
from atag.etl.catalogue.schema import UNLISTED, images, studies
from atag.etl.catalogue.studies import Intake
from atag.etl.readers.study import Omission
from atag.io.ids import name_ids
from atag.types import SPLITS


@dataclass(frozen=True, slots=True)
class Contents:
    """What the catalogue holds of a dataset."""

    splits: dict[str, int]
    patients: int
    images: int
    unlabelled: dict[str, int]
    """By reason."""
    unread: int
    """How many studies have text that the extractor could not account for."""
    unlisted: int
    """How many more are stored, but are not in the split file."""
    lapsed: int
    """How many were amended after their review, and have had none since."""

    @property
    def studies(self) -> int:
        return sum(self.splits.values())

    @classmethod
    def count(cls, catalogue: sa.Connection, dataset: Dataset) -> "Contents":
        count = sa.select(sa.func.count()).select_from(studies).filter_by(dataset=dataset.name)
        kinds = studies.c["split", "labelled", "skipped"]
        splits, unlabelled = Counter[str](), Counter[str]()
        for size, split, labelled, skipped in catalogue.execute(
            count.add_columns(*kinds).group_by(*kinds)
        ):
            splits[split] += size
            if not labelled and split != UNLISTED:
                reason = skipped if dataset.origin == "text" else None
                unlabelled[reason or f"no usable {dataset.origin}"] += size

        used = count.where(studies.c.split != UNLISTED)
        patients = used.with_only_columns(sa.func.count(studies.c.patient.distinct()))
        partly_read = used.where(has_unread())
        return cls(
            splits={name: splits[name] for name in SPLITS},
            patients=catalogue.execute(patients).scalar_one(),
            images=catalogue.execute(used.join(images)).scalar_one(),
            unlabelled=dict(unlabelled.most_common()),
            unread=catalogue.execute(partly_read).scalar_one(),
            unlisted=splits[UNLISTED],
            lapsed=len(lapsed_reviews(catalogue, studies.c.dataset == dataset.name)),
        )


@dataclass(frozen=True, slots=True, repr=False)
class BuildSummary:
    """`str()` gives the summary that the command prints."""

    dataset: Dataset
    contents: Contents
    intake: Intake | None
    """None if no source had to be read."""
    extracted: int
    """How many studies' findings were made anew."""
    abnormalities: int
    pinned: int
    """How many of the abnormalities are too rare for the graph, but were pinned."""
    left_out_file: Path

    @property
    def failures(self) -> list[Omission]:
        return [each for each in self.intake.omissions if each.failed] if self.intake else []

    def __repr__(self) -> str:
        sizes = f"{self.contents.studies:,} studies, {self.abnormalities:,} abnormalities"
        return f"<BuildSummary of {self.dataset.name}: {sizes}. Print it for more.>"

    def __str__(self) -> str:
        lines = [*self._reading(), *self._stored(), *self._graph()]
        contents, intake = self.contents, self.intake
        if contents.unlabelled or contents.unlisted or (intake and intake.left_out):
            lines.append(f"Ids and reasons: {self.left_out_file}")
        return "\n".join(lines)

    def _reading(self) -> list[str]:
        intake = self.intake
        if intake is None:
            return ["Read no reports: the catalogue has them."]
        left_out = sum(each.kind == "report" for each in intake.omissions)
        unit = ("study", "studies") if self.dataset.origin == "labels" else ("report",)
        lines = [
            f"Read {_many(intake.kept + left_out, *unit)}: {len(intake.new):,} new, "
            f"{len(intake.changed):,} changed, {intake.unchanged:,} unchanged, "
            f"{left_out:,} left out."
        ]
        reasons = Counter((each.kind, each.reason) for each in intake.omissions)
        lines += [f"  {_many(n, kind)}: {reason}" for (kind, reason), n in reasons.most_common()]
        if intake.withdrawn:
            lines.append(f"Withdrew {_studies(len(intake.withdrawn))} with no usable report now.")
        if intake.dropped:
            lines.append(f"Dropped {_studies(len(intake.dropped))} that this source lacks.")
        if self.failures:
            lines.append(f"Failed: {name_ids([each.id for each in self.failures])}")
        return lines

    def _stored(self) -> list[str]:
        contents, dataset = self.contents, self.dataset
        splits = ", ".join(f"{size:,} {split}" for split, size in contents.splits.items())
        lines = [
            f"Dataset {dataset.name}: {_studies(contents.studies)} ({splits}), "
            f"{_many(contents.patients, 'patient')}, {_many(contents.images, 'image')}."
        ]
        if self.intake and dataset.source and dataset.source.layout == "table":
            lines.append(
                f"Patients are identified by the column {dataset.patient_column!r}."
                if dataset.patient_column
                else "Each study counts as a patient. If some share one, give --patient-column."
            )
        if contents.unlisted:
            lines.append(f"Not in the split file, and so not used: {_studies(contents.unlisted)}.")
        lines += [f"Unlabelled ({why}): {_studies(n)}." for why, n in contents.unlabelled.items()]
        if contents.unread:
            effect = ", of which none counts as normal" * (dataset.origin == "text")
            lines.append(f"With unread text: {_studies(contents.unread)}{effect}.")
        if contents.lapsed:
            lines.append(
                f"Reviews that lapsed, as the report was amended: {contents.lapsed:,}. "
                "The History in `atag-kg review` names them."
            )
        return lines

    def _graph(self) -> list[str]:
        dataset = self.dataset
        size = _many(self.abnormalities, "abnormality", "abnormalities")
        frequent = "each"
        if self.pinned:
            frequent = f"{self.pinned:,} pinned and {self.abnormalities - self.pinned:,}"
        line = (
            f"Graph {dataset.name}: {size} from {dataset.origin}, {frequent} in "
            f"{dataset.min_count:,} or more {'' if dataset.all_splits else 'training '}studies."
        )
        advice = "To fill it, add reports, lower --min-count or use --all-splits."
        return [line] if self.abnormalities else [line, advice]


def _studies(count: int) -> str:
    return _many(count, "study", "studies")


def _many(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"
