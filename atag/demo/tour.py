"""`atag demo`: draw, build, train, generate and score."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from atag.console import logger
from atag.demo.datasets import write_dataset
from atag.etl.build import build
from atag.evaluation import evaluate
from atag.io.atomic import refuse_existing
from atag.io.tables import read_rows
from atag.model.config import BackboneConfig, Config, DecoderConfig, EncoderConfig, Schedule
from atag.model.generate import ReportWriter
from atag.training import train
from atag.workspace import Workspace

SYNTHETIC = "This data is SYNTHETIC: drawn shapes and templated reports, from no patient."
STUDIES = 500
CONFIG = Config(
    backbone=BackboneConfig(name="filters", image_size=128),
    encoder=EncoderConfig(width=48, abnormality_share=0.5),
    decoder=DecoderConfig(width=64, dropout=0.0),
    encoder_schedule=Schedule(epochs=15, batch_size=16, learning_rate=3e-3, patience=15),
    decoder_schedule=Schedule(epochs=30, batch_size=16, learning_rate=3e-3, patience=30),
)
NEXT_STEPS = """\
The demo's scores say nothing about real radiographs. For those:

    atag-kg build --dataset iu --radlex official    # offers to download both
    atag train --graph iu --out run
    atag generate run frontal.jpg lateral.jpg
    atag evaluate run"""


def tour(folder: Path | None = None) -> Path:
    """Run the demo in `folder`, by default a new one here, and return the run folder."""
    folder = folder or _unused_folder()
    refuse_existing(folder)
    workspace = Workspace(folder / "workspace")
    logger.info(SYNTHETIC)
    with _away_from_servers():
        logger.info("\n1. Drawing two datasets and building their graphs")
        for seed, name in enumerate(("synthetic-a", "synthetic-b")):
            table = write_dataset(folder / name, STUDIES, seed, with_scoliosis=seed == 1)
            logger.info(str(build(name, table, workspace=workspace)))
        logger.info("\n2. Training on the graph that they share")
        run = train("shared", out=folder / "run", config=CONFIG, workspace=workspace)

    logger.info("\n3. Writing reports for new studies")
    writer = ReportWriter(run)
    table = write_dataset(folder / "unseen", studies=4, seed=2)
    for study in read_rows(table, ("id", "findings", "impression", "frontal", "lateral")):
        images = [table.parent / study[view] for view in ("frontal", "lateral") if study[view]]
        draft = writer.write(*images)
        print(f"{images[0]}\n  Truth:      {study['findings']} {study['impression']}")
        print(f"  Findings:   {draft.findings_text}\n  Impression: {draft.impression_text}")

    logger.info("\n4. Scoring the test split")
    print(evaluate(run, workspace=workspace).render())
    print(f"\n{SYNTHETIC} To see its graph:\n")
    print(f"    ATAG_HOME={shlex.quote(str(workspace.home))} atag-kg stats\n\n{NEXT_STEPS}")
    return run


def _unused_folder() -> Path:
    numbered = (Path("atag-demo", str(number)) for number in count(1))
    return next(folder for folder in numbered if not folder.exists())


@contextmanager
def _away_from_servers() -> Iterator[None]:
    """Synthetic studies must not reach the databases that the user's shell points at."""
    hidden = {name: os.environ.pop(name, None) for name in ("NEO4J_URI", "ATAG_CATALOGUE_URL")}
    try:
        yield
    finally:
        os.environ.update({name: value for name, value in hidden.items() if value is not None})
