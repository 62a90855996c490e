"""Reports as hospital systems export them give what their plain text gives."""

import html
import io
import json
import re
from datetime import datetime

import openpyxl
import pandas as pd
import polars as pl
import pytest

from atag.errors import AtagError
from atag.etl.highlights import write_highlights
from atag.etl.labelling import ReportFile, write_findings
from atag.io.markup import plain_text
from tests.etl.corpora import write_csv, write_file
from tests.etl.test_layouts import read

LINES = [
    "INDICATION:",
    "Pneumonia.",
    "",
    "FINDINGS: Nodule <5 mm & mild edema. There is no consolidation, pleural",
    "effusion or",
    "pneumothorax.",
    "",
    "IMPRESSION:",
    "No fracture",
    "Cardiomegaly",
]
PLAIN = "\n".join(LINES)
HL7_LINES = [line.replace("&", "\\T\\") for line in LINES]
HTML_LINES = [html.escape(line).replace("no ", "<b>no</b>&nbsp;") for line in LINES]
FOUND = [
    ("Nodule", "present"),
    ("edema", "present"),
    ("consolidation", "absent"),
    ("effusion", "absent"),
    ("pneumothorax", "absent"),
    ("fracture", "absent"),
    ("Cardiomegaly", "present"),
]
MSH = "MSH|^~\\&|RIS|H|||202405310815||ORU^R01|M{0}|P|2.3\rPID|1||00{0}^^^H^MR||NAME^FIRST\r"
OBR = "OBR|1|O{0}|A{0}|71046^XR CHEST 2 VIEWS|||20240531081500\r"


def message(number, lines=HL7_LINES):
    results = (f"OBX|{n}|TX|71046||{line}||||||F\r" for n, line in enumerate(lines, 1))
    return (MSH + OBR).format(number) + "".join(results)


RTF = "{\\rtf1\\ansi{\\fonttbl{\\f0 Arial;}}\\f0 " + "\\par\r\n".join(LINES) + "}"
WRAPPED = {
    "hl7": "\\.br\\".join(HL7_LINES),
    "hl7 and line ends": "\\.br\\\r\n".join(HL7_LINES),
    "hl7 hex": "\\X0D\\\\X0A\\".join(HL7_LINES).replace("no ", "\\H\\no\\N\\ "),
    "hl7 repeats": "~".join(HL7_LINES),
    "hl7 components": "^".join(HL7_LINES),
    "hl7 message": message(1),
    "escaped": "\\n".join(LINES),
    "escaped windows": "\\r\\n".join(LINES),
    "excel": "_x000D_\n".join(LINES),
    "br": "<br/>\n".join(HTML_LINES),
    "div": "".join(f'<div class="effusion">{line or "<br>"}</div>' for line in HTML_LINES),
    "p": "<head><style>p {a: b}</style></head>" + "".join(f"<P>{line}</P>" for line in HTML_LINES),
    "pre": "<pre>" + "\n".join(HTML_LINES) + "</pre>",
    "html twice": html.escape("<br>".join(HTML_LINES)),
    "rtf": RTF.replace("no ", "\\b no\\b0\\~"),
    "rtf in hl7": RTF.replace("\\", "\\E\\"),
}


def found(report):
    """The last word of each finding's span, and its status."""
    spans = (report.text[f.start : f.end] for f in report.findings)
    words = (plain_text(span).replace("|", " ").split()[-1] for span in spans)
    return [(word, f.status) for word, f in zip(words, report.findings, strict=True)]


@pytest.mark.parametrize("form", WRAPPED)
def test_markup_changes_no_finding_and_spans_index_the_cell(tmp_path, form):
    table = write_csv(tmp_path / "t.csv", "id,text", [("1", WRAPPED[form]), ("2", PLAIN)])
    wrapped, plain = ReportFile(table).labelled()
    assert wrapped.text == WRAPPED[form]
    assert found(wrapped) == found(plain) == FOUND
    assert (wrapped.labels, len(wrapped.unread)) == (plain.labels, len(plain.unread))


