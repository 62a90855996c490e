"""Synthetic datasets, laid out as a hospital's own: a table of reports beside its images."""

from pathlib import Path
from random import Random

import numpy as np

from atag.demo import drawing
from atag.demo.cases import random_case
from atag.demo.wording import report
from atag.io.tables import write_rows

COLUMNS = ("id", "patient", "findings", "impression", "frontal", "lateral")


def write_dataset(folder: Path, studies: int, seed: int, *, with_scoliosis: bool = False) -> Path:
    """Draw and describe `studies` cases, a quarter with no lateral view, and return the table."""
    rng, noise = Random(seed), np.random.default_rng(seed)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(studies):
        case = random_case(rng, with_scoliosis=with_scoliosis)
        study = f"{folder.name}-{number:04}"
        frontal = f"images/{study}-frontal.png"
        lateral = f"images/{study}-lateral.png" if rng.random() < 0.75 else ""
        drawing.frontal(case, noise).save(folder / frontal, compress_level=1)
        if lateral:
            drawing.lateral(case, noise).save(folder / lateral, compress_level=1)
        rows.append((study, f"patient-{number // 2}", *report(case, rng), frontal, lateral))
    table = folder / "reports.csv"
    with table.open("w", newline="", encoding="utf-8") as stream:
        write_rows(stream, COLUMNS, rows)
    return table
