"""The 7:1:2 split into train, validation and test, which keeps each patient on one side."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

import sqlalchemy as sa
from msgspec.structs import replace

from atag.errors import AtagError, redact_id
from atag.etl.catalogue.bulk import batches
from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.schema import UNLISTED, images, studies
from atag.etl.readers.layouts import read_splits
from atag.io.atomic import sha256
from atag.io.identity import sharing_a_file
from atag.patients import patient_key
from atag.types import Split

_TENTHS: tuple[Split, ...] = ("train",) * 7 + ("validation",) + ("test",) * 2


def seeded_split(patient: str, seed: int = 0, fold: int = 0) -> Split:
    """It depends on no other patient, so adding studies moves nobody.

    Each patient is in the test part of exactly one of a seed's five folds.
    """
    digest = hashlib.sha256(f"{seed}\n{patient}".encode()).digest()
    return _TENTHS[(int.from_bytes(digest[:8]) + 2 * fold) % 10]


def apply_split_file(catalogue: sa.Connection, dataset: Dataset, *, has_new: bool) -> Dataset:
    """Note each study's line in the dataset's split file, whichever source the study came from."""
    path, last = Path(dataset.split_file), dataset.fingerprints.get("--split", "")
    if dataset.split_file and not path.is_file():
        if has_new:
            raise AtagError(
                f"{dataset.name} is split by {path}, which is gone. Give its new path as --split, "
                "or use --split source."
            )
        return dataset
    digest = dataset.split_file and sha256(path)
    if digest == last and not (digest and has_new):
        return dataset
    listed = read_splits(path) if digest else {}
    own = sa.select(*studies.c["key", "id", "listed_split"]).filter_by(dataset=dataset.name)
    rows = catalogue.execute(own).all()
    # A spreadsheet drops leading zeros, and the study would then be left out.
    strays = {patient_key(study): listed[study] for study in listed.keys() - {r.id for r in rows}}
    if strays:
        listed = {row.id: strays.get(patient_key(row.id)) for row in rows} | listed
    if digest and not any(listed.get(row.id) for row in rows):
        raise AtagError(f"{path} gives a split to no study of {dataset.name}. Check its ids.")
    changes = {key: listed.get(study) for key, study, was in rows if listed.get(study) != was}
    _update(catalogue, "listed_split", changes)
    return replace(dataset, fingerprints={**dataset.fingerprints, "--split": digest})


def assign_splits(catalogue: sa.Connection, dataset: Dataset) -> bool:
    """Give every study its split, and say whether any moved.

    A split that the source or the split file gave holds for the whole patient. Patients who share
    an image, or whose ids differ only in spelling, stay on the side of the one who was read first.
    """
    stated = studies.c.listed_split if dataset.split_file else studies.c.source_split
    query = sa.select(studies.c.key, studies.c.patient, stated, studies.c.split)
    rows = catalogue.execute(query.filter_by(dataset=dataset.name).order_by(studies.c.key)).all()
    given: dict[str, str] = {}
    for _, patient, split, _ in rows:
        if split and not dataset.resplit and given.setdefault(patient, split) != split:
            raise AtagError(
                f"Patient {redact_id(patient)!r} has studies in both {given[patient]} and {split}, "
                "which would leak. Keep each patient on one side, or use --split seeded."
            )
    arrivals = dict.fromkeys(row.patient for row in rows)
    precedence = {patient: (patient not in given, n) for n, patient in enumerate(arrivals)}
    leaders: dict[str, str] = {}

    def leader(patient: str) -> str:
        while patient in leaders:
            patient = leaders[patient]
        return patient

    if len(given) < len(arrivals):
        for patients in chain(_sharing_an_image(catalogue, dataset), _spelt_alike(arrivals)):
            first, *others = sorted(set(map(leader, patients)), key=precedence.__getitem__)
            leaders.update(dict.fromkeys(others, first))

    moved: dict[int, str | None] = {}
    for key, patient, listed, current in rows:
        first = patient if patient in given else leader(patient)
        split = given.get(first) or seeded_split(first, dataset.seed, dataset.fold)
        if dataset.split_file and not listed:
            split = UNLISTED
        if split != current:
            moved[key] = split
    _update(catalogue, "split", moved)
    return bool(moved)


def _update(catalogue: sa.Connection, column: str, values: Mapping[int, str | None]) -> None:
    keys = defaultdict(list)
    for key, value in values.items():
        keys[value].append(key)
    for value, alike in keys.items():
        for batch in batches(alike):
            chosen = studies.update().where(studies.c.key.in_(batch))
            catalogue.execute(chosen.values({column: value}))


def _spelt_alike(patients: Iterable[str]) -> Iterator[set[str]]:
    by_key = defaultdict(set)
    for patient in patients:
        by_key[patient_key(patient)].add(patient)
    return (alike for alike in by_key.values() if len(alike) > 1)


def _sharing_an_image(catalogue: sa.Connection, dataset: Dataset) -> Iterator[set[str]]:
    """Sets of patients whose image files have the same bytes."""
    owners = defaultdict(set)
    query = sa.select(images.c.path, studies.c.patient).join_from(images, studies)
    for path, patient in catalogue.execute(query.where(studies.c.dataset == dataset.name)):
        owners[Path(dataset.image_root, path)].add(patient)
    return sharing_a_file(owners)