@pytest.mark.parametrize(
    "text",
    ["Nodule of ~5 mm, L<R, R>L.", "PA & lateral; left\\right effusions.", "Seen by <NAME> <b>."],
)
def test_text_that_only_looks_like_markup_is_kept(text):
    assert plain_text(text) == text


def test_html_tables_lists_and_struck_text():
    page = (
        "<table><tr><td>Effusion</td><td>No</td></tr></table><ul><li>a <del>b </del>c<li>L<R</ul>"
    )
    assert plain_text(page) == "Effusion: No\n\n- a c\n- L<R"
    assert plain_text("{\\rtf1\\cellx9 Effusion\\cell No\\cell\\row}") == "Effusion: No"


def test_damaged_rtf_is_left_out_and_named():
    reports = ReportFile(pd.DataFrame({"text": ["{\\rtf1 No \\u99999999 mass.}", "Mass."]}))
    assert [report.id for report in reports.labelled()] == ["2"]
    assert [(each.id, each.reason) for each in reports.omitted] == [("1", "damaged RTF")]


@pytest.mark.parametrize(
    ("name", "form"), [("a.html", "br"), ("a.rtf", "rtf"), ("a.hl7", "hl7 message")]
)
def test_a_file_of_markup_is_one_report(tmp_path, name, form):
    (tmp_path / name).write_text(WRAPPED[form], newline="")
    [report] = ReportFile(tmp_path).labelled()
    assert (report.id, found(report)) == ("a", FOUND)


@pytest.mark.parametrize("end", ["\r", "\r\n", "\n"])
def test_each_hl7_message_is_a_study(tmp_path, end):
    coded = "OBX|1|TX|1&GDT||Clear\rlungs.\rOBX|2|TX|1&IMP||Normal.\rOBX|3|TX|1&IMP||Mass.||||||W\r"
    batch = f"FHS|^~\\&\r{message(1)}\x1c\r\x0b{message(2, [])}{coded}{message(3, [])}FTS|1"
    (tmp_path / "feed.txt").write_text(batch.replace("\r", end), newline="")
    studies, omitted = read(tmp_path / "feed.txt", "table")
    first = studies["A1"]
    assert (first.text, first.patient, first.exam) == (PLAIN, "001", "XR CHEST 2 VIEWS")
    assert first.date == datetime(2024, 5, 31, 8, 15)
    assert studies["A2"].text == "FINDINGS:\nClear\nlungs.\nIMPRESSION:\nNormal."
    assert omitted == [("A3", "an HL7 message with no text")]


@pytest.mark.parametrize("order", ["in order", "reversed", "unnumbered"])
def test_a_row_for_each_line_is_one_report(tmp_path, order):
    rows = [(name, n, line) for n, line in enumerate(LINES * 2, 1) for name in "AB"]
    header = "id,other,text" if order == "unnumbered" else "id,Line No,text"
    table = write_csv(tmp_path / "t.csv", header, rows[:: -1 if order == "reversed" else 1])
    reports = ReportFile(table, join_rows=True).labelled()
    assert [report.text for report in reports] == [f"{PLAIN}\n{PLAIN}"] * 2


def test_every_sheet_is_read_or_named(tmp_path, capsys):
    workbook = openpyxl.Workbook()
    for name, rows in {
        "May": [["id", "text"], [1, "Clear."]],
        "June": [["June"], ["Text", "ID"], ["Mass.", 2]],
        "July": [[3, "Nodule."]],
        "Old": [["id", "text"], [4, "Clear."]],
    }.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    sheet.sheet_state = "hidden"
    workbook.save(tmp_path / "t.xlsx")
    assert [report.id for report in ReportFile(tmp_path / "t.xlsx").labelled()] == ["1", "2"]
    assert re.findall(r"Skipped .*, sheet '(\w+)'", capsys.readouterr().err) == ["July", "Old"]


