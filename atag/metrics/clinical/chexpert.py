"""Clinical efficacy: agreement on the CheXpert labels."""

from dataclasses import replace

from atag.extract.chexpert import LABELS
from atag.metrics.confusion import Confusion
from atag.metrics.measure import Flags, Measure, under

LABEL_SETS = {
    "5": ["Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Pleural Effusion"],
    "13": [label for label in LABELS if label != "No Finding"],
    "14": list(LABELS),
}


def efficacy(references: Flags, generated: Flags) -> list[Measure]:
    """Matrices are reports by `LABELS`."""
    confusion = Confusion(LABELS, references, generated)
    *fewer, every = (confusion.only(names).measure(f"ce.{n}") for n, names in LABEL_SETS.items())
    each = under("ce.14", confusion.by_report())
    return [*fewer, replace(every, details={"ce.labels": confusion.table()}, per_report=each)]
