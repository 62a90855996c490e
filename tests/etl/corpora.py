"""Tiny invented corpora in each layout."""

import csv
import io
import tarfile
from xml.sax.saxutils import escape

TEXTS = ["Small left pleural effusion.", "Cardiomegaly. No pneumothorax.", "The lungs are clear."]

# Number, findings, impression, codes, images with their views.
IU = [
    (
        1,
        "Left effusion, < 2 cm.",
        "Effusion.",
        ["Pleural Effusion/left", "Cardiomegaly/ mild "],
        {"1_IM-0001-3001": "Lateral", "1_IM-0001-4001": "Frontal"},
    ),
    (2, "", "Normal chest.", ["normal"], {"2_IM-0652-1001": "Frontal"}),
    (3, "Nodule.", "", ["No Indexing"], {}),
    (4, "", "", ["No Indexing"], {}),
    (5, "", "XXXX.", ["Cardiomegaly"], {}),
]


def write_csv(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([header.split(","), *rows])
    return path


def write_file(path, content=None):
    """By default its content is unlike any other file's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(str(path) if content is None else content)
    return path


def write_tgz(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return path


def hospital_rows(numbers):
    """Two studies to a patient."""
    return [(f"{n:04d}", f"P{n // 2:04d}", TEXTS[n % 3]) for n in numbers]


def write_hospital(path, numbers, extra=()):
    return write_csv(path, "id,patient,text", [*hospital_rows(numbers), *extra])


def open_i_image(name):
    return f"CXR1_{name}" if name.startswith("1_") else f"CXR{name}"


def open_i_reports():
    return {
        f"ecgen-radiology/{number}.xml": f"""<?xml version="1.0" encoding="utf-8"?>
        <eCitation><uId id="CXR{number}"/>
        <AbstractText Label="INDICATION">Pneumonia?</AbstractText>
        <AbstractText Label="FINDINGS">{escape(findings)}</AbstractText>
        <AbstractText Label="IMPRESSION">{impression}</AbstractText>
        <MeSH>{"".join(f"<major>{code}</major>" for code in codes)}<automatic>x</automatic></MeSH>
        {"".join(f'<parentImage id="{open_i_image(name)}"/>' for name in images)}
        </eCitation>"""
        for number, findings, impression, codes, images in IU
    }


def write_open_i(folder):
    """The two archives, as Open-i serves them."""
    write_tgz(folder / "NLMCXR_reports.tgz", open_i_reports())
    images = {f"./{open_i_image(name)}.png": name for study in IU for name in study[4]}
    write_tgz(folder / "NLMCXR_png.tgz", images)
    return folder


def write_kaggle(folder):
    rows = [(n, ";".join(codes), findings, impression) for n, findings, impression, codes, _ in IU]
    write_csv(folder / "indiana_reports.csv", "uid,MeSH,findings,impression", rows)
    views = [(study[0], f"{name}.dcm.png", view) for study in IU for name, view in study[4].items()]
    write_csv(folder / "indiana_projections.csv", "uid,filename,projection", views)
    for _, name, _ in views:
        write_file(folder / "images" / "images_normalized" / name)
    return folder
