"""`--table-only` on a folder as version 0.1.0 wrote it."""

import json

import numpy as np
from safetensors.numpy import save_file

from atag.experiment.results import rewrite_tables

DESIGN = 'dataset = "iu"\nseeds = [0, 1]\ncolumns = ["groups.micro.f1"]\npreset = "wordsat"\n'
ROW_KEY = "3868563b7e06"  # what that version computes for the design's one row
FACTS = {"seconds": 6.0, "abnormalities": 4, "attributes": 0, "studies": 16, "labels": {}}


def test_its_rows_are_found_and_a_clipped_interval_keeps_its_decimals(tmp_path):
    (file := tmp_path / "old.toml").write_text(DESIGN)
    facts = json.dumps(FACTS | {"test_set": "t", "signature": "atag:0.1.0"})
    cells = [{"fold": None, "seed": n, "folder": f"cells/{n}", "scoring": "s"} for n in (0, 1)]
    for cell, score in zip(cells, (0.2, 0.6), strict=True):
        (folder := tmp_path / cell["folder"]).mkdir(parents=True)
        draws = {"model/groups.micro.f1": np.full(101, score)}
        save_file(draws, folder / "draws-s.safetensors", {"facts": facts})
        (folder / "scores-s.json").write_text("{}")
    index = {"format": 1, "remarks": [], "rows": {ROW_KEY: cells}}
    (tmp_path / "old.cells.json").write_text(json.dumps(index))

    assert "0.400 (0.000, 1.000)" in rewrite_tables(file, tmp_path).render()