@pytest.mark.parametrize(
    ("header", "cells", "text"),
    [
        ("text,impression", ("No mass.", "Mass."), "No mass.\n\nIMPRESSION: Mass."),
        ("text,impression", ("A. Impression: Mass.", "Mass."), "A. Impression: Mass."),
        ("findings,Conclusion", ("A.", "Mass."), "FINDINGS: A.\n\nIMPRESSION: Mass."),
        ("findings,addendum_text", ("A.", "Mass."), "FINDINGS: A.\n\nADDENDUM: Mass."),
        ("Report Text,impression", ("A b.", "Mass."), "A b.\n\nIMPRESSION: Mass."),
        ("text,impression", ("{\\rtf1 A\\}.}", "{\\rtf1 Mass.}"), "A}.\nIMPRESSION:\nMass."),
        ("text,addendum", ("A.<br>", "No edema\nMass"), "A.\nADDENDUM: No edema\nMass"),
        ("text,Comments", ("A.", "Mass."), "A.\n\nNOTE: Mass."),
        ("text,Comments", ("A.", "checked by the clerk"), "A."),
        ("text,text2", ("There is no", "mass."), "There is no\nmass."),
        ("text,report,addendum", ("Mass.", "R7.pdf", "N"), "Mass."),
    ],
)
def test_every_column_of_the_report_is_read(tmp_path, header, cells, text):
    table = write_csv(tmp_path / "t.csv", f"id,{header}", [("1", *cells)])
    assert [report.text for report in ReportFile(table).labelled(plain=True)] == [text]


def test_other_prose_is_named(tmp_path, capsys):
    table = write_file(
        tmp_path / "t.csv", "id,text,site,extra\n1,Clear.,St Mary,The ward was called.\n"
    )
    list(ReportFile(table).labelled())
    assert (
        "column 'extra' is not read" in (error := capsys.readouterr().err) and "site" not in error
    )


@pytest.mark.parametrize("column", ["summary", "Radiology Comments"])
@pytest.mark.parametrize("cell", ["Pneumothorax", "There is a quokka in the hilum."])
def test_a_comment_or_summary_withholds_no_finding(column, cell):
    frame = pd.DataFrame({"findings": ["Heart size is normal."], column: [cell]})
    assert [report.labels["No Finding"] for report in ReportFile(frame).labelled()] == [None]


def test_a_finding_in_an_unknown_column_is_asked_about_in_any_row():
    rows = [("Mass.", "Clear.", "A mass was seen.", "Known pneumonia.")] * 60
    rows.append(("Normal heart.", "Normal.", "Large right pneumothorax.", ""))
    frame = pd.DataFrame(rows, columns=["findings", "impression", "extra", "past history"])
    with pytest.raises(AtagError, match=r"row 61: the column 'extra'.*'findings,impression,extra'"):
        list(ReportFile(frame).labelled())
    for chosen, label in (("findings,impression,extra", 1), ("findings,impression", None)):
        *_, last = ReportFile(frame, text_column=chosen).labelled()
        assert last.labels["Pneumothorax"] == label
    with pytest.raises(AtagError, match="no column 'extr'"):
        list(ReportFile(frame, text_column="findings,extr").labelled())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("separator", "\t,;|")
def test_a_txt_file_may_be_a_table(tmp_path, separator, encoding):
    content = "Export\nID,patient,text\n1,0042,Clear.\n2,0107,Mass.\n".replace(",", separator)
    (tmp_path / "t.txt").write_text(content, encoding)
    assert [report.text for report in ReportFile(tmp_path).labelled()] == ["Clear.", "Mass."]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.txt", "Accession;Report\nA1;Clear.\nA2;Mass.\n", "Its columns are Accession, Report"),
        ("t.txt", "acc\tbody\nA1\tClear.\nA2\tMass.\n", "no column 'id'"),
        (
            "t.csv",
            "id,text,site\n1,No edema, effusion or mass.\n",
            "row 2: the text seems to go on",
        ),
        ("t.csv", "id,text,a\n1,Heart normal, Large effusion\n", "row 2: the text seems to go on"),
        ("t.csv", "id,text,a,b\n1,HEART NORMAL, LARGE MASS.,x\n", "row 2: the text seems to go on"),
    ],
)
def test_text_is_never_lost_silently(tmp_path, name, content, cause):
    with pytest.raises(AtagError, match=cause):
        list(ReportFile(write_file(tmp_path / name, content)).labelled())


