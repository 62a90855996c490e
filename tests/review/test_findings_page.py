import csv

import pytest

from atag.etl import highlights
from atag.etl.highlights import write_highlights
from atag.etl.labelling import LabelledReport, ReportFile
from atag.extract.finding import Span
from tests.review.layout import each_width, fits_the_window, open_at

TEXTS = {
    "Small left pleural effusion. No pneumothorax.": 30,
    "Right pleural effusion. Cardiomegaly.": 20,
    "Possible pleural effusion.": 4,
    "No pleural effusion. Clear lungs.": 245,
    "XXXX.": 1,
}


@pytest.fixture
def reports(tmp_path):
    texts = [text for text, copies in TEXTS.items() for _ in range(copies)]
    with (tmp_path / "reports.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("id", "text"), *((f"s{n}", t) for n, t in enumerate(texts))])
    return list(ReportFile(tmp_path / "reports.csv").labelled())


def written(tmp_path, reports):
    write_highlights(tmp_path / "findings.html", reports)
    return (tmp_path / "findings.html").as_uri()


@each_width
def test_reports_are_counted_filtered_and_paged(page, reports, tmp_path, width):
    open_at(page, address := written(tmp_path, reports), width)
    assert page.text_content("#count") == "300 of 300 reports"
    assert page.evaluate("document.body.scrollHeight") < 6000 and fits_the_window(page)
    effusion = page.locator("tr[data-finding='pleural effusion'] button")
    assert effusion.all_text_contents() == ["pleural effusion", "50", "4", "245"]

    effusion.nth(1).press("Enter")
    assert page.text_content("#count") == "50 of 300 reports"
    page.select_option("[name=attribute]", "left")
    page.press("#next", "Enter")
    assert page.locator("article h2").all_text_contents() == [f"s{n}" for n in range(25, 30)]

    page.goto("about:blank")
    page.go_back()
    assert page.input_value("[name=attribute]") == "left"
    assert page.text_content("#count") == "30 of 300 reports"
    assert not page.errors and set(page.fetched) == {address}


def test_an_unread_report_does_not_look_like_a_normal_one(page, reports, tmp_path):
    text = '<img src=x onerror="document.title=1"> </template> Zorblax.'
    odd = LabelledReport("<b>", text, [], {}, unread=[Span(text.index("Zorb"), len(text))])
    open_at(page, written(tmp_path, [odd, *reports]), 1280)
    page.check("[name=unread]")
    assert page.locator("article .chip.unread").all_text_contents() == [
        "Has unread text",
        "Not read: no usable text",
    ]
    assert page.text_content("article .text") == text
    assert page.text_content("article mark.unread") == "Zorblax."
    assert page.title() == "Findings"


def test_reports_that_are_left_off_are_counted_and_named(reports, tmp_path, monkeypatch):
    monkeypatch.setattr(highlights, "MOST_REPORTS", 10)
    assert write_highlights(tmp_path / "findings.html", reports) == 10
    page = (tmp_path / "findings.html").read_text()
    assert "Left off: the last 290 reports" in page and "pleural effusion absent: 245" in page


def test_tips_partial_denials_and_long_names_can_be_read_on_a_phone(page, tmp_path):
    text = "ET tube 4.5 cm above the carina. No large pneumothorax. Hydropneumothorax."
    (tmp_path / "icu.csv").write_text(f"id,text\n1,{text} Pneumomediastinum.")
    open_at(page, written(tmp_path, ReportFile(tmp_path / "icu.csv").labelled()), 390)
    findings = page.text_content(".findings")
    assert "tip: 4.5 cm above carina" in findings and "pneumothorax (large)" in findings
    assert page.eval_on_selector("#counts", "table => table.scrollWidth <= table.clientWidth")
