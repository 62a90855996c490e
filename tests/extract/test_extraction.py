"""What a report gives besides its findings' statuses and attributes."""

import json

import pytest

from atag.extract import rulebook
from atag.extract.chexpert import LABELS
from atag.extract.extractor import Extractor
from atag.kg.ontology.lexicon import Lexicon
from atag.kg.ontology.lexicon_chest import read_chest_file
from tests.extract.test_cases import failures


@pytest.mark.parametrize(
    ("report", "unread"),
    [
        ("No zorbitis. Lungs clear. Signed by Dr Q. Zed.", []),
        ("No pneumothorax but a zorbed blivet.", ["a zorbed blivet"]),
        ("Small effusion with zorbitis. Heart normal.", ["zorbitis"]),
        ("Small, oddly zorbed effusion.", []),
        ("Lungs clear. The stomach is in the chest.", ["The stomach is in the chest"]),
        ("Globular heart, possible effusion.", ["Globular heart"]),
        ("No change.", ["No change"]),
        ("Not assessed: blivets. Not excluded: zorbitis. Lungs clear.", []),
        ("IMPRESSION: Normal.\nRECOMMENDATION: CT for the nodule.", ["CT for the nodule"]),
        ("<p>Lungs&nbsp;clear.</p><p>Zorbed blivet.</p>", ["Zorbed blivet"]),
    ],
)
def test_what_is_left_unread(report, unread, extractor):
    extraction = extractor.read(report)
    assert [report[start:end] for start, end in extraction.unread] == unread
    assert not (unread and extraction.labels["No Finding"])
    assert extraction.skipped is None


def test_a_users_term_is_no_longer_unread():
    rows = [{"term": "blivet", "concept": "", "kind": "ignore"}]
    assert Extractor().labels("Lungs clear. Blivet.")["No Finding"] is None
    assert Extractor(Lexicon.builtin().with_terms(rows)).labels("Lungs clear. Blivet.")[
        "No Finding"
    ]


@pytest.mark.parametrize(
    ("exam", "skipped"),
    [
        ("XR KNEE LT 3V", "not a chest exam"),
        ("CT Abdomen/Pelvis", "not a chest exam"),
        ("CT CHEST ABDOMEN PELVIS", None),
        ("XR RIBS LEFT", None),
        ("CR", None),
    ],
)
def test_the_exams_name_decides_the_body_part(exam, skipped, extractor):
    extraction = extractor.read("Small effusion.", exam)
    assert extraction.skipped == skipped
    assert extraction.labels["Pleural Effusion"] == (None if skipped else 1)


def test_a_users_own_abnormality_is_found_in_any_part():
    rows = [{"term": "bunion", "concept": "", "kind": "abnormality"}]
    extraction = Extractor(Lexicon.builtin().with_terms(rows)).read("Bunion of the left foot.")
    assert [finding.abnormality for finding in extraction.findings] == ["bunion"]


@pytest.mark.parametrize("report", ["", "Report to follow.", "See the CT report.", "XXXX.", "NULL"])
def test_a_placeholder_has_no_labels(report, extractor):
    extraction = extractor.read(report)
    assert (extraction.skipped, extraction.labels) == ("no usable text", dict.fromkeys(LABELS))


@pytest.mark.parametrize(
    ("report", "tip", "malpositioned"),
    [
        ("The ETT terminates 4.2 cm above the carina.", "4.2 cm above carina", False),
        ("PICC via the left subclavian vein, tip in the SVC.", "superior vena cava", False),
        ("NG tube in place. Its tip is in the oesophagus.", "esophagus", True),
        ("Right chest tube is unchanged.", None, None),
    ],
)
def test_a_devices_tip(report, tip, malpositioned, extractor):
    device = extractor.findings(report)[0]
    assert (device.tip, device.malpositioned) == (tip, malpositioned)


@pytest.mark.parametrize(
    ("advice", "exam", "interval"),
    [
        ("Recommend repeat radiographs in 6 to 8 weeks", "radiograph", "6-8 weeks"),
        ("Repeat film in 6/52", "radiograph", "6 weeks"),
        ("PET/CT is advised in three months", "PET-CT", "3 months"),
        ("Not seen on the prior radiograph, so CT is suggested", "CT", None),
        ("Follow-up in a year", None, "1 year"),
    ],
)
def test_a_recommendations_exam_and_interval(advice, exam, interval, extractor):
    report = f"Left nodule. {advice}."
    [found] = extractor.read(report).recommendations
    assert (report[found.start : found.end], found.exam, found.interval) == (advice, exam, interval)


def test_spans_hold_in_a_form(extractor):
    report = "Nodule ☐ Yes ☒ No\r\n[x] Effusion\r\nPneumothorax........ none"
    words = [report[finding.start : finding.end] for finding in extractor.findings(report)]
    assert words == ["Nodule", "Effusion", "Pneumothorax"]


def test_a_stored_lexicon_without_the_newer_concepts_still_reads():
    lexicon = Lexicon.from_json(Lexicon.builtin().to_json())
    ids = lexicon.ids_by_name()
    newer = {ids[name] for organ in read_chest_file("uncommon").values() for name in organ}
    newer.add(ids["malpositioned"])
    for concept in newer:
        (lexicon.attributes if concept in lexicon.attributes else lexicon.abnormalities).pop(
            concept
        )
    lexicon.terms = {
        term: named for term, named in lexicon.terms.items() if newer.isdisjoint(named)
    }
    report = (
        "ETT in the right main bronchus. Fractured pacemaker lead. Shoulder effusion. Achalasia."
    )
    extraction = Extractor(lexicon).read(report)
    assert extraction.findings[0].malpositioned
    assert [report[start:end] for start, end in extraction.unread][-1] == "Achalasia"


def test_the_fingerprint_covers_the_parsers_code(monkeypatch):
    before, read = rulebook.fingerprint(), rulebook.Path.read_bytes
    monkeypatch.setattr(
        rulebook.Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == "status.py")
    )
    assert rulebook.fingerprint() != before


def test_cases_from_other_hospitals(real_data, extractor):
    lines = (real_data / "cases/hospital.jsonl").read_text(encoding="utf-8").splitlines()
    assert failures(map(json.loads, lines), extractor) == []
