"""The names of `import atag`."""

import doctest
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import torch
from torch.utils.data import DataLoader

import atag
from atag.demo.datasets import write_dataset
from atag.etl.snapshots import export_snapshot

TEXTS = ["Small left pleural effusion.", None, "", "No pleural effusion."]


def test_importing_loads_nothing_and_text_needs_no_torch():
    script = """
import sys, atag
assert [name for name in sys.modules if name.startswith(("atag.", "polars"))] == []
atag.label("Effusion."), atag.score(references=["Effusion."], generated=["Effusion."])
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", atag.__all__)
def test_every_name_has_an_example(name):
    text = getattr(atag, name).__doc__
    assert name == "AtagError" or f"{name}(" in text


def test_the_docstrings_examples_are_true():
    sources = Path(atag.__file__).parent.rglob("*.py")
    names = [
        ".".join(path.relative_to(Path(atag.__file__).parents[1]).with_suffix("").parts)
        for path in sources
        if ">>> " in path.read_text(encoding="utf-8")
    ]
    modules = [import_module(name.removesuffix(".__init__")) for name in names]
    tests = [test for module in modules for test in doctest.DocTestFinder().find(module)]
    with_output = [test for test in tests if any(example.want for example in test.examples)]
    assert len(with_output) > 10
    assert [test.name for test in with_output if doctest.DocTestRunner().run(test).failed] == []


@pytest.mark.parametrize(
    "texts",
    [
        TEXTS,
        iter(TEXTS),
        pd.Series(TEXTS, index=[7, 7, 3, 1]),
        pd.Series(TEXTS, dtype="string"),
        pl.Series(TEXTS),
        pd.DataFrame({"text": TEXTS}),
        pl.DataFrame({"id": [1, 2, 3, 4], "text": TEXTS}),
        pl.LazyFrame({"text": TEXTS}),
        dict(enumerate(TEXTS, start=1)),
    ],
    ids=lambda texts: type(texts).__name__,
)
def test_each_text_gets_a_row_and_a_missing_one_is_not_normal(texts):
    assert atag.label(texts)["id", "Pleural Effusion", "No Finding"].rows() == [
        ("1", 1, None),
        ("2", None, None),
        ("3", None, None),
        ("4", 0, 1),
    ]


def test_a_string_is_one_report_unless_it_names_a_file(tmp_path):
    assert atag.findings("Effusion.")["status"].to_list() == ["present"]
    path = tmp_path / "reports.parquet"
    pl.DataFrame({"id": ["a"], "text": ["Small left effusion."]}).write_parquet(path)
    for source in (path, str(path)):
        assert atag.findings(source)["id", "attributes"].rows() == [("a", ["small", "left"])]
    with pytest.raises(atag.AtagError, match="no file"):
        atag.label("missing.csv")
    with pytest.raises(atag.AtagError, match="must be a string"):
        atag.label([1])
    assert atag.label([]).height == atag.findings([]).height == 0


def test_a_named_index_gives_the_ids():
    series = pd.Series(["Effusion."], pd.Index(["a7"], name="study"))
    assert atag.label(series)["id"].to_list() == ["a7"]


def test_a_frame_becomes_a_graph_and_a_cohort(tmp_path):
    texts = ["Left effusion with atelectasis."] * 5 + ["Right effusion.", "Clear lungs."] * 2
    frame = pd.DataFrame({"id": range(9), "text": texts, "split": "train"})
    home = str(tmp_path / "elsewhere")
    atag.build("ours", frame, min_count=2, workspace=home)
    graph = atag.load_graph(workspace=home)
    assert graph.names == ["pleural effusion", "atelectasis"]
    assert graph.to_networkx().has_edge("pleural effusion", "pleural effusion/left")
    assert atag.cohort("ours", "effusion", "atelectasis", workspace=home)["id"].to_list() == [
        "5",
        "7",
    ]


def test_studies_load_in_batches_as_images_or_features(tmp_path):
    atag.build("toy", write_dataset(tmp_path / "toy", 30, seed=0), min_count=2)
    studies = atag.StudyDataset("toy", image_size=32)
    batch = next(iter(DataLoader(studies, batch_size=len(studies))))
    assert batch["images"].shape == (len(studies), 2, 32, 32)
    assert torch.equal(batch["images"].flatten(2).any(-1), batch["views"])
    counts = [abnormality.count for abnormality in studies.graph.abnormalities]
    assert (batch["labels"] * batch["known"]).sum(0).tolist() == counts
    assert batch["text"][0].startswith(batch["findings"][0])
    assert batch["id"][0] not in repr(studies)

    features = atag.StudyDataset(export_snapshot("toy"), "test", backbone="filters", image_size=32)
    assert features[0]["features"].ndim == 3
    assert not {item["id"] for item in features} & {*batch["id"]}
