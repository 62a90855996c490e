"""Write a tiny synthetic workspace and run in today's formats, with what they must give.

    python -m tests.formats.make_fixtures tests/formats/format-3.tar.xz

Add an archive when a format changes. Every later version must open the earlier ones, so those stay.
"""

import json
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from atag.demo.datasets import write_dataset
from atag.etl.build import build
from atag.etl.curation import decide
from atag.etl.graphs import refresh_graphs
from atag.etl.removal import remove_patient
from atag.etl.snapshots import export_snapshot
from atag.model.presets import configure
from atag.review.studies import review_study
from atag.training import train
from atag.workspace import Workspace
from tests.formats.contents import (
    catalogue_contents,
    findings_contents,
    run_contents,
    snapshot_contents,
)

NOWHERE = "/atag-fixture"
SETTINGS = [
    "backbone.name=filters",
    "backbone.image_size=32",
    "backbone.grid=2",
    "encoder.width=8",
    "decoder.width=8",
    "decoder.layers=1",
    "encoder_schedule.epochs=20",
    "decoder_schedule.epochs=40",
    "decoder_schedule.learning_rate=0.03",
]


WARD = """id,patient,split,date,text
w1,p1,train,2024-01-05,8 mm right upper lobe nodule. Recommend CT in 6 months.
w2,p1,train,2024-06-20,Endotracheal tube in the right main bronchus. The zorp is plonked.
"""
LABELS = "image,split,Pleural Effusion,Cardiomegaly\nfrontal.png,train,1,-1\n"
BOXES = "image,label,x,y,width,height\nfrontal.png,Pleural Effusion,0.6,0.65,0.3,0.2\n"


def add_other_datasets(scratch, workspace):
    """Dates, sizes, devices, advice, unread text, a review, labels and a box."""
    (folder := scratch / "other").mkdir()
    shutil.copy(max(scratch.glob("toy/images/*-frontal.png")), folder / "frontal.png")
    for name, table in {"ward": WARD, "labels": LABELS, "boxes": BOXES}.items():
        (folder / f"{name}.csv").write_text(table)
    options = {"min_count": 1, "workspace": workspace}
    build("ward", folder / "ward.csv", **options)
    build("boxed", folder / "labels.csv", boxes=folder / "boxes.csv", **options)
    review_study(
        "w1", "ward", add="left effusion", why="Missed", who="curator", workspace=workspace
    )


def make(scratch, folder):
    workspace = Workspace(folder / "workspace")
    build("toy", write_dataset(scratch / "toy", 30, seed=0), min_count=3, workspace=workspace)
    remove_patient("toy", "patient-0", workspace)
    curator = {"why": "Synthetic", "who": "curator", "workspace": workspace}
    decide("pin", "toy", "fracture", **curator)
    decide("link", "toy", "fracture", other="pleural effusion", **curator)
    mistake = decide("reject", "toy", "pleural effusion", **curator)
    decide("undo", other=mistake.id, **curator)
    add_other_datasets(scratch, workspace)
    refresh_graphs(workspace)

    snapshot = export_snapshot("toy", workspace=workspace)
    config = configure("planned", None, SETTINGS)
    run = train(snapshot=snapshot, out=folder / "run", config=config, workspace=workspace)
    shutil.copy(min(scratch.glob("toy/images/*-frontal.png")), folder / "frontal.png")
    expected = {
        "catalogue": catalogue_contents(workspace),
        "findings": findings_contents(workspace),
        "snapshot": snapshot_contents(snapshot),
        "run": run_contents(run, folder / "frontal.png"),
    }
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))
    for spare in (workspace.home / "features", run / "tensorboard"):
        shutil.rmtree(spare, ignore_errors=True)


def hide_paths(scratch, folder):
    with closing(sqlite3.connect(folder / "workspace/catalogue.sqlite")) as catalogue:
        hide = "UPDATE datasets SET record = replace(record, ?, ?)"
        catalogue.execute(hide, (str(scratch), NOWHERE))
        catalogue.commit()
        catalogue.execute("VACUUM")
    for file in (*folder.rglob("*.json"), *folder.glob("workspace/runs/*")):
        file.write_bytes(file.read_bytes().replace(bytes(scratch), NOWHERE.encode()))
    for file in filter(Path.is_file, folder.rglob("*")):
        for path in (scratch, Path(sys.prefix), Path(__file__).parents[2]):
            assert bytes(path) not in file.read_bytes(), file


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        make(scratch, folder := scratch / "stored")
        hide_paths(scratch, folder)
        with tarfile.open(sys.argv[1], "x:xz") as archive:
            archive.add(folder, ".", filter=anonymous)
