from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

from atag.errors import AtagError
from atag.model import blocks
from atag.model.data.label_sets import relabelled
from atag.model.decoders.word_lstm import WordLSTM
from atag.model.predict import run_outputs
from atag.model.presets import PRESETS, SIZES, configure
from atag.model.run import Run
from atag.snapshot import Snapshot
from atag.training import train
from atag.workspace import Workspace

REPORTS = {
    "cardiomegaly": ("The heart is enlarged. No pneumothorax.", "Cardiomegaly."),
    "nodule": ("No pneumothorax. There is a nodule.", "Nodule."),
    "pleural effusion": ("There is a pleural effusion.", "Pleural effusion."),
}
TINY = [
    "backbone.name=filters",
    "backbone.image_size=32",
    "backbone.grid=2",
    "encoder.width=16",
    "encoder.view_dropout=0",
    "decoder.width=32",
    "decoder.dropout=0",
    "decoder.min_word_count=1",
    "decoder.max_tokens=16",
    "search.min_tokens=0",
]


@pytest.fixture(scope="module")
def three_studies(home, snapshot):
    """The same three studies over and over. The splits' files differ past the image's end."""
    data = Snapshot.load(snapshot)
    columns = [data.graph.names.index(name) for name in REPORTS]
    rows = [
        np.flatnonzero(data.abnormalities[:, c] & (data.abnormalities.sum(1) == 1))[0]
        for c in columns
    ]
    (home / "three").mkdir()
    studies = []
    for split in ["train"] * 20 + ["validation"] * 3 + ["test"]:
        for row, (findings, impression) in zip(rows, REPORTS.values(), strict=True):
            study = data.studies.row(row, named=True)
            for image in study["images"]:
                content = Path(data.image_roots["toy"], image["path"]).read_bytes()
                image["path"] = f"{split}-{Path(image['path']).name}"
                (home / "three" / image["path"]).write_bytes(content + split.encode())
            # Texts of one length are batched at random.
            findings = findings.ljust(60 - len(impression))
            studies.append(study | {"split": split, "findings": findings, "impression": impression})
    replace(
        data,
        studies=pl.DataFrame(studies, data.studies.schema),
        abnormalities=data.abnormalities[rows * 24],
        attributes=data.attributes[rows * 24] & False,
        image_roots={"toy": str(home / "three")},
    ).save(home / "three-studies")
    return home / "three-studies"


@pytest.mark.parametrize(
    ("preset", "extra"),
    [
        *((preset, []) for preset in PRESETS),
        ("trans-atag", ["decoder.gate=token", "decoder.loops=1", "decoder.layers=1"]),
    ],
)
def test_every_preset_overfits_a_few_studies(preset, extra, three_studies, home, tmp_path):
    plans = preset == "planned"
    epochs = 30 if plans else 9 if preset.startswith(("sentsat", "coatt")) else 3
    schedules = [
        f"encoder_schedule={{epochs=1, learning_rate={0.03 if plans else 1e-3}, batch_size=3}}",
        f"decoder_schedule={{epochs={epochs}, learning_rate=0.007, cosine=false, batch_size=3}}",
    ]
    config = configure(preset, None, [*TINY, *schedules, *extra], "small")
    run = train(
        snapshot=three_studies, out=tmp_path / "run", config=config, workspace=Workspace(home)
    )
    outputs = run_outputs(run, workspace=Workspace(home))
    if plans:  # it lays reports out by itself
        for report, (findings, impression) in zip(outputs.generated, REPORTS.values(), strict=True):
            assert findings.replace("No pneumothorax.", "").strip() in report
            assert report.endswith(impression)
    else:
        assert outputs.generated == [" ".join(sections) for sections in REPORTS.values()]


@pytest.mark.parametrize("size", SIZES)
def test_no_two_presets_are_the_same(size):
    assert len({configure(preset, size=size) for preset in PRESETS}) == len(PRESETS)


def test_the_paper_size_has_the_papers_figures():
    config = configure("trans-atag-gate", size="paper")
    decoder = config.decoder
    assert (decoder.width, decoder.heads, decoder.layers, decoder.loops) == (512, 8, 2, 3)
    assert (config.encoder_schedule.epochs, config.encoder_schedule.learning_rate) == (150, 1e-6)
    assert (config.decoder_schedule.epochs, config.decoder_schedule.batch_size) == (100, 8)


@pytest.mark.parametrize(
    ("preset", "setting", "cause"),
    [
        ("sentsat", "decoder.gate=sentence", "source=attributes"),
        ("trans-ag", "encoder.kind=linear", "kind=graph"),
        ("cnn-transformer", "decoder.heads=5", "do not divide"),
        ("sentsat-atag", "decoder.gate=token", "no decoder 'sentence-lstm with a token gate'"),
        ("wordsat", "decoder.kind=os:system", "no decoder"),
    ],
)
def test_parts_that_do_not_fit_are_refused_before_any_work(
    preset, setting, cause, snapshot, workspace, tmp_path
):
    with pytest.raises(AtagError, match=cause):
        train(
            snapshot=snapshot,
            out=tmp_path / "run",
            config=configure(preset, None, [setting], "small"),
        )
    assert not workspace.find("features/*")


def test_label_sets_come_from_one_snapshot(snapshot):
    data = Snapshot.load(snapshot)

    def labelled(kind):
        other = relabelled(data, configure(settings=[f"encoder.labels={kind}"]))
        return {str(node): column.tolist() for node, column in other.labels().items()}

    every, zhang, observed = labelled("attributes"), labelled("zhang"), labelled("observations")
    assert labelled("abnormalities") == {name: every[name] for name in data.graph.names}
    assert len(zhang) == 20 and len(observed) == len(data.graph.names) + 14
    assert (
        zhang["effusion"] == every["pleural effusion"] == observed["observation: Pleural Effusion"]
    )
    assert zhang["normal"] == data.studies["normal"].to_list()


def test_edges_can_be_removed_or_drawn_at_random(snapshot, graph):
    data = replace(Snapshot.load(snapshot), graph=graph)
    none, *drawn = (
        relabelled(data, configure(settings=[f"encoder.edges={kind}", f"seed={seed}"])).graph.links
        for kind, seed in (("none", 0), ("random", 0), ("random", 0), ("random", 1))
    )
    assert not none and len(drawn[0]) == len(graph.links)
    assert drawn[0] == drawn[1] and drawn[0].keys() != drawn[2].keys()


def test_a_decoder_of_ones_own_trains_and_loads(three_studies, tmp_path, monkeypatch):
    class Louder(WordLSTM):
        def __init__(self, setup):
            super().__init__(setup)
            self.gain = torch.nn.Parameter(torch.ones(()))

        def read(self, tokens, state):
            return super().read(tokens, state) + self.gain * self.embed(tokens)

    monkeypatch.setitem(blocks.DECODERS, "louder", Louder)
    config = configure("wordsat", None, [*TINY, "decoder.kind=louder", "max_steps=2"], "small")
    run = train(snapshot=three_studies, out=tmp_path / "run", config=config)
    assert Run.load(run).model.writer.decoder.gain != 1
    monkeypatch.undo()
    with pytest.raises(AtagError, match="Install the package"):
        Run.load(run)
