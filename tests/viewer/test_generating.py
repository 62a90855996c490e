import json
import os
import shutil
import sys

import msgspec
import numpy as np
import pytest
import torch

from atag.errors import AtagError
from atag.model.drafts import NOTICE, Failure
from atag.model.generate import ReportWriter
from atag.model.sensitivity import STEPS
from atag.model.study_files import StudyFiles
from atag.model.study_folders import find_studies
from atag.viewer.page import write_pages
from tests.images.image_forms import SECRETS, draw, save_dicom

MARKUP = '../</script><img src=x onerror="document.title=1">'


def test_sentences_carry_their_evidence(writer, frontal):
    draft = writer.write(frontal, sensitivity="very-sensitive")
    assert " ".join(sentence.text for sentence in draft.sentences) == draft.report
    findings = {finding.abnormality: finding for finding in draft.findings}
    evidence = [each for sentence in draft.sentences for each in sentence.findings]
    asserted = {each.abnormality for each in evidence if each.status == "asserted"}
    assert asserted == {name for name, finding in findings.items() if finding.reported} != set()
    for each in evidence:
        finding = findings[each.abnormality]
        assert (each.concept, each.probability) == (finding.concept, finding.probability)
        assert {view: np.shape(rows) for view, rows in each.attention.items()} == {
            "frontal": (4, 4)
        }
    assert str(draft).startswith("FINDINGS: ") and str(draft).endswith(NOTICE)
    assert "\nIMPRESSION: " in str(draft)


def test_sensitivity_adds_findings(run, writer, frontal):
    studies = list(writer.write_steps(find_studies(run.with_name("toy"))[:16], STEPS))
    counts = [sum(f.reported for study in studies for f in study[step].findings) for step in STEPS]
    assert counts == sorted(counts) and counts[0] < counts[-1]
    with pytest.raises(AtagError, match="one of: very-specific"):
        writer.write(frontal, sensitivity="high")


def test_what_is_no_chest_is_refused_unless_forced(run, writer, knee, lateral):
    with pytest.raises(AtagError, match=r"knee\.dcm seems to be no chest radiograph.*KNEE"):
        writer.write(lateral, knee)
    assert "KNEE" in ReportWriter(run, force=True).write(knee).notes[0]


def test_what_is_unlike_the_training_images_is_refused(run, frontal):
    writer = ReportWriter(run)
    writer.model.familiarity.limit = torch.tensor(0.0)
    with pytest.raises(AtagError, match="unlike all the run's training images"):
        writer.write(frontal)


def test_two_patients_images_are_not_read_as_one_study(writer, frontal, tmp_path):
    other = save_dicom(tmp_path / "other.dcm", draw("lateral"), PatientID="SECRET-78")
    with pytest.raises(AtagError, match="different patients"):
        writer.write(frontal, other)


def test_results_keep_their_order_across_batches(writer, frontal, knee):
    studies = [
        StudyFiles(str(n), [(frontal if n > 8 and n % 3 else knee, None)]) for n in range(30)
    ]
    results = [(result.id, isinstance(result, Failure)) for result in writer.write_all(studies)]
    assert results == [(study.id, study.images[0][0] == knee) for study in studies]


def test_a_folder_goes_on_past_bad_files_and_tells_no_identity(
    run, frontal, knee, tmp_path, run_command
):
    export, pages = tmp_path / "export", tmp_path / "pages"
    save_dicom(export / "a" / "IM2", draw("lateral"))
    shutil.copy(frontal, export / "a" / "IM1")
    shutil.copy(knee, export / "a" / "IM3")
    (export / "cut.dcm").write_bytes(frontal.read_bytes()[:300])

    result = run_command("atag", "generate", run, export, "--html", pages, status=3)

    (draft,) = map(json.loads, result.stdout.splitlines())
    assert (draft["id"], list(draft["images"])) == ("a", ["frontal", "lateral"])
    assert "IM3 seems to be no chest" in result.stderr and "Study cut failed" in result.stderr
    everything = result.stdout + result.stderr + (pages / "a.html").read_text()
    assert not any(secret in everything for secret in SECRETS)


def test_pages_stay_in_their_folder_and_replace_nothing(writer, frontal, tmp_path):
    studies = [StudyFiles(name, [(frontal, None)]) for name in (MARKUP, "..", "a", "A", "/b", "b")]
    assert len(list(write_pages(writer, studies, tmp_path / "pages"))) == 6
    pages = list(tmp_path.rglob("*.html"))
    assert {page.parent.name for page in pages} == {"pages"}
    assert len({page.name.lower() for page in pages}) == 6
    with pytest.raises(AtagError, match=r"b\.html already exists"):
        next(write_pages(writer, studies[-1:], tmp_path / "pages"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_file_name_that_is_no_utf_8_stops_nothing(writer, frontal, tmp_path):
    odd = frontal.rename(frontal.with_name(os.fsdecode(b"r\xf6ntgen.dcm")))
    (draft,) = write_pages(writer, [StudyFiles.of([odd])], tmp_path / "pages")
    assert json.loads(msgspec.json.encode(draft))["id"] == "r?ntgen"


def test_the_page_shows_each_sentences_map(page, writer, frontal, lateral, tmp_path):
    study = StudyFiles(MARKUP, [(lateral, None), (frontal, None)])
    (draft,) = write_pages(writer, [study], tmp_path / "pages", "very-sensitive")
    (path,) = (tmp_path / "pages").iterdir()
    page.goto(path.as_uri())
    assert (page.text_content("#study"), page.text_content(".notice")) == (MARKUP, NOTICE)
    assert " ".join(page.locator(".sentence").all_text_contents()) == draft.report

    box = page.locator("#frontal-map").bounding_box()
    assert box == page.locator("figure img").first.bounding_box()
    assert box["width"] / box["height"] == pytest.approx(120 / 160, abs=0.01)
    for place, sentence in enumerate(draft.sentences):
        page.locator(".sentence").nth(place).click()
        assert page.locator("#evidence .finding").count() == len(sentence.findings)
        if sentence.findings:
            finding = sentence.findings[0]
            assert finding.concept in page.text_content("#evidence")
            painted = page.locator("#frontal-map").evaluate(
                "map => [...map.getContext('2d').getImageData(0, 0, 4, 4).data]"
            )
            expected = np.ravel(finding.attention["frontal"]) / np.max(
                [*finding.attention.values()]
            )
            np.testing.assert_allclose(np.array(painted[3::4]) / 255, expected, atol=0.01)

    page.fill("#sensitivity", "0")
    specific = writer.write(frontal, lateral, sensitivity="very-specific")
    assert " ".join(page.locator(".sentence").all_text_contents()) == specific.report
    assert (page.errors, [url for url in page.fetched if url[:5] != "data:"]) == (
        [],
        [path.as_uri()],
    )
