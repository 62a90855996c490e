"""The 7:1:2 split into train, validation and test, which keeps each patient on one side."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from atag.errors import AtagError, redact_id
from atag.etl.catalogue.bulk import batches
from atag.etl.catalogue.datasets import Dataset
from atag.etl.catalogue.schema import images, studies
from atag.io.identity import sharing_a_file
from atag.types import Split

_TENTHS: tuple[Split, ...] = ("train",) * 7 + ("validation",) + ("test",) * 2


def seeded_split(patient: str, seed: int = 0, fold: int = 0) -> Split:
    """It depends on no other patient, so adding studies moves nobody.

    Each patient is in the test part of exactly one of a seed's five folds.
    """
    digest = hashlib.sha256(f"{seed}\n{patient}".encode()).digest()
    return _TENTHS[(int.from_bytes(digest[:8]) + 2 * fold) % 10]


def assign_splits(catalogue: sa.Connection, dataset: Dataset) -> bool:
    """Give every study its split, and say whether any moved.

    A split that the source gave holds for the whole patient. Patients who share an image stay
    together, on the side of the one who was read first.
    """
    rows = catalogue.execute(
        sa.select(studies.c.key, studies.c.patient, studies.c.source_split, studies.c.split)
        .where(studies.c.dataset == dataset.name)
        .order_by(studies.c.key)
    ).all()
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
        for patients in _sharing_an_image(catalogue, dataset):
            first, *others = sorted(set(map(leader, patients)), key=precedence.__getitem__)
            leaders.update(dict.fromkeys(others, first))

    moved = defaultdict(list)
    for key, patient, _, current in rows:
        first = patient if patient in given else leader(patient)
        split = given.get(first) or seeded_split(first, dataset.seed, dataset.fold)
        if split != current:
            moved[split].append(key)
    for split, keys in moved.items():
        for batch in batches(keys):
            catalogue.execute(studies.update().where(studies.c.key.in_(batch)).values(split=split))
    return bool(moved)


def _sharing_an_image(catalogue: sa.Connection, dataset: Dataset) -> Iterator[set[str]]:
    """Sets of patients whose image files have the same bytes."""
    owners = defaultdict(set)
    query = sa.select(images.c.path, studies.c.patient).join_from(images, studies)
    for path, patient in catalogue.execute(query.where(studies.c.dataset == dataset.name)):
        owners[Path(dataset.image_root, path)].add(patient)
    return sharing_a_file(owners)
