"""The same reports get the same scores, however they are laid out, encoded or filed."""

import json
import unicodedata

import pytest

from atag.errors import AtagError
from atag.evaluation import score
from atag.extract.chexpert import LABELS
from atag.extract.extractor import Extractor

QUICK = {"metrics": "bleu,rouge_l,cider,ce", "resamples": 0, "controls": False}
FINDINGS = ["Small left pleural effusion. No pneumothorax.", "The heart is enlarged."]
IMPRESSIONS = ["Left effusion.", "Cardiomegaly without edema."]


def test_a_denial_stops_at_the_end_of_its_bullet():
    bulleted = "Lungs:\n- No focal consolidation\n- Mild pulmonary edema\n- No pneumothorax"
    assert Extractor().labels(bulleted)["Edema"] == 1
    card = score(references="Mild pulmonary edema.", generated=bulleted, **QUICK)
    assert card["ce.13.micro.f1"] == 1


def test_markup_is_read_as_label_reads_it():
    generated = ["<ul><li>No pneumothorax</li><li>Mild&nbsp;edema</li></ul>", r"No\.br\edema."]
    card = score(references=["Mild edema.", "No edema."], generated=generated, **QUICK)
    assert card["ce.13.micro.f1"] == 1


def test_the_real_bulleted_reports_lose_nothing(real_data):
    assert score(real_data / "cases/files/bulleted_pairs.csv", **QUICK)["ce.13.micro.recall"] == 1


@pytest.mark.parametrize("tokenizer", ["default", "none"])
def test_accents_and_line_breaks_move_no_text_score(tokenizer):
    text = "Opacité à la base, près du cœur."
    other = unicodedata.normalize("NFD", text).replace(" ", "\r\n")
    assert score(references=text, generated=other, tokenizer=tokenizer, **QUICK)["rouge_l"] == 1


@pytest.mark.parametrize(
    "layout",
    [
        "Findings: {} Impression: {}",
        "Findings:{}Impression:{}",
        "INDICATION: Pneumonia?\n\nFINDINGS:\n{}\n\nIMPRESSION:\n{}",
        "**Findings:**\n{}\n\n**Impression:**\n{}",
        "## Findings\n{}\n\n## Impression\n{}",
        "{}\nIMPRESSION: {}",
    ],
)
def test_sections_are_split_in_anyones_text(layout):
    generated = list(map(layout.format, FINDINGS, IMPRESSIONS))
    whole = list(map("{} {}".format, FINDINGS, IMPRESSIONS))
    for section, references in {
        "findings": FINDINGS,
        "impression": IMPRESSIONS,
        "both": whole,
    }.items():
        card = score(references=references, generated=generated, section=section, **QUICK)
        assert (card["rouge_l"], card["ce.13.micro.f1"]) == (1, 1)
        assert f"|section:{section}|" in card.signature


def test_sections_are_split_in_other_languages_too():
    findings = "No se observa derrame pleural ni neumotórax en el estudio de hoy."
    reference = f"FINDINGS: {findings}\nIMPRESSION: Sin hallazgos de interés para la edad."
    assert (
        score(references=reference, generated=findings, section="findings", **QUICK)["rouge_l"] == 1
    )


def test_a_reference_without_the_section_is_left_out_and_a_report_without_it_is_empty():
    references = ["Findings: None Impression: Normal.", "Findings: Clear lungs. Impression: None"]
    card = score(references=references, generated=["Impression: Normal."] * 2, section="findings")
    assert (card.ids, card["rouge_l"]) == (["2"], 0)
    assert "Pairs left out, as the reference has no Findings: 1." in card.notes


