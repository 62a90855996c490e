import json

import pytest

from atag.errors import AtagError
from atag.extract.radgraph import RadGraph

REPORT = (
    "INDICATION: effusion?\nFINDINGS: Small left pleural\neffusion. Heart is enlarged. Right edema."
)
TEXT = "Small left pleural effusion . Heart is enlarged . Right edema ."
XL = {
    "OBS-DP": "Observation::definitely present",
    "OBS-DA": "Observation::definitely absent",
    "OBS-U": "Observation::uncertain",
    "ANAT-DP": "Anatomy::definitely present",
}


def entry(labels=None):
    """Its statuses and links differ on purpose from what the rules would say."""
    rows = [
        (0, "OBS-DP", [["modify", "4"]]),
        (1, "ANAT-DP", [["modify", "3"]]),
        (2, "ANAT-DP", []),
        (3, "OBS-U", [["located_at", "3"]]),
        (5, "ANAT-DP", []),
        (7, "OBS-DP", [["located_at", "5"]]),
        (10, "OBS-DA", []),
    ]
    entities = {
        str(key): {
            "tokens": TEXT.split()[index],
            "label": labels[label] if labels else label,
            "start_ix": index,
            "end_ix": index,
            "relations": relations,
        }
        for key, (index, label, relations) in enumerate(rows, 1)
    }
    return {"text": TEXT, "entities": entities, "data_source": None}


@pytest.mark.parametrize(
    "content",
    [
        {"p10/p10000032/s50414267.txt": entry()},
        {"0": entry(XL)},
        [{"0": entry(XL)}],
        {"0": {"text": TEXT, "labeler_1": {"entities": entry()["entities"]}}},
    ],
)
def test_status_and_links_are_radgraphs(content, tmp_path):
    path = tmp_path / "radgraph.json"
    path.write_text(json.dumps(content))
    findings = RadGraph(path).findings("50414267", REPORT)
    assert [
        (f.abnormality, f.status, [a.name for a in f.attributes], REPORT[f.start : f.end])
        for f in findings
    ] == [
        ("pleural effusion", "uncertain", ["small", "left"], "pleural\neffusion"),
        ("cardiomegaly", "present", [], "Heart is enlarged"),
        ("pulmonary edema", "absent", [], "edema"),
    ]


def test_the_rules_read_a_report_that_the_file_lacks(tmp_path):
    (path := tmp_path / "radgraph.json").write_text(json.dumps({"1": entry()}))
    radgraph = RadGraph(path)
    assert radgraph.read("2", REPORT).labels["Pleural Effusion"] == -1
    assert radgraph.warning() == ""
    assert radgraph.read("1", "Large pneumothorax.").labels["Pneumothorax"] == 1
    assert radgraph.warning().endswith("the rules read: 1 wholly (1).")


@pytest.mark.parametrize(("both", "status"), [(True, "uncertain"), (False, "present")])
def test_each_section_has_its_own_entry_or_the_rules(tmp_path, both, status):
    def section(text, index):
        return {
            "text": text,
            "entities": {"1": {"label": "OBS-U", "start_ix": index, "end_ix": index}},
        }

    entries = [{"0": section("Small left effusion .", 2)}, {"0": section("1 . CARDIOMEGALY .", 2)}]
    (path := tmp_path / "radgraph.json").write_text(json.dumps(entries[: 1 + both]))
    radgraph = RadGraph(str(path))
    found = radgraph.findings("0", "FINDINGS: Small left effusion. IMPRESSION: 1. CARDIOMEGALY.")
    assert [(f.abnormality, f.status) for f in found] == [
        ("pleural effusion", "uncertain"),
        ("cardiomegaly", status),
    ]
    assert ("1 in part" in radgraph.warning()) != both


def test_other_json_is_refused(tmp_path):
    path = tmp_path / "radgraph.json"
    path.write_text('{"train": []}')
    with pytest.raises(AtagError, match="not RadGraph JSON"):
        RadGraph(path)
