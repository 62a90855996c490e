from collections import Counter

import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.ingest.split import seeded_split
from atag.types import FOLDS
from tests.etl.corpora import write_csv, write_file, write_hospital

PATIENTS = [f"P{n}" for n in range(10_000)]


def test_the_parts_are_seven_to_one_to_two():
    sizes = Counter(map(seeded_split, PATIENTS))
    assert sizes == pytest.approx({"train": 7000, "validation": 1000, "test": 2000}, abs=120)


def test_each_patient_is_tested_in_one_fold():
    for patient in PATIENTS[:200]:
        assert [seeded_split(patient, 3, fold) for fold in range(FOLDS)].count("test") == 1


def test_patients_stay_together_and_stay_put_until_the_seed_changes(tmp_path, select):
    def sides():
        return set(select("SELECT patient, split FROM studies"))

    build("h", write_hospital(tmp_path / "a.csv", range(61)))
    first = sides()
    assert len(first) == 31
    build("h", write_hospital(tmp_path / "b.csv", range(200, 60, -1)), add=True)
    grown = sides()
    assert first < grown and len(grown) == 101
    assert build("h", seed=1).intake is None
    assert sides() != grown and len(sides()) == 101


def test_studies_that_share_an_image_stay_on_one_side(tmp_path, select):
    # Patient n has copies of images n and n + 1, which chains 0 to 19 together.
    for n in range(40):
        for side, picture in (("a", n), ("b", n + 1)):
            write_file(tmp_path / f"{n}{side}.png", f"{picture:04d}" if n < 20 else f"{n}{side}!")
    rows = [(n, "Mass.", f"{n}a.png;{n}b.png") for n in range(40)]
    build("h", write_csv(tmp_path / "t.csv", "id,text,image", rows))

    splits = {int(study): split for study, split in select("SELECT id, split FROM studies")}
    assert {splits[n] for n in range(20)} == {seeded_split("0")}
    assert all(splits[n] == seeded_split(str(n)) for n in range(20, 40))


def test_a_given_split_covers_the_patient_and_may_not_divide_one(tmp_path, select):
    header, rows = "id,patient,split,text", [(1, "P", "val", "Mass."), (2, "P", "", "Mass.")]
    assert seeded_split("P") != "validation"
    build("h", write_csv(tmp_path / "a.csv", header, rows))
    assert select("SELECT DISTINCT split FROM studies") == [("validation",)]

    leaky = write_csv(tmp_path / "b.csv", header, [*rows, (3, "P", "train", "Mass.")])
    with pytest.raises(AtagError, match="'P' has studies in both validation and train"):
        build("h", leaky)
    build("h", leaky, split="seeded")
    assert select("SELECT DISTINCT split FROM studies") == [(seeded_split("P"),)]
