"""Sizes, devices, advice, dates and novelty in cohorts, timelines and the flat export."""

import csv
import json
from datetime import date

import polars as pl
import pytest
from typer.testing import CliRunner

from atag.cli.cohort import app
from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.cohort import find_cohort
from atag.etl.findings import export_findings, patient_timeline
from atag.kg.criteria import CriterionReader
from atag.kg.ontology.lexicon import Lexicon
from atag.workspace import Workspace

STUDIES = [
    ("n5", "A", "2023-12-31", "There is a 5 mm nodule in the left upper lobe."),
    ("n6", "B", "2024-01-01", "A 6 mm right nodule. Follow-up CT is recommended in 12 months."),
    ("n12", "C", "2024-01-31 23:30", "Right nodule measuring 1.2 cm. Recommend CT in 3 months."),
    ("n?", "D", "2024-02-01", "Left nodule. Biopsy is recommended."),
    ("good", "E", "", "The endotracheal tube ends 4 cm above the carina."),
    ("bad", "F", "", "The endotracheal tube tip is in the right main bronchus."),
    # Out of order, so that only the dates can tell which came first.
    ("g2", "G", "2022-05-02", "Right pneumothorax."),
    ("g1", "G", "2022-05-01", "No pneumothorax."),
    ("g3", "G", "2022-05-03", "Right pneumothorax."),
    ("g4", "G", "2022-05-04", "Left pneumothorax."),
    ("first", "H", "2022-01-01", "Pneumothorax."),
    ("said", "I", "2022-01-01", "New left pneumothorax."),
    ("j1", "J", "2022-01-01", "Report to follow."),
    ("j2", "J", "2022-01-02", "Pneumothorax."),
    ("k1", "K", "2022-01-01", "The lungs are clear."),
    ("k2", "K", "2022-01-02", "Unchanged pneumothorax."),
    ("l1", "L", "2022-01-01", "Possible hydropneumothorax."),
    ("l2", "L", "2022-01-02", "Left pneumothorax."),
    ("m1", "M", "2022-01-01", "Zorblat in the left thorax."),
    ("m2", "M", "2022-01-02", "Pneumothorax."),
    ("o1", "O", "2022-01-01 08:00", "The lungs are clear."),
    ("o2", "O", "2022-01-01 17:00", "Pneumothorax."),
]


@pytest.fixture(scope="module")
def _ward(tmp_path_factory):
    home = tmp_path_factory.mktemp("cohorts") / "workspace"
    frame = pl.DataFrame(STUDIES, ["id", "patient", "date", "text"], orient="row")
    build("ward", frame, workspace=home)
    return home


@pytest.fixture(autouse=True)
def workspace(_ward, monkeypatch):
    monkeypatch.setenv("ATAG_HOME", str(_ward))
    return Workspace()


def ids(*criteria, **options):
    return set(find_cohort(None, *criteria, **options).studies["id"])


@pytest.mark.parametrize(
    ("criterion", "expected"),
    [
        ("nodule over 6 mm", {"n12"}),
        ("nodule at least 6mm", {"n6", "n12"}),
        ("left nodule under 0.6 cm", {"n5"}),
        ("malpositioned tube", {"bad"}),
        ("follow-up recommended", {"n6", "n12", "n?"}),
        ("chest CT recommended", {"n6", "n12"}),
        ("CT recommended within 6 months", {"n12"}),
        ("biopsy or MRI advised", {"n?"}),
        ("new pneumothorax", {"g2", "g4", "said", "o2"}),
        ("new left pneumothorax", {"g4", "said"}),
    ],
)
def test_what_a_hospital_asks(criterion, expected):
    assert ids(criterion) == expected


def test_a_finding_without_a_size_is_not_known_to_be_small():
    assert ids("nodule", "nodule over 6 mm") == {"n5", "n6"}
    assert ids("nodule", "nodule over 6 mm", uncertain="absent") == {"n5", "n6", "n?"}
    assert ids("nodule", "follow-up recommended") == {"n5"}


