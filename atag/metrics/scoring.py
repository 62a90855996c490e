"""Which systems, controls and measures go on a scorecard, for reports and runs in memory."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from atag.errors import AtagError, redact_id
from atag.metrics.clinical.labeler import Reports
from atag.metrics.controls import shuffled
from atag.metrics.measure import Measure
from atag.metrics.outputs import Classification, RunOutputs
from atag.metrics.pairs import Pairs, match_ids, written
from atag.metrics.references import Corpus, ReferenceSet
from atag.metrics.scorecard import Scorecard
from atag.metrics.settings import Settings
from atag.metrics.stages import classifier_measures, stage_measures

MODEL = "model"
_KINDS = ("abnormalities", "attributes")


def score(
    pairs: Pairs, settings: Settings | None = None, corpus: Corpus | None = None
) -> Scorecard:
    """Score one model beside its controls. A run brings its own `corpus`."""
    settings, outputs = settings or Settings(), pairs.outputs
    references = ReferenceSet(pairs.ids, pairs.references, settings, corpus or _corpus_of(pairs))
    systems = {MODEL: pairs.generated}
    if outputs and not outputs.writes:
        if settings.controls:
            systems["shuffled"] = pairs.generated
        extra = _classifiers(outputs, systems)
        return references.scorecard(systems, texts=False, extra=extra, origin=outputs.settings)

    if settings.controls:
        systems |= references.constants()
    if outputs is None:
        if settings.controls and len(pairs.ids) > 1:
            systems["shuffled"] = shuffled(pairs.generated, settings.seed)
        return references.scorecard(systems)

    studies = written(outputs)
    if settings.controls:
        for name in ("nearest", "shuffled"):
            systems[name] = Reports.of(getattr(outputs, name)).take(np.flatnonzero(studies))
    extra = stage_measures(outputs, studies, systems, settings.uncertain)
    for name, measures in _classifiers(outputs, systems).items():
        extra[name] += measures
    return references.scorecard(systems, extra=extra, origin=outputs.settings)


def compare(
    systems: Mapping[str, Pairs], settings: Settings | None = None, corpus: Corpus | None = None
) -> Scorecard:
    """Test each later system against the first. They need the same ids and references."""
    if len(systems) < 2:
        raise AtagError("Comparing needs two or more different runs or prediction files.")
    (baseline, first), *_ = systems.items()
    reports = {}
    for name, pairs in systems.items():
        aligned = pairs.take(match_ids(first.ids, pairs.ids, baseline, name))
        for study, ours, theirs in zip(
            first.ids, first.references.texts, aligned.references.texts, strict=True
        ):
            if ours != theirs:
                raise AtagError(
                    f"{baseline} and {name} have different references, first for id "
                    f"{redact_id(study)!r}. Give prediction files the same ones with --references."
                )
        reports[name] = aligned.generated
    runs = {name: pairs.outputs for name, pairs in systems.items() if pairs.outputs}
    origin = {
        f"{number}.{key}": value
        for number, pairs in enumerate(systems.values(), 1)
        for key, value in (pairs.outputs.settings if pairs.outputs else {}).items()
    }
    references = ReferenceSet(
        first.ids, first.references, settings or Settings(), corpus or _corpus_of(first)
    )
    extra = _shared_classifiers(runs) if len(runs) == len(systems) else None
    texts = all(run.writes for run in runs.values())
    if not texts and not any((extra or {}).values()):
        raise AtagError(
            "A run that writes no reports can be compared only with other runs, on labels that "
            "they share. Score it alone with `atag evaluate`."
        )
    return references.scorecard(reports, compared=True, texts=texts, extra=extra, origin=origin)


def _corpus_of(pairs: Pairs) -> Corpus:
    run = pairs.outputs
    return Corpus(run.training_references, run.validation_references) if run else Corpus()


def _classifiers(run: RunOutputs, systems: Collection[str]) -> dict[str, list[Measure]]:
    """The model's classifier, and the same with other studies' images if that is a system."""
    measures: dict[str, list[Measure]] = {name: [] for name in systems}
    for kind in _KINDS:
        seeing: Classification = getattr(run, kind)
        swapped = replace(seeing, probabilities=seeing.shuffled)
        for name, classifier in {MODEL: seeing, "shuffled": swapped}.items():
            if name in systems:
                measures[name] += classifier_measures(kind, classifier, run.labelled)
    return measures


def _shared_classifiers(runs: Mapping[str, RunOutputs]) -> dict[str, list[Measure]]:
    """The classifiers, on the labelled studies and the labels that all runs have and agree on."""
    measures: dict[str, list[Measure]] = {name: [] for name in runs}
    labelled = [
        {study: row for row, study in enumerate(run.ids) if run.labelled[row]}
        for run in runs.values()
    ]
    studies = [study for study in labelled[0] if all(study in rows for rows in labelled)]
    for kind in _KINDS:
        whole: list[Classification] = [getattr(run, kind) for run in runs.values()]
        names = [name for name in whole[0].names if all(name in each.names for each in whole)]
        parts = [
            _part(each, [rows[study] for study in studies], names)
            for each, rows in zip(whole, labelled, strict=True)
        ]
        if all(np.array_equal(part.truth, parts[0].truth) for part in parts):
            for name, part in zip(runs, parts, strict=True):
                measures[name] += classifier_measures(kind, part, np.ones(len(studies), bool))
    return measures


def _part(whole: Classification, rows: list[int], names: list[str]) -> Classification:
    columns = [whole.names.index(name) for name in names]
    cells = np.ix_(np.array(rows, np.intp), np.array(columns, np.intp))
    guesses = whole.probabilities[cells], whole.shuffled[cells]
    return Classification(names, whole.truth[cells], *guesses, whole.thresholds[columns])