@pytest.mark.parametrize(
    "content",
    [
        'id,text,site\n1,"Clear lungs", north wing\n',
        "id,findings,impression\n1,clear lungs,no acute disease.\n",
        "id,text,finding,report_date,hospital_id\n1,Clear lungs,pneumothorax,13 May 2024,7\n",
    ],
)
def test_ordinary_tables_raise_no_alarm(tmp_path, capsys, content):
    [report] = ReportFile(table := write_file(tmp_path / "t.csv", content)).labelled()
    assert (report.labels["No Finding"], capsys.readouterr().err) == (1, "")
    assert read(table, "table")[0]["1"].patient == ""


def test_a_list_with_tabs_is_no_table(tmp_path):
    report = write_file(tmp_path / "a.txt", "FINDINGS:\n1\tMass.\n2\tEdema.\n3\tEffusion.\n")
    assert [len(each.findings) for each in ReportFile(report).labelled()] == [3]


def test_a_lazy_frame_is_read_and_its_study_ids_are_kept():
    frame = pl.LazyFrame({"study_id": ["s7"], "report": ["Mass."]})
    assert [report.id for report in ReportFile(frame).labelled()] == ["s7"]


def test_a_frame_without_ids_keeps_its_empty_rows():
    reports = ReportFile(pd.DataFrame({"text": ["Mass.", None, "Edema."]}))
    assert [(id, bool(findings)) for id, _, findings, _ in reports.labelled()] == [
        ("1", True),
        ("2", False),
        ("3", True),
    ]
    assert reports.warnings() == ["Reports with no labels (no usable text): 1 (2)."]
    assert "Mass" not in repr([reports, *reports.labelled()])


@pytest.mark.parametrize(
    ("header", "cells", "column"),
    [
        ("Patient,MRN", ("NAME, FIRST", "111"), "MRN"),
        ("patient,Medical Record Number", ("", "111"), "Medical Record Number"),
        ("patient,mrn", ("111", "9"), "patient"),
        ("Patient Name,Patient MRN", ("NAME", "111"), "Patient MRN"),
        ("PatientNo,x", ("111.0", ""), "PatientNo"),
        *((f"{name},x", ("111", ""), name) for name in ("URN", "UR No", "CHI Number", "anon_mrn")),
    ],
)
def test_a_number_identifies_the_patient_before_a_name(tmp_path, header, cells, column):
    table = write_csv(tmp_path / "t.csv", f"id,text,{header}", [("1", "Mass.", *cells)])
    [study] = read(table, "table")[0].values()
    assert (study.patient, study.patient_column) == ("111", column)


def dates(folder, *cells, **options):
    rows = [(n, "1950-01-01", cell, "Mass.") for n, cell in enumerate(cells)]
    table = write_csv(folder / "t.csv", "id,Birth Date,Exam Date,text", rows)
    return [study.date for study in read(table, "table", **options)[0].values()]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-05-13", "2024/5/13", "20240513", "13.05.2024", "5/13/24", "13-May-2024", "45425"),
        *("May 13, 2024", "13MAY2024:00:00", "2024-05-13T00:00:00+02:00", "5/13/2024 12:00 AM"),
    ],
)
def test_dates_in_any_spelling(tmp_path, cell):
    assert dates(tmp_path, cell) == [datetime(2024, 5, 13)]


@pytest.mark.parametrize("time", ["15:04:05", "3:04:05 PM", "3:04:05pm", "15:04:05 PM"])
def test_the_time_of_day_is_kept(tmp_path, time):
    assert dates(tmp_path, f"13/05/2024 {time}") == [datetime(2024, 5, 13, 15, 4, 5)]


