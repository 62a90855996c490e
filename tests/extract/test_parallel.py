import pytest

from atag.errors import AtagError
from atag.extract.parallel import extract_many, read_many


def test_one_string_is_one_report():
    [[finding]] = extract_many("Effusion.")
    assert finding.abnormality == "pleural effusion"


def test_a_missing_report_keeps_its_place():
    results = list(read_many([None, "Effusion.", float("nan"), (None, "XR CHEST")]))
    assert [bool(result.findings) for result in results] == [False, True, False, False]
    assert {result.skipped for result in results} == {None, "no usable text"}


def test_a_report_that_is_no_text_is_refused():
    with pytest.raises(AtagError, match="of type bytes"):
        list(read_many([b"Effusion."]))
