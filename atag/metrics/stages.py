"""Whether the classifier or the decoder erred: the three stages of section 3.5 of Singh's paper.

The first stage sets the classifier against the truth. The second is the text against its reference,
as for any reports. The third sets the text's findings against the truth and against the classifier.
"""

from dataclasses import replace

import numpy as np

from atag.kg.graph import Graph
from atag.kg.membership import nearest_nodes
from atag.metrics.classification import calibration, ranking
from atag.metrics.clinical.iu_groups import (
    GROUPS,
    group_measures,
    groups_asserted,
    groups_present,
    is_iu,
)
from atag.metrics.clinical.labeler import Labeler, Reports, presence
from atag.metrics.confusion import Confusion
from atag.metrics.measure import Flags, Indices, Measure, pooled, ratio
from atag.metrics.outputs import Classification, RunOutputs


def classifier_measures(kind: str, classifier: Classification) -> list[Measure]:
    """Over the labels that are known in some study."""
    if not (names := [classifier.names[c] for c in np.unique(classifier.mask.nonzero()[1])]):
        return []
    key, part = f"classification.{kind}", classifier.take(np.arange(len(classifier.truth)), names)
    truth, probabilities, known = part.truth, part.probabilities, part.mask
    confusion = Confusion(names, truth & known, (probabilities >= part.thresholds) & known)
    details = {f"{key}.studies": len(truth), f"{key}.labels": confusion.table()}
    return [
        ranking(key, names, truth, probabilities, known),
        calibration(key, truth, probabilities, known),
        replace(confusion.measure(key), details=details),
    ]


def stage_measures(
    outputs: RunOutputs, written: Flags, systems: dict[str, Reports], labeler: Labeler
) -> dict[str, list[Measure]]:
    """The third stage for each system, the first of which is the model.

    Systems have a report for each study of `written`. Those that are also labelled are scored.
    """
    measures: dict[str, list[Measure]] = {name: [] for name in systems}
    labelled = written & outputs.labelled
    from_iu = np.array(list(map(is_iu, outputs.ids)))
    for level, studies in ((_by_node, labelled), (_by_group, labelled & from_iu)):
        if studies.any():
            texts = [each.take(np.flatnonzero(studies[written])) for each in systems.values()]
            found = level(outputs, np.flatnonzero(studies), texts, labeler)
            for system, more in zip(measures.values(), found, strict=True):
                system += more
    if outputs.planned is not None:
        generated = Reports.of(outputs.generated)
        said = _nodes_asserted(labeler.counting("positive"), generated, outputs.graph)
        measures[next(iter(systems))].append(_agreement(outputs.planned, said))
    return measures


def _by_node(
    outputs: RunOutputs, studies: Indices, texts: list[Reports], labeler: Labeler
) -> list[list[Measure]]:
    classifier = outputs.abnormalities
    names, known = classifier.names, classifier.mask[studies]
    truth = classifier.truth[studies] & known
    if not names:
        return [[] for _ in texts]
    seen = (classifier.probabilities[studies] >= classifier.thresholds) & known
    said = [_nodes_asserted(labeler, reports, outputs.graph) & known for reports in texts]
    measures = [[Confusion(names, truth, each).measure("stages.text_vs_truth")] for each in said]

    text = said[0]
    ceiling = _nodes_asserted(labeler, Reports.of(outputs.references).take(studies), outputs.graph)
    errors = {
        "missed_unseen": truth & ~text & ~seen,
        "missed_seen": truth & ~text & seen,
        "false_seen": ~truth & text & seen,
        "false_unseen": ~truth & text & ~seen,
    }
    details = {f"stages.errors.{name}": int(cells.sum()) for name, cells in errors.items()}
    measures[0] += [
        replace(
            Confusion(names, truth, seen).measure("stages.classifier_vs_truth"), details=details
        ),
        Confusion(names, seen, text).measure("stages.text_vs_classifier"),
        Confusion(names, truth, ceiling & known).measure("stages.reference_vs_truth"),
    ]
    return measures


def _by_group(
    outputs: RunOutputs, studies: Indices, texts: list[Reports], labeler: Labeler
) -> list[list[Measure]]:
    truth = groups_present(labeler, outputs.found)[studies]
    said = [groups_asserted(labeler, reports) for reports in texts]
    measures = [[Confusion(GROUPS, truth, each).measure("groups")] for each in said]
    references = groups_asserted(labeler, Reports.of(outputs.references).take(studies))
    measures[0] += group_measures(truth, said[0], references)
    return measures


def _agreement(planned: Flags, said: Flags) -> Measure:
    """Of the findings that are planned or asserted, the share that are both."""
    counts = np.column_stack([(planned & said).sum(axis=1), (planned | said).sum(axis=1)])
    details = {
        "plan.findings": int(planned.sum()),
        "plan.omitted": int((planned & ~said).sum()),
        "plan.unplanned": int((said & ~planned).sum()),
    }
    return pooled(
        counts.astype(np.float64),
        lambda totals: {"plan.agreement": ratio(totals[:, 0], totals[:, 1], 1)},
        details=details,
    )


def _nodes_asserted(labeler: Labeler, reports: Reports, graph: Graph) -> Flags:
    node_of = nearest_nodes(graph, labeler.lexicon())
    nodes = [[node_of[c] for c in found if c in node_of] for found in labeler.asserted(reports)]
    return presence(nodes, graph.names)
