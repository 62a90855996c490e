"""Which systems, controls and measures go on a scorecard, for reports and runs in memory."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from atag.errors import AtagError, redact_id
from atag.metrics.clinical.labeler import Labeler, Reports
from atag.metrics.controls import shuffled
from atag.metrics.measure import Measure
from atag.metrics.outputs import Classification, RunOutputs
from atag.metrics.pairs import Pairs, match_ids, written
from atag.metrics.plugins import column_measures, load_plugins
from atag.metrics.pointing import pointing_measures
from atag.metrics.references import Corpus, ReferenceSet, Tools
from atag.metrics.scorecard import Scorecard
from atag.metrics.settings import Settings
from atag.metrics.stages import classifier_measures, stage_measures
from atag.metrics.wording import wording_measures

MODEL = "model"
_KINDS = ("abnormalities", "attributes")


def score(
    pairs: Pairs, settings: Settings | None = None, corpus: Corpus | None = None
) -> Scorecard:
    """Score one model beside its controls. A run brings its own `corpus`.

    >>> score(Pairs.of(["Small effusion."], ["Small effusion."]))["rouge_l"]
    1.0
    """
    settings = settings or Settings()
    pairs = pairs.in_section(settings.section)
    columns = column_measures(pairs, settings)
    tools = Tools(settings, load_plugins(settings))
    if pairs.outputs:
        return _score_datasets(pairs, pairs.outputs, tools, corpus)

    references = ReferenceSet(pairs, tools, corpus or Corpus())
    systems = {MODEL: pairs.generated}
    if settings.controls:
        systems |= references.constants()
        if len(pairs.ids) > 1:
            systems["shuffled"] = shuffled(pairs.generated, settings.seed)
    return references.scorecard(systems, extra={MODEL: columns})


def compare(
    systems: Mapping[str, Pairs], settings: Settings | None = None, corpus: Corpus | None = None
) -> Scorecard:
    """Test each later system against the first. They need the same ids and references."""
    if len(systems) < 2:
        raise AtagError("Comparing needs two or more different runs or prediction files.")
    settings = settings or Settings()
    systems = {name: pairs.in_section(settings.section) for name, pairs in systems.items()}
    (baseline, first), *_ = systems.items()
    systems = {name: _aligned(first, pairs, baseline, name) for name, pairs in systems.items()}
    runs = {name: pairs.outputs for name, pairs in systems.items() if pairs.outputs}
    origin = {
        f"{number}.{key}": value
        for number, pairs in enumerate(systems.values(), 1)
        for key, value in (pairs.outputs.settings if pairs.outputs else {}).items()
    }
    shared = _shared_classifiers(runs, settings) if len(runs) == len(systems) else {}
    texts = all(run.writes and any(run.references) for run in runs.values())
    if not texts and not any(shared.values()):
        raise AtagError(
            "A run that writes no reports can be compared only with other runs, on labels that "
            "they share. Score it alone with `atag evaluate`."
        )
    extra = {
        name: [*shared.get(name, ()), *column_measures(pairs, settings)]
        for name, pairs in systems.items()
    }
    tools = Tools(settings, load_plugins(settings))
    notes = [f"{name}: {note}" for name, pairs in systems.items() for note in pairs.notes]
    references = ReferenceSet(
        replace(first, notes=notes, name=""), tools, corpus or _corpus_of(first.outputs)
    )
    reports = {name: pairs.generated for name, pairs in systems.items()}
    return references.scorecard(reports, compared=True, texts=texts, extra=extra, origin=origin)


def _aligned(first: Pairs, other: Pairs, baseline: str, name: str) -> Pairs:
    other = other.take(match_ids(first.ids, other.ids, baseline, name))
    for study, ours, theirs in zip(
        first.ids, first.references.bodies, other.references.bodies, strict=True
    ):
        if ours != theirs and ours.split() != theirs.split():
            raise AtagError(
                f"{baseline} and {name} have different references, first for id "
                f"{redact_id(study)!r}. Give prediction files the same ones with --references."
            )
    return other


def _score_datasets(
    pairs: Pairs, run: RunOutputs, tools: Tools, corpus: Corpus | None
) -> Scorecard:
    """All of a run's studies together and, if they come from several datasets, each by itself."""
    labeler = Labeler(lambda: run.lexicon, tools.settings.uncertain)
    card = _score_run(pairs, run, tools, labeler, corpus)
    if len(names := dict.fromkeys(run.datasets or ())) < 2:
        return card
    parts = {}
    for name in names:
        own = np.equal(run.datasets or [], name)
        outputs = replace(run.take(np.flatnonzero(own)), settings=run.settings | {"dataset": name})
        its_pairs = pairs.take(np.flatnonzero(own[written(run)]))
        parts[name] = _score_run(its_pairs, outputs, tools, labeler, corpus)
    return replace(card, datasets=parts)


