"""Invented reports in which every count is known."""

import csv

from atag.etl.build import build

TRAINING = {
    "Small left pleural effusion. Basilar atelectasis. No pneumothorax.": 6,
    "Large right pleural effusion. Right pleural effusion is again seen. Cardiomegaly.": 4,
    "Cardiomegaly. Possible pleural effusion.": 3,
    "Pulmonary nodule.": 3,
    "There is a lung mass.": 2,
    "Left pneumothorax.": 1,
    "No pleural effusion. Clear lungs.": 20,
}
TESTING = {"Rib fracture. Moderate left pleural effusion.": 5, "Left hydropneumothorax.": 1}
OTHER = {
    "Left pleural effusion.": 4,
    "Cardiomegaly. Emphysema.": 3,
    "Pulmonary nodule.": 3,
    "No pneumothorax.": 8,
}


def build_corpus(folder, name, training, testing=None, *, pixels=None, **options):
    """Build a dataset from {text: copies}. `pixels` gives each study an image file of its own."""
    rows = [
        {"text": text, "split": split}
        for split, texts in (("train", training), ("test", testing or {}))
        for text, copies in texts.items()
        for _ in range(copies)
    ]
    folder = folder / name
    folder.mkdir(exist_ok=True)
    for number, row in enumerate(rows):
        row |= {"id": f"{name}-study{number:02}", "patient": f"{name}-patient{number:02}"}
        if pixels:
            row["frontal"] = f"{number}.png"
            (folder / row["frontal"]).write_bytes(pixels + bytes([number]))
    with (folder / "reports.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return build(name, folder / "reports.csv", **{"min_count": 3} | options)


def counts(graph):
    return {str(node): record.count for node, record in graph.nodes.items()}


def edges(graph):
    return {str(link): (edge.reasons, edge.count) for link, edge in graph.links.items()}