def test_the_output_of_generate_gives_each_section_by_its_field(tmp_path):
    drafts = [
        {"id": n, "report": f"{f} {i}", "findings": [{}], "findings_text": f, "impression_text": i}
        for n, (f, i) in enumerate(zip(FINDINGS, IMPRESSIONS, strict=True))
    ]
    (path := tmp_path / "drafts.jsonl").write_text("\n".join(map(json.dumps, drafts)))
    card = score(path, references=dict(enumerate(FINDINGS)), section="findings", **QUICK)
    assert card["rouge_l"] == 1


GENERATED = ["Small right pleural effusion.", "The heart is enlarged."]
STUDIES = list(zip(["501", "502"], FINDINGS, GENERATED, strict=True))
REXRANK = {
    study: {
        "image_path": ["a.jpg"],
        "section_findings": reference,
        "section_impression": float("nan"),
        "split": "test",
        "subject_id": 10046166,
        "model_prediction": f"Findings:{generated}Impression:Normal.",
    }
    for study, reference, generated in STUDIES
}


@pytest.mark.parametrize(
    ("generated", "references"),
    [
        (REXRANK, None),
        (REXRANK, REXRANK),
        ({"references": FINDINGS, "hypotheses": GENERATED}, None),
        ({"refs": [[text] for text in FINDINGS], "hyps": GENERATED, "model": "ours"}, None),
        ([{"ref": r, "hyp": g} for _, r, g in STUDIES], None),
        ({s: [g] for s, _, g in STUDIES[::-1]}, {s: [r] for s, r, _ in STUDIES}),
        (
            [{"image_id": int(s), "caption": g} for s, _, g in STUDIES],
            {s: r for s, r, _ in STUDIES},
        ),
        (GENERATED, FINDINGS),
        (
            "study_id,report\n" + "".join(f"{s},{g}\n" for s, _, g in STUDIES[::-1]),
            "study_id,report\n"
            + "".join(f"{s},Findings: {r} Impression: None\n" for s, r, _ in STUDIES),
        ),
    ],
)
def test_the_fields_files_give_the_same_scores(tmp_path, generated, references):
    def saved(name, content):
        path = tmp_path / f"{name}.{'csv' if isinstance(content, str) else 'json'}"
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=4))
        return path

    given = references and saved("a", references)
    card = score(saved("b", generated), references=given, section="findings", **QUICK)
    expected = score(references=FINDINGS, generated=GENERATED, **QUICK)
    assert card.to_frame().equals(expected.to_frame())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": ["One.", "Two."]}', "several references"),
        ('{"a": ["One."], "a": ["Two."]}', "'a' twice"),
        ('{"references": ["One."], "hypotheses": []}', "equally long"),
        ('{"a": {"section_findings": "One."}}', "--references"),
        ('{"a": {"section_findings": "One.", "model_pre', "not valid JSON"),
    ],
)
def test_a_file_that_is_unclear_is_refused(tmp_path, content, message):
    (path := tmp_path / "prediction.json").write_text(content)
    with pytest.raises(AtagError, match=message):
        score(path, **QUICK)


@pytest.mark.parametrize("column", ["Reports", "study_id", "Report Impression"])
def test_label_files_are_matched_by_id_or_text_in_any_order(tmp_path, column):
    reports = {"A1": "Large left effusion.", "A2": "Cardiomegaly.", "A3": "Pulmonary edema."}

    def labels(name, studies):
        rows = [
            [reports[study] if column == "Report Impression" else study]
            + [str(value or "") for value in Extractor().labels(reports.get(study, "")).values()]
            for study in studies
        ]
        (tmp_path / name).write_text("\n".join(map(",".join, [[column, *LABELS], *rows])))
        return tmp_path / name

    files = [labels("ours.csv", reports), labels("sorted.csv", ["A3", "A1", "A2"])]
    assert score(reports, references=reports, labels=files, **QUICK)["ce.13.micro.f1"] == 1
    if column != "Report Impression":
        others = labels("others.csv", ["B1", "B2", "B3"])
        with pytest.raises(AtagError, match="no labels for 3"):
            score(reports, references=reports, labels=[files[0], others], **QUICK)