def _score_run(
    pairs: Pairs, run: RunOutputs, tools: Tools, labeler: Labeler, corpus: Corpus | None
) -> Scorecard:
    """`labeler` reads with the run's lexicon, and that of `tools` with the user's."""
    settings, studies = tools.settings, written(run)
    references = ReferenceSet(pairs, tools, corpus or _corpus_of(run))
    texts = run.writes and bool(studies.any())
    systems = {MODEL: pairs.generated}
    if settings.controls:
        systems |= references.constants() if texts else {}
        for name, reports in {"nearest": texts and run.nearest, "shuffled": run.shuffled}.items():
            if reports:
                systems[name] = Reports.of(reports).take(np.flatnonzero(studies))

    extra = _classifiers(run, systems, settings)
    for name, measures in (stage_measures(run, studies, systems, labeler) if texts else {}).items():
        extra[name] += measures
    extra[MODEL] += [*wording_measures(run, labeler), *pointing_measures(run.boxes)]
    notes = []
    if not run.writes:
        notes.append("The run writes no reports, so only its classifier is scored.")
    elif not texts:
        notes.append("These studies have no reference reports, so no text metric is scored.")
    elif run.settings.get("wording") == "plain":
        notes.append(
            "Text and clinical metrics are for the plain wording, which has no hedges, as in "
            "published work. The tables named Default wording are for what `atag generate` writes."
        )
    card = references.scorecard(systems, texts=texts, extra=extra, origin=run.settings)
    return replace(card, remarks=[*notes, *card.remarks])


def _corpus_of(run: RunOutputs | None) -> Corpus:
    return Corpus(run.training_references, run.validation_references) if run else Corpus()


def _chosen(run: RunOutputs, kind: str, settings: Settings) -> list[str]:
    """The labels of one kind that belong to the abnormalities that were asked for."""
    wanted, every = settings.abnormalities, run.abnormalities.names
    if unknown := [name for name in wanted if name not in every]:
        raise AtagError(f"The run has no abnormality {unknown[0]!r}. It has {', '.join(every)}.")
    names: list[str] = getattr(run, kind).names
    return [n for n in names if not wanted or n in wanted or n.rpartition("/")[0] in wanted]


def _classifiers(
    run: RunOutputs, systems: Collection[str], settings: Settings
) -> dict[str, list[Measure]]:
    """The model's classifier, and the same with other studies' images if that is a system."""
    measures: dict[str, list[Measure]] = {name: [] for name in systems}
    for kind in _KINDS:
        own = getattr(run, kind).take(np.flatnonzero(run.labelled), _chosen(run, kind, settings))
        swapped = replace(own, probabilities=own.shuffled)
        for name, classifier in {MODEL: own, "shuffled": swapped}.items():
            if name in systems:
                measures[name] += classifier_measures(kind, classifier)
    return measures


def _shared_classifiers(
    runs: Mapping[str, RunOutputs], settings: Settings
) -> dict[str, list[Measure]]:
    """The classifiers, on the labelled studies and the labels that all runs have and agree on."""
    measures: dict[str, list[Measure]] = {name: [] for name in runs}
    labelled = [
        {study: row for row, study in enumerate(run.ids) if run.labelled[row]}
        for run in runs.values()
    ]
    studies = [study for study in labelled[0] if all(study in rows for rows in labelled)]
    for kind in _KINDS:
        first, *others = (_chosen(run, kind, settings) for run in runs.values())
        common = set(first).intersection(*others)
        names = [name for name in first if name in common]
        parts: list[Classification] = [
            getattr(run, kind).take(np.array([rows[study] for study in studies], np.intp), names)
            for run, rows in zip(runs.values(), labelled, strict=True)
        ]
        known = np.all([part.mask for part in parts], axis=0)
        if all(np.array_equal(part.truth & known, parts[0].truth & known) for part in parts):
            for name, part in zip(runs, parts, strict=True):
                measures[name] += classifier_measures(kind, replace(part, known=known))
    return measures
