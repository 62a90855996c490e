import json
import math
import os
import shutil
import sys

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from PIL import Image, ImageOps
from typer.testing import CliRunner

from atag.cli.generate import app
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
    counts = [
        sum(f.reported for study in studies for f in study.steps[step].findings) for step in STEPS
    ]
    assert counts == sorted(counts) and counts[0] < counts[-1]
    with pytest.raises(AtagError, match="one of: very-specific"):
        writer.write(frontal, sensitivity="high")


def test_what_is_no_chest_is_refused_unless_forced(run, writer, knee, lateral):
    with pytest.raises(AtagError, match=r"knee\.dcm does not seem to be a chest radiograph.*KNEE"):
        writer.write(lateral, knee)
    assert "KNEE" in ReportWriter(run, force=True).write(knee).notes[0]


def test_what_is_unlike_the_training_images_is_refused(run, frontal):
    writer = ReportWriter(run)
    writer.model.familiarity.limit = torch.tensor(1e-3)
    with pytest.raises(AtagError, match="unlike all the run's training images"):
        writer.write(frontal)


def test_two_patients_images_are_not_read_as_one_study(writer, frontal, tmp_path):
    other = save_dicom(tmp_path / "other.dcm", draw("lateral"), PatientID="SECRET-78")
    with pytest.raises(AtagError, match="different patients"):
        writer.write(frontal, other)


@pytest.mark.parametrize(
    ("keyword", "values"), [("PatientSex", ("F", "M")), ("PatientAge", ("025Y", "070Y"))]
)
def test_files_that_were_anonymised_alike_are_told_apart(writer, tmp_path, keyword, values):
    files = [
        save_dicom(tmp_path / f"{view}.dcm", draw(view), **{keyword: value})
        for view, value in zip(("frontal", "lateral"), values, strict=True)
    ]
    with pytest.raises(AtagError, match="by their DICOM headers"):
        writer.write(*files)


def test_numbered_images_of_two_accession_numbers_are_not_one_study(writer, tmp_path):
    views = {"A1234567_1": "frontal", "A1234567_2": "lateral", "A7654321_2": "lateral"}
    for name, view in views.items():
        Image.fromarray(draw(view)).save(tmp_path / f"{name}.png")
    frontal, its_lateral, other = (tmp_path / f"{name}.png" for name in views)
    assert len(writer.write(frontal, its_lateral).images) == 2
    with pytest.raises(AtagError, match="different studies"):
        writer.write(frontal, other)


def test_a_decubitus_view_is_not_read_as_a_routine_frontal(run, writer, frontal):
    lying = save_dicom(frontal.with_name("decubitus.dcm"), draw(), ViewPosition="LLD")
    with pytest.raises(AtagError, match="is a decubitus view"):
        writer.write(lying)
    assert "decubitus view" in ReportWriter(run, force=True).write(lying).notes[0]
    [draft] = writer.write_all(frontal.parent)
    assert draft.images == {"frontal": str(frontal)} and "decubitus view" in draft.refused[0]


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
    assert (
        "IM3 does not seem to be a chest" in result.stderr and "Study cut failed" in result.stderr
    )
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


def test_peaks_are_fractions_of_the_image_as_it_was_given(writer, tmp_path):
    chest = Image.fromarray(draw(size=(120, 160)))
    chest.save(tmp_path / "upright.png")
    ImageOps.expand(chest.rotate(90, expand=True), (40, 10, 20, 30), 255).save(tmp_path / "odd.png")
    upright, odd = (writer.write(tmp_path / name) for name in ("upright.png", "odd.png"))
    assert odd.report == upright.report and len(odd.notes) == 2
    for plain, moved in zip(upright.findings, odd.findings, strict=True):
        x, y = plain.peak["frontal"]
        expected = ((40 + 160 * y) / 220, (10 + 120 * (1 - x)) / 160)
        assert moved.peak["frontal"] == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("library", [pl, pd])
def test_a_frame_of_studies_gives_a_frame(writer, frontal, knee, library, capsys):
    table = {"id": [1, 2], "frontal": [str(frontal), str(knee)], "indication": ["Cough", None]}
    frame = writer.write_frame(library.DataFrame(table))
    good, bad = frame.iter_rows(named=True)
    draft = writer.write(str(frontal))
    assert (good["id"], good["report"], good["error"]) == ("1", draft.report, None)
    assert good["report"] == f"{good['findings_text']} {good['impression_text']}"
    assert good["pleural effusion"] == pytest.approx(
        next(f.probability for f in draft.findings if f.abnormality == "pleural effusion"), abs=1e-4
    )
    assert bad["report"] is None and "KNEE" in bad["error"]
    assert "indication is not used" in capsys.readouterr().err


def test_a_folder_or_table_may_be_a_string(writer, frontal):
    (table := frontal.with_name("studies.csv")).write_text("id,frontal\nA7,front.dcm\n")
    assert [draft.id for draft in writer.write_all(str(table))] == ["A7"]
    assert [draft.id for draft in writer.write_all(str(frontal.parent))] == ["study"]
    with pytest.raises(AtagError, match="For one study, use `write`"):
        next(writer.write_all([str(frontal)]))


def test_no_repr_holds_patient_data(writer, frontal, knee):
    studies = [StudyFiles("MRN77", [(path, None)], indication="Cough") for path in (frontal, knee)]
    draft, failure = writer.write_all(studies)
    shown = repr([studies, draft, draft.sentences, failure, *writer.write_steps(studies, STEPS)])
    assert not any(word in shown for word in ("MRN77", "Cough", ".dcm", draft.sentences[0].text))


def test_wording_is_passed_on_and_checked(writer, frontal):
    assert writer.write(frontal, wording="plain").wording == "plain"
    with pytest.raises(AtagError, match="one of: calibrated, plain"):
        writer.write(frontal, wording="terse")


def test_a_rexrank_submission_is_one_command(run, writer, frontal, lateral, tmp_path):
    studies = {
        "50051329": {
            "image_path": ["/study/side.png", "/study/front.dcm"],
            "frontal_lateral": ["left lateral", "postero-anterior"],
            "section_impression": math.nan,
            "context": "Indication: Cough.",
        },
        "lost": {"image_path": ["study/lost.png"]},
    }
    (path := tmp_path / "input" / "test.json").parent.mkdir()
    path.write_text(json.dumps(studies, indent=4))

    arguments = ["generate", run, "--studies", path, "--images", tmp_path]
    result = CliRunner().invoke(app, list(map(str, arguments)))

    draft = writer.write(frontal, lateral, wording="plain")
    text = f"Findings: {draft.findings_text} Impression: {draft.impression_text}"
    studies["50051329"]["model_prediction"], studies["lost"]["model_prediction"] = text, ""
    assert json.dumps(json.loads(result.stdout)) == json.dumps(studies)
    assert result.exit_code == 3 and "Study lost failed" in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"a": {"image_path": "x.png"}}', "no list of paths"), ('{"a": {\n"b', "at line 2")],
)
def test_a_bad_rexrank_file_is_refused(writer, tmp_path, content, cause):
    (path := tmp_path / "test.json").write_text(content)
    with pytest.raises(AtagError, match=cause):
        next(writer.write_all(path))