def test_day_and_month_are_never_guessed(tmp_path, capsys):
    assert dates(tmp_path, "01/02/2024", "13/02/2024")[0] == datetime(2024, 2, 1)
    assert dates(tmp_path, "01/02/2024", "02/13/2024")[0] == datetime(2024, 1, 2)
    assert dates(tmp_path, "01/02/2024", date_order="dmy") == [datetime(2024, 2, 1)]
    assert dates(tmp_path, "01/02/2024", date_column="none") == [None]
    with pytest.raises(AtagError, match=r"row 2: the date 01/02/2024 is ambiguous.*--date-order"):
        dates(tmp_path, "01/02/2024")
    with pytest.raises(AtagError, match="row 4: the date 02/13/2024 is not in the order dmy"):
        dates(tmp_path, "01/02/2024", "13/02/2024", "02/13/2024")
    with pytest.raises(AtagError, match="not in the order mdy"):
        dates(tmp_path, "13/02/2024", date_order="mdy")
    assert dates(tmp_path, "", "May 2024", "soon") == [None] * 3
    assert "could not be read, and which have none: 2" in capsys.readouterr().err


def test_mimic_has_dates_without_images_and_reads_gzipped_dicom(tmp_path):
    write_file(
        tmp_path / "files/p10/p10000001/s50000001.txt", " INDICATION: Cough.\n IMPRESSION: A."
    )
    write_file(
        tmp_path / "mimic-cxr-2.0.0-metadata.csv",
        "dicom_id,study_id,ViewPosition,StudyDate,StudyTime\n"
        "b,50000001,LL,21800506,101502.5\na,50000001,PA,21800506,81502.531\n",
    )
    [study] = read(tmp_path, "mimic")[0].values()
    assert study.date == datetime(2180, 5, 6, 8, 15, 2)
    for name in ("a.dcm.gz", "b.tif", "c.dicom", "c.jpg"):
        write_file(tmp_path / "files/p10/p10000001/s50000001" / name, "")
    [study] = read(tmp_path, "mimic")[0].values()
    assert [(image.path.rpartition("/")[2], image.view) for image in study.images] == [
        ("a.dcm.gz", "frontal"),
        ("b.tif", "lateral"),
        ("c.jpg", None),
    ]


@pytest.mark.parametrize("column", ["exam", "Body Part", "Study Description"])
def test_another_body_part_gets_no_labels_and_is_named(column):
    frame = pd.DataFrame({"id": ["a", "b"], column: ["KNEE", "CHEST"], "text": "Small effusion."})
    reports = ReportFile(frame)
    assert [report.labels["Pleural Effusion"] for report in reports.labelled()] == [None, 1]
    assert reports.warnings() == ["Reports with no labels (not a chest exam): 1 (a)."]


def test_unread_text_and_advice_are_written_with_spans_in_the_cell():
    text = "<p>Lungs are clear.</p><p>Zorp in the blah.</p><p>Recommend CT in 3 months.</p>"
    reports = ReportFile(pd.DataFrame({"text": [text]}))
    write_findings(stream := io.BytesIO(), reports.labelled(), text=True)
    line = json.loads(stream.getvalue())
    [unread], [advice] = line["unread"], line["recommendations"]
    assert line["text"][unread["start"] : unread["end"]] == "Zorp in the blah"
    assert text[advice["start"] : advice["end"]] == "Recommend CT in 3 months"
    assert line["labels"]["No Finding"] is None
    assert "unread text, which are never labelled No Finding: 1" in reports.warnings()[0]


def test_a_page_of_findings_among_the_reports_is_no_report(tmp_path):
    write_file(tmp_path / "a.txt", "Mass.")
    write_highlights(tmp_path / "findings.html", ReportFile(tmp_path).labelled())
    assert [report.id for report in ReportFile(tmp_path).labelled()] == ["a"]
