import csv

import pytest

from atag.extract.chexpert import LABELS


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("Lungs are clear.", {"No Finding": 1}),
        ("Right PICC. No edema.", {"No Finding": 1, "Support Devices": 1, "Edema": 0}),
        ("Emphysema.", {}),
        ("Low lung volumes. Tortuous aorta.", {"No Finding": 1}),
        ("Congestive heart failure.", {"Edema": 1, "Cardiomegaly": -1}),
        ("Peribronchial thickening. Coils.", {"Lung Opacity": 1, "Support Devices": 1}),
        ("Pleural plaques. Metastases. Osteochondroma.", {}),
        ("The NG tube is in the left main bronchus.", {"Support Devices": 1}),
        ("No left effusion. Possible right effusion.", {"Pleural Effusion": -1}),
        ("Possible atelectasis. Left basal atelectasis.", {"Atelectasis": 1}),
        ("Hydropneumothorax and airspace disease.", {"Pneumothorax": 1, "Lung Opacity": 1}),
        ("Calcified nodule. Pericardial effusion.", {}),
        ("The mediastinum is widened.", {"Enlarged Cardiomediastinum": 1}),
    ],
)
def test_labels(report, expected, extractor):
    assert extractor.labels(report) == dict.fromkeys(LABELS) | expected


def test_the_labelers_own_sample(real_data, extractor):
    with (real_data / "keys/chexpert_labeler_sample.csv").open(newline="") as stream:
        header, *rows = csv.reader(stream)
    assert tuple(header[1:]) == LABELS
    for report, *cells in rows:
        assert list(extractor.labels(report).values()) == [float(c) if c else None for c in cells]


@pytest.mark.parametrize(
    "report",
    [
        "Report to follow.",
        "右侧气胸",
        "Großer Pleuraerguss links.",
        "Kein Pneumothorax.",
        "Herz normal groß. Stauung und Erguss beidseits.",
        "Cardiomegalia. Resto normal.",
        "FINDINGS: No se observa neumotórax. Derrame pleural derecho.",
        "TORAX: SILUETA CARDIACA NORMAL. NO HAY CAMBIOS EN LA MASA.",
        "Pas de pneumothorax.",
        "Index cardiothoracique normal. Aspect stable du foyer de la base droite.",
        "Non versamento pleurico. Addensamento basale destro.",
        "Opacidade no lobo inferior direito.",
    ],
)
def test_text_that_is_not_understood_has_no_labels(report, extractor):
    assert extractor.labels(report) == dict.fromkeys(LABELS)


@pytest.mark.parametrize(
    "report", ["ET tube OK. LA normal. Dr. de la Cruz told.", "Lungs are clear. Read by Dr. Herz."]
)
def test_a_foreign_word_leaves_a_report_english(report, extractor):
    assert extractor.labels(report)["No Finding"] == 1