def test_the_evidence_gives_sizes_and_advice():
    found = find_cohort(None, ["nodule over 1 cm", "CT recommended"], sentences=True)
    [row] = found.studies.to_dicts()
    assert row["findings"] == "nodule (right, 12 mm) | CT recommended in 3 months"
    assert row["sentences"] == "Right nodule measuring 1.2 cm. | Recommend CT in 3 months."
    assert row["date"] == "2024-01-31T23:30:00"


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("nodule > 6 mm", "over 6 mm"),
        ("nodule ≥6mm", "at least 6 mm"),
        ("nodule 6 mm or larger", "at least 6 mm"),
        ("6-8 mm nodule", "6 to 8 mm"),
        ("nodule between 8 mm and 3 cm", "8 to 30 mm"),
        ("nodule measuring no more than .5 cm", "at most 5 mm"),
        ("nodule over 6 mm and under 3 cm", "over 6 mm; under 30 mm"),
        ("7 mm nodule", "7 mm"),
    ],
)
def test_sizes_are_read_as_they_are_typed(text, reading):
    criterion = CriterionReader(Lexicon.builtin(), {}, exact=True).read(text)
    assert str(criterion) == f"nodule; {reading}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nodule over 6", "size .* is unclear"),
        ("nodule over 1,5 cm", "size .* is unclear"),
        ("nodule with follow-up recommended", "not an exam"),
        ("no CT recommended", "not an exam"),
        ("nodule CT recommended", "not an exam"),
    ],
)
def test_a_criterion_is_refused_rather_than_half_read(text, message):
    with pytest.raises(AtagError, match=message):
        ids(text)


def test_a_period_includes_its_ends_and_counts_the_undated():
    assert ids("nodule", since="2024", until="2024-01") == {"n6", "n12"}
    assert ids(until=date(2024, 1, 31), since="2024-01-31") == {"n12"}
    assert ids("new pneumothorax", since="2022-05-02", until="2022-05-02") == {"g2"}
    assert "no date: 2." in find_cohort(since="2024").summary()
    for typed in ("01/02/2024", "2024-02-30", "24-01-02"):
        with pytest.raises(AtagError, match="year first"):
            ids(since=typed)
    with pytest.raises(AtagError, match="is after"):
        ids(since="2024-02", until="2024-01-31")


def test_a_period_needs_dates(tmp_path):
    build("h", pl.DataFrame({"id": ["1"], "text": ["Mass."]}), workspace=tmp_path / "other")
    with pytest.raises(AtagError, match="No study of h has a date"):
        find_cohort(since="2024", workspace=tmp_path / "other")


def test_a_timeline_is_in_order_and_says_what_it_does_not_know():
    rows = json.loads(CliRunner().invoke(app, ["timeline", "G", "--json"]).stdout)
    assert [(row["id"], row["findings"]) for row in rows] == [
        ("g1", ""),
        ("g2", "pneumothorax (new, right)"),
        ("g3", "pneumothorax (right)"),
        ("g4", "pneumothorax (left, new)"),
    ]
    assert patient_timeline("J")["note"][0].startswith("not read")
    with pytest.raises(AtagError, match="Did you mean 'G'"):
        patient_timeline("g")


def test_the_flat_export_has_a_row_for_each_finding(tmp_path):
    table = export_findings(out=tmp_path / "f.parquet", sentences=True)
    assert pl.read_parquet(tmp_path / "f.parquet").equals(table)
    assert table.filter(id="g1")["status"].to_list() == ["absent"]
    assert table.filter(id="n12").select("size_mm", "concept").row(0) == (12, "RID3875")
    assert table.filter(id="bad")["malpositioned"].to_list() == [True]
    assert "carina" in table.filter(id="good", malpositioned=False)["tip"].item()

    CliRunner().invoke(app, ["findings", "--since", "2024-02", "--out", str(tmp_path / "f.csv")])
    [row] = csv.DictReader((tmp_path / "f.csv").read_text().splitlines())
    assert (row["id"], row["attributes"], row["size_mm"]) == ("n?", "left", "")
    with pytest.raises(AtagError, match="already exists"):
        export_findings(out=tmp_path / "f.csv")


def test_files_of_patient_data_are_private(tmp_path):
    for command in (["cohort", "--with", "nodule"], ["findings"]):
        out = tmp_path / f"{command[0]}.csv"
        CliRunner().invoke(app, [*command, "--out", str(out)])
        assert out.stat().st_mode & 0o777 == 0o600
