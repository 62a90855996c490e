"""Drafts, corrections and addenda of one report give the report as it stands."""

import pandas as pd
import pytest

from atag.errors import AtagError
from atag.etl.build import build
from atag.etl.findings import export_findings
from atag.etl.labelling import ReportFile
from tests.etl.corpora import write_file


def message(hour, status, text, patient="0042"):
    return (
        f"MSH|^~\\&|RIS|H|||20240531{hour:02}00||ORU^R01|M{hour}|P|2.4\rPID|1||{patient}\r"
        f"OBR|1||A1|^XR Chest\rOBX|1|FT|REP||{text}||||||{status}\r"
    )


def texts(source, **options):
    return [report.text for report in ReportFile(source, **options).labelled(plain=True)]


@pytest.mark.parametrize("in_one_file", [True, False])
@pytest.mark.parametrize(
    ("versions", "text"),
    [
        ([(8, "F", "Mass."), (9, "C", "Clear.")], "Clear."),
        ([(9, "C", "Clear."), (8, "F", "Mass.")], "Clear."),
        ([(8, "P", "Mass."), (9, "F", "Clear."), (10, "P", "Mass.")], "Clear."),
        ([(8, "F", "Mass."), (9, "F", "Mass.")], "Mass."),
        ([(8, "F", "Mass."), (9, "C", "Addendum: Told.")], "Mass.\n\nAddendum: Told."),
        ([(8, "P", "Mass."), (9, "F", "Addendum: Told.")], "Mass.\n\nAddendum: Told."),
        ([(8, "F", "Mass."), (9, "F", "Edema.")], "Mass.\n\nADDENDUM: Edema."),
        ([(8, "F", "Mass."), (9, "W", "Mass.")], ""),
    ],
)
def test_hl7_messages_about_one_order_are_one_report(tmp_path, versions, text, in_one_file):
    messages = [message(*version) for version in versions]
    for number, content in enumerate(["".join(messages)] if in_one_file else messages):
        write_file(tmp_path / f"{number}.hl7", content)
    assert texts(tmp_path) == [text]


def test_one_order_of_two_patients_is_refused(tmp_path):
    write_file(tmp_path / "a.hl7", message(8, "F", "Mass.") + message(9, "C", "Clear.", "7"))
    with pytest.raises(AtagError, match="Duplicate id 'A1'"):
        texts(tmp_path)


def test_a_final_row_supersedes_a_preliminary_one():
    frame = pd.DataFrame({"id": 1, "status": ["Prelim", "Final"], "text": ["Mass.", "Clear."]})
    assert texts(frame, join_rows=True) == ["Clear."]


def test_a_lone_addendum_keeps_the_report_that_it_amends(workspace):
    build("h", pd.DataFrame({"id": [1], "text": "Pneumothorax."}))
    for text in ("ADDENDUM: Also a nodule.", "ADDENDUM: Also a nodule.", "Addendum: And edema."):
        build("h", pd.DataFrame({"id": [1], "text": text}), amend=True)
    assert export_findings("h")["abnormality"].to_list() == [
        "pneumothorax",
        "nodule",
        "pulmonary edema",
    ]
