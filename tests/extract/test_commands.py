import json
import re

import pytest

from atag.etl.readers.study import REPORT_LIMIT
from atag.extract.chexpert import LABELS
from atag.extract.parallel import extract_many


@pytest.fixture
def reports(tmp_path):
    path = tmp_path / "reports.csv"
    path.write_text(
        "id,text\n007,Small left effusion. Zorp lesion.\n=1+1,No PTX. Zorp seen.\nblank,\n"
    )
    return path


def test_extract(run_command, reports, tmp_path):
    terms = tmp_path / "terms.csv"
    terms.write_text("term,concept,kind\nzorp,nodule,abnormality\n")
    result = run_command("atag-kg", "extract", reports, "--lexicon", terms)
    first, second, blank = map(json.loads, result.stdout.splitlines())
    assert first["id"] == "007"
    assert first["findings"][0] == {
        "abnormality": "pleural effusion",
        "concept": "RID34539",
        "status": "present",
        "attributes": ["small", "left"],
        "attribute_types": ["size", "side"],
        "start": 11,
        "end": 19,
        "size_mm": None,
        "tip": None,
        "malpositioned": None,
    }
    assert second["labels"] == dict.fromkeys(LABELS) | {"Pneumothorax": 0, "Lung Lesion": 1}
    assert blank["labels"] == dict.fromkeys(LABELS)
    assert "no usable text" in result.stderr


def test_label(run_command, reports):
    assert run_command("atag-kg", "label", reports).stdout.splitlines() == [
        ",".join(("Reports", *LABELS)),
        "007,,,,,,,,,,,1.0,,,",
        "'=1+1,,,,,,,,,,0.0,,,,",
        "blank,,,,,,,,,,,,,,",
    ]


def test_label_reads_and_writes_as_the_chexpert_labeler_does(run_command, tmp_path):
    path = tmp_path / "reports.csv"
    path.write_text('"Mild edema, stable"\nPossible pneumonia\n')
    result = run_command("atag-kg", "label", path, "--no-header", "--with-text")
    assert result.stdout.splitlines()[1:] == [
        '"Mild edema, stable",,,,,,1.0,,,,,,,,',
        "Possible pneumonia,,,,,,,,-1.0,,,,,,",
    ]


def test_the_page_marks_findings_and_keeps_text_as_text(run_command, tmp_path):
    table, page = tmp_path / "t.csv", tmp_path / "t.html"
    table.write_text("id,text\n<i>,Left effusion <b>. No PTX.\n<i>,Possible mass.\n")
    run_command("atag-kg", "extract", table, "--join-rows", "--html", page)
    content = page.read_text()
    assert (
        'Left <mark class="present">effusion</mark> &lt;b&gt;. No <mark class="absent">PTX</mark>.'
        '\n\nADDENDUM: Possible <mark class="uncertain">mass</mark>.'
    ) in re.sub(r' title="[^"]*"', "", content)
    assert "<small>left</small>" in content and "<i>" not in content


def test_unmatched(run_command, reports):
    assert run_command("atag-kg", "unmatched", reports).stdout == "phrase,reports\nzorp,2\n"


def test_a_report_over_the_limit_is_named_and_the_rest_are_written(run_command, tmp_path):
    path = tmp_path / "reports.jsonl"
    rows = [{"id": "long", "text": "a" * (REPORT_LIMIT + 1)}, {"id": "ok", "text": "Edema."}]
    path.write_text("\n".join(map(json.dumps, rows)))
    result = run_command("atag-kg", "extract", path, status=3)
    assert json.loads(result.stdout)["id"] == "ok"
    assert "'long'" in result.stderr


def test_workers_stream_the_same_findings_in_order(extractor):
    padding = " " * 5000
    texts = [f"{'é ' * number}Left effusion \ud800.{padding}" for number in range(600)]
    source = iter(texts)
    results = extract_many(source, workers=2)
    first = next(results)
    assert source.__length_hint__() > 0
    assert [first, *results] == [extractor.findings(text) for text in texts]
