"""Synthetic stand-ins for the files that the manual's examples name."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image

from atag.demo.datasets import write_dataset
from atag.extract.extractor import Extractor
from atag.io.tables import read_rows
from tests.etl.corpora import write_csv
from tests.store.test_radlex import LABELS, RID, owl

_STUDIES = 100
_UNDRAWN = (  # what the examples curate and search for, beyond the demo's findings
    "Thoracic spondylosis. Round opacity.",
    "Degenerative changes of the spine. Left basilar atelectasis.",
    "Round opacity. Left basilar atelectasis. Degenerative changes. Spondylosis.",
    "",
)


def write_inputs(folder: Path):
    table = write_dataset(folder / "drawn", _STUDIES, seed=0)
    studies = list(read_rows(table, ("findings", "impression", "frontal", "lateral")))
    for number, study in enumerate(studies, start=1):
        study["number"] = number
        study["findings"] += f" {_UNDRAWN[number % len(_UNDRAWN)]}"
        study["text"] = f"FINDINGS: {study['findings']}\n\nIMPRESSION: {study['impression']}"
        study["split"] = {0: "val", 1: "test", 2: "test"}.get(number % 10, "train")
        study["images"] = {v: table.parent / study[v] for v in ("frontal", "lateral") if study[v]}
    _write_iu(folder, studies)
    _write_mimic(folder, studies)
    _write_tables(folder, studies)
    _write_images(folder, next(s["images"] for s in studies if len(s["images"]) == 2))
    classes = f'<owl:Class rdf:about="{RID}RID34785">{LABELS}</owl:Class>'
    effusion = f"""<owl:Class rdf:about="{RID}RID34539"><rdfs:label>pleural effusion</rdfs:label>
        <rdfs:subClassOf rdf:resource="{RID}RID34785"/></owl:Class>"""
    (folder / "RadLex.owl").write_bytes(owl(classes + effusion))


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def _write_iu(folder, studies):
    extractor, reports, views = Extractor(), [], []
    splits = {"train": [], "val": [], "test": []}
    for study in studies:
        number, found = study["number"], extractor.findings(study["findings"])
        codes = ";".join(
            "/".join([f.abnormality, *(attribute.name for attribute in f.attributes)])
            for f in found
            if f.status == "present"
        )
        reports.append((number, codes or "normal", study["findings"], study["impression"]))
        splits[study["split"]].append({"id": f"CXR{number}_IM-0001", "report": study["findings"]})
        for order, (view, path) in enumerate(study["images"].items(), start=1):
            views.append((number, name := f"{number}_IM-0001-{order}001.dcm.png", view))
            _copy(path, folder / "iu" / "images" / name)
    write_csv(folder / "iu" / "indiana_reports.csv", "uid,MeSH,findings,impression", reports)
    write_csv(folder / "iu" / "indiana_projections.csv", "uid,filename,projection", views)
    (folder / "annotation.json").write_text(json.dumps(splits))


def _write_mimic(folder, studies):
    root, rows = folder / "mimic-cxr-jpg", []
    with zipfile.ZipFile(folder / "mimic-cxr-reports.zip", "w") as archive:
        for study in studies:
            patient, number = 10_000_000 + study["number"], 50_000_000 + study["number"]
            archive.writestr(f"files/p10/p{patient}/s{number}.txt", study["text"])
            rows.append((f"image{number}", number, study["split"], "PA"))
            (place := root / f"files/p10/p{patient}/s{number}").mkdir(parents=True)
            Image.open(study["images"]["frontal"]).save(place / f"image{number}.jpg")
    for name in ("split", "metadata"):
        write_csv(
            root / f"mimic-cxr-2.0.0-{name}.csv", "dicom_id,study_id,split,ViewPosition", rows
        )


def _write_tables(folder, studies):
    rows = [(f"A{s['number']}", f"{s['number'] // 2:04}", s["text"]) for s in studies]
    write_csv(folder / "reports.csv", "id,patient,text", rows[:-10])
    write_csv(folder / "june.csv", "id,patient,text", rows[-10:])
    texts = [study["findings"] for study in studies]
    pairs = zip(range(30), texts, texts[1:], strict=False)
    write_csv(folder / "pairs.csv", "id,reference,generated", pairs)
    write_csv(folder / "studies.csv", "id,frontal,lateral", [("a", "frontal.jpg", "lateral.jpg")])


def _write_images(folder, images):
    for view, path in images.items():
        Image.open(path).save(folder / f"{view}.jpg")
    dicom = pydicom.Dataset()
    dicom.SOPClassUID = pydicom.uid.DigitalXRayImageStorageForPresentation
    dicom.set_pixel_data(np.asarray(Image.open(images["frontal"])), "MONOCHROME2", 8)
    dicom.save_as(folder / "chest.dcm", enforce_file_format=True)
