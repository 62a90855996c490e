import pytest

from atag.extract.sections import findings_and_impression, has_usable_text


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
