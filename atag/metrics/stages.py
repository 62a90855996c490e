"""Whether seeing or writing failed: the three stages of section 3.5 of Singh's paper.

The first stage sets the classifier against the truth. The second is the text against its reference,
as for any reports. The third sets the text's findings against the truth and against the classifier.
"""

from dataclasses import replace

import numpy as np

from atag.kg.graph import Graph
from atag.kg.membership import nearest_nodes
from atag.metrics.classification import calibration, ranking
from atag.metrics.confusion import Confusion
from atag.metrics.measure import Flags, Measure
from atag.metrics.outputs import Classification, RunOutputs
from atag.metrics.reading import Reader, Reports, presence


def classifier_measures(kind: str, classifier: Classification, studies: Flags) -> list[Measure]:
    if not studies.any() or not classifier.names:
        return []
    key, names = f"classification.{kind}", classifier.names
    truth, probabilities = classifier.truth[studies], classifier.probabilities[studies]
    confusion = Confusion(names, truth, probabilities >= classifier.thresholds)
    details = {f"{key}.studies": len(truth), f"{key}.labels": confusion.table()}
    return [
        ranking(key, names, truth, probabilities),
        calibration(key, truth, probabilities),
        replace(confusion.measure(key), details=details),
    ]


def stage_measures(
    outputs: RunOutputs, written: Flags, systems: dict[str, Reports], uncertain: str
) -> dict[str, list[Measure]]:
    """The third stage for each system, the first of which is the model.

    Systems have a report for each study of `written`. Those that are also labelled are scored.
    """
    studies = written & outputs.labelled
    if not studies.any():
        return {name: [] for name in systems}
    reader = Reader(lambda: outputs.lexicon, uncertain)
    classifier = outputs.abnormalities
    names, truth = classifier.names, classifier.truth[studies]
    seen = classifier.probabilities[studies] >= classifier.thresholds
    rows = np.flatnonzero(outputs.labelled[written])
    said = {
        name: _nodes_asserted(reader, reports.take(rows), outputs.graph)
        for name, reports in systems.items()
    }
    measures = {
        name: [Confusion(names, truth, findings).measure("stages.text_vs_truth")]
        for name, findings in said.items()
    }

    model, text = next(iter(said.items()))
    references = Reports.of(outputs.references).take(np.flatnonzero(studies))
    ceiling = _nodes_asserted(reader, references, outputs.graph)
    errors = {
        "missed_unseen": truth & ~text & ~seen,
        "missed_seen": truth & ~text & seen,
        "false_seen": ~truth & text & seen,
        "false_unseen": ~truth & text & ~seen,
    }
    details = {f"stages.errors.{name}": int(cells.sum()) for name, cells in errors.items()}
    measures[model] += [
        replace(
            Confusion(names, truth, seen).measure("stages.classifier_vs_truth"), details=details
        ),
        Confusion(names, seen, text).measure("stages.text_vs_classifier"),
        Confusion(names, truth, ceiling).measure("stages.reference_vs_truth"),
    ]
    return measures


def _nodes_asserted(reader: Reader, reports: Reports, graph: Graph) -> Flags:
    node_of = nearest_nodes(graph, reader.lexicon())
    nodes = [[node_of[c] for c in found if c in node_of] for found in reader.asserted(reports)]
    return presence(nodes, graph.names)
