import pytest

from atag.extract.sections import (
    all_sections,
    findings_and_impression,
    has_usable_text,
    report_parts,
)


@pytest.mark.parametrize(
    ("report", "findings", "impression"),
    [
        ("Clear lungs.", "Clear lungs.", ""),
        ("Findings: A b.\nIMPRESSION:Normal.", "A b.", "Normal."),
        (
            " FINAL REPORT\n INDICATION: ?pna\n \n FINDINGS:\n \n Clear\n lungs.\n IMPRESSION: Ok.",
            "Clear lungs.",
            "Ok.",
        ),
        ("FINDINGS:\nLUNGS: Clear.\nHEART: Normal.", "LUNGS: Clear. HEART: Normal.", ""),
        ("REASON FOR CHEST FILM: Cough.\nCONCLUSION: Normal.", "", "Normal."),
        (" FINAL REPORT\n COMPARISON: None.\n \n Small effusion.\n", "Small effusion.", ""),
        (
            "FINDINGS: No change since the last exam: clear.",
            "No change since the last exam: clear.",
            "",
        ),
        ("IMPRESSION: Nodule.\nRECOMMENDATION(S): CT.", "", "Nodule."),
        ("Findings:\nNo effusion\nCardiomegaly", "No effusion\nCardiomegaly", ""),
    ],
)
def test_target_text(report, findings, impression):
    assert findings_and_impression(report) == (findings, impression)


@pytest.mark.parametrize(
    "report", ["", " \n", "XXXX.", "FINDINGS: ___\nIMPRESSION: None", "INDICATION: Pneumonia?"]
)
def test_an_empty_report_is_not_a_normal_one(report, extractor):
    assert not has_usable_text(report)
    assert set(extractor.labels(report).values()) == {None}


BANNER = "                FINAL REPORT\n"
RULE = f" {'_' * 78}\n"


@pytest.mark.parametrize(
    ("report", "findings"),
    [
        (f"{BANNER} CHEST RADIOGRAPH\n \n INDICATION:  Cough.\n \n", ""),
        (f"{BANNER} AP CHEST, 4:35 A.M., ___\n \n HISTORY:  Fever.\n \n", ""),
        (f"{BANNER} AP CHEST, 4:35 A.M., ___\n \n", ""),
        (f"{BANNER} CHEST PORT. LINE PLACEMENT\n INDICATION:  New line.\n", ""),
        (f"{BANNER} ___-year-old with a left mass.\n \n COMPARISON:  ___\n \n", ""),
        (" COMPARISON: Radiograph from ___. CT from ___ showing a left upper lobe mass.\n \n", ""),
        (" COMPARISON: ___.  Outside chest CT dated ___ shows a mass.\n", ""),
        (" TECHNIQUE: Portable chest. Two images were obtained.\n \n", ""),
        (
            " TECHNIQUE: Portable chest. Two images are provided. Small effusion.\n",
            "Small effusion.",
        ),
        (
            " COMPARISON: ___. Compared to the film from ___, new edema.\n",
            "Compared to the film from ___, new edema.",
        ),
        (f"{BANNER} CHEST, TWO VIEWS:  There is a mass.\n \n", "There is a mass."),
        (" HISTORY: Cough.\n \n CHEST, TWO VIEWS:  There is a mass.\n \n", "There is a mass."),
        (f"   FINAL ADDENDUM\n Findings were discussed with Dr. ___.\n{RULE}{BANNER}", ""),
        (
            f"   FINAL ADDENDUM\n FINDINGS: A mass too.\n{RULE}{BANNER} Clear lungs.\n",
            "Clear lungs.",
        ),
        (
            f" WET READ: ___ 9:14 PM\n  Possible mass.\n{RULE}{BANNER} Clear\n lungs.\n",
            "Clear lungs.",
        ),
        (f"{BANNER} PORTABLE CHEST ___\n \n Chest tube in place.\n", "Chest tube in place."),
        ("HISTORY: cough\nLarge right pneumothorax.\n", "Large right pneumothorax."),
        ("HISTORY: Fall.\nLeft chest pain.\n", ""),
        (
            "HISTORY: Fall.\nLINES AND TUBES: None.\nFINDINS: Clear.\n",
            "LINES AND TUBES: None. Clear.",
        ),
    ],
)
def test_titles_comparisons_and_wet_reads_are_not_the_findings(report, findings):
    assert findings_and_impression(f"{report} IMPRESSION: Stable.") == (findings, "Stable.")


def test_every_stretch_has_its_kind():
    report = (
        "XR KNEE LEFT\nHistory: Fall.\nReason for exam: Pain\nComparison: None.\nFindings: A.\n"
        "Imoression: B.\nComment: C.\nAdvice: D.\nADDENDUM\nE.\nSigned by: F"
    )
    found = [(kind, report[start:end].strip()) for kind, start, end in all_sections(report)]
    assert [pair for pair in found if pair[1]] == [
        ("exam", "XR KNEE LEFT"),
        ("history", "Fall."),
        ("history", "Pain"),
        ("comparison", "None."),
        ("findings", "A."),
        ("impression", "B."),
        ("remark", "C."),
        ("recommendation", "D."),
        ("addendum", "E."),
        ("closing", "F"),
    ]
    assert report_parts(report)[2] == "Fall. Pain"


@pytest.mark.parametrize(
    "header",
    [
        "Addendum by Dr Shaw:",
        "ADDENDUM (12/3/24 10:02):",
        "ADDENDUM 06/11/2023:",
        "*** ADDENDUM ***\n",
        "Addendum\n",
        "Correction -",
        "Amended report:",
    ],
)
def test_an_addendum_above_or_below(header):
    for report in (f"Mass.\n{header} No mass.", f"{header} No mass.\n** ORIGINAL REPORT **\nMass."):
        found = {(kind, report[start:end].strip()) for kind, start, end in all_sections(report)}
        assert found == {("findings", "Mass."), ("addendum", "No mass.")}


@pytest.mark.parametrize("label", ["Lines and drains:", "LIFE SUPPORT LINES:", "Lines and tubes\n"])
@pytest.mark.parametrize("header", ["FINDINGS:", "Findings\n"])
def test_devices_above_the_findings_are_findings(label, header):
    report = f"History: Fall.\n{label} A PICC.\n{header} Clear.\nIMPRESSION: Ok."
    assert findings_and_impression(report)[0].endswith("A PICC. Clear.")


def test_a_preliminary_report_counts_only_until_there_is_a_final_one():
    early = "PRELIMINARY REPORT\nFINDINGS: Mass.\n"
    assert findings_and_impression(early) == ("Mass.", "")
    assert findings_and_impression(f"{early}FINAL REPORT\nClear.") == ("Clear.", "")
