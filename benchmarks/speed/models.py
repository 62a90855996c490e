"""The model's commands, on the demo's synthetic studies, with a backbone that costs nothing.

They show what ATAG adds to torch's start-up. benchmarks/model_cost.py times real images.
"""

from atag.demo.datasets import write_dataset
from benchmarks.speed.bench import Bench, program
from benchmarks.speed.cost import measure, python

_SETTINGS = """
backbone = { name = "filters", image_size = 128 }
encoder_schedule.epochs = 3
decoder_schedule.epochs = 3
decoder.max_tokens = 40
"""
_GRID = """
dataset = "demo"
[[row]]
[row.set]
"""
_WRITER = "atag.model.generate: writer = ReportWriter('run', force=True); "
_READ = "from atag.model.study_files import read_studies; "
_SERVE = "atag.viewer.server: with serving(ReportWriter('run')): pass"


def models(bench: Bench) -> None:
    for size in bench.sizes:
        count = {"small": 50, "large": 500}[size]
        table = write_dataset(bench.scratch / f"demo-{count}", count, seed=count)
        desk = bench.desk(f"{count} synthetic studies", data=table.parent)
        for side in (desk.commands, desk.calls):
            (side / "settings.toml").write_text(_SETTINGS)
            (side / "grid.toml").write_text(_GRID + _SETTINGS)
            build = "atag-kg build --dataset demo --source data/reports.csv --min-count 3"
            measure(program(build), side)
        floor = {"importing torch": desk.cost(python("import torch")).cpu}
        desk.time(
            "`train`",
            "atag train --graph demo --config settings.toml",
            "atag.model.presets: from atag.training import train; "
            "train('demo', config=configure(file='settings.toml'))",
            beside=floor,
        )
        call = "atag.evaluation: evaluate('run')"
        desk.time("`evaluate`", "atag evaluate run", call, beside=floor)
        desk.time(
            "`experiment`, the same model on cached features",
            "atag experiment grid.toml",
            "atag.experiment.running: run_experiment('grid.toml')",
            beside={"`train` and `evaluate`": desk.spent["`train`"] + desk.spent["`evaluate`"]},
        )
        if size == "large":
            command = "atag generate run --force --studies data/reports.csv"
            call = (
                _WRITER + _READ + "list(writer.write_all(read_studies(Path('data/reports.csv'))))"
            )
            desk.time("`generate`", command, call, beside=floor)
            desk.label = "Its own"
            desk.time("`demo`", "atag demo", beside=floor)
        else:
            desk.label, image = "1 synthetic study", f"data/images/demo-{count}-0000-frontal.png"
            call = f"{_WRITER}writer.write('{image}')"
            desk.time("`generate`", f"atag generate run --force {image}", call, beside=floor)
            desk.label, work = "", "`atag serve`, from start to stop"
            desk.time(work, "atag serve run --port 0", _SERVE, beside=floor, server=True)
