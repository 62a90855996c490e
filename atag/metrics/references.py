"""One list of references, against which any number of systems are measured."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from atag import __version__
from atag.errors import AtagError
from atag.kg.ontology.lexicon import Lexicon
from atag.metrics import controls
from atag.metrics.bootstrap import estimate
from atag.metrics.clinical.chexpert import efficacy
from atag.metrics.clinical.keywords import keyword_accuracy, side_accuracy
from atag.metrics.clinical.labeler import Labeler, Reports
from atag.metrics.clinical.mirqi import mirqi
from atag.metrics.clinical.radrqi import radrqi
from atag.metrics.clinical.repetition import repetition, wording
from atag.metrics.measure import Measure
from atag.metrics.nlg.measures import text_measures
from atag.metrics.nlg.tokenizers import R2GEN, Tokenizer, named_tokenizer
from atag.metrics.pairs import Pairs
from atag.metrics.plugins import plugin_measures
from atag.metrics.results import System
from atag.metrics.scorecard import Scorecard
from atag.metrics.settings import CLINICAL_METRICS, Plugin, Settings

Systems = Mapping[str, Reports]


@dataclass(frozen=True, slots=True, repr=False)
class Corpus:
    """The reports that a model learnt from, and those that it was tuned on."""

    training: Sequence[str] = ()
    validation: Sequence[str] = ()


@dataclass(frozen=True)
class Tools:
    """What is loaded once, however many datasets are scored."""

    settings: Settings
    plugins: Mapping[str, Plugin]

    @cached_property
    def labeler(self) -> Labeler:
        def lexicon() -> Lexicon:
            builtin, added = Lexicon.builtin(), self.settings.lexicon
            return builtin.with_file(added) if added else builtin

        return Labeler(lexicon, self.settings.uncertain)


class ReferenceSet:
    def __init__(self, pairs: Pairs, tools: Tools, corpus: Corpus) -> None:
        self._pairs, self._references, self._tools = pairs, pairs.references, tools
        self._settings, self._labeler = tools.settings, tools.labeler
        self._training, self._validation = (
            Reports.of(texts).in_section(self._settings.section).filled()
            for texts in (corpus.training, corpus.validation)
        )
        if not pairs.outputs and not any(self._references.bodies):
            raise AtagError("There is no reference report with any text, so nothing to score.")
        if self._settings.tokenizer in R2GEN and not self._training:
            raise AtagError(
                "R2Gen's protocol passes references through the training vocabulary. "
                "Give annotation.json, or a table of training reports, with --corpus."
            )

    def constants(self) -> dict[str, Reports]:
        """The best constant report for BLEU and, if that is scored, for clinical efficacy."""
        merits = {"constant_bleu": controls.bleu_merit(self._tokenizer)}
        if "ce" in self._settings.metrics:
            for labels in ("13", "14"):  # a normal report wins over 14, and scores 0 over 13
                merits[f"constant_ce_{labels}"] = controls.efficacy_merit(self._labeler, labels)
        size, seed = len(self._references), self._settings.seed
        if self._has_validation:
            splits = self._training, self._validation
            return {
                name: controls.validated_constant(merit, *splits, size, seed)
                for name, merit in merits.items()
            }
        return {
            name: controls.halved_constant(merit, self._references, seed)
            for name, merit in merits.items()
            if size > 1
        }

    def scorecard(
        self,
        systems: Systems,
        *,
        compared: bool = False,
        texts: bool = True,
        extra: Mapping[str, Sequence[Measure]],
        origin: Mapping[str, str] | None = None,
    ) -> Scorecard:
        """`extra` has further measures of some systems, which are all that count without `texts`.

        `origin` adds to the signature.
        """
        settings = self._settings
        measures = self._report_measures(systems) if texts else [[] for _ in systems]
        for name, system in zip(systems, measures, strict=True):
            system += extra.get(name, ())
        estimates = estimate(measures, settings.resamples, settings.seed)
        fields = {**self._signature(systems, texts), **(origin or {})}
        return Scorecard(
            ids=self._pairs.ids,
            references=self._references,
            systems=list(map(System, systems, systems.values(), measures, estimates)),
            compared=compared,
            signature="|".join(f"{name}:{value}" for name, value in fields.items()),
            settings=settings,
            labeler=self._labeler,
            texts=texts,
            name=self._pairs.name,
            remarks=self._pairs.notes,
        )

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return named_tokenizer(self._settings.tokenizer, self._training.bodies)

    @cached_property
    def _training_wordings(self) -> set[str]:
        return set(map(wording, self._training.bodies)) - {""}

    @property
    def _has_validation(self) -> bool:
        """Validation reports have no labels of another labeler's to choose a constant by."""
        return bool(self._training and self._validation) and self._references.labels is None

    def _report_measures(self, systems: Systems) -> list[list[Measure]]:
        references, sides = self._references, [*systems.values()]
        measures = text_measures(references, sides, self._settings.metrics, self._tokenizer)
        for reports, system in zip(sides, measures, strict=True):
            system += self._content_measures(reports)
        for name, plugin in self._tools.plugins.items():
            theirs = plugin_measures(name, plugin, references, sides)
            for system, measure in zip(measures, theirs, strict=True):
                system.append(measure)
        return measures

    def _content_measures(self, reports: Reports) -> Iterator[Measure]:
        labeler, references, wanted = self._labeler, self._references, self._settings.metrics
        # One labeler's labels are never set against another's.
        if "ce" in wanted and (reports.labels is None) == (references.labels is None):
            yield from efficacy(labeler.positives(references), labeler.positives(reports))
        if {"radrqi", "mirqi", "keywords", "sides"} & set(wanted):
            labelled = labeler.read(references), labeler.read(reports)
        if "radrqi" in wanted:
            yield radrqi(*labelled, self._settings.top_k, labeler.label_of)
        if "mirqi" in wanted:
            yield mirqi(*labelled, labeler.label_of)
        if "keywords" in wanted:
            yield keyword_accuracy(*labelled)
        if "sides" in wanted:
            yield side_accuracy(*labelled)
        if "repetition" in wanted:
            yield repetition(reports.bodies, self._training_wordings)

    def _signature(self, systems: Systems, texts: bool) -> dict[str, object]:
        settings = self._settings
        fields = {"atag": __version__, **(self._text_fields(systems) if texts else {})}
        if settings.abnormalities:
            fields["abnormalities"] = ",".join(settings.abnormalities)
        return fields | {"resamples": settings.resamples, "seed": settings.seed}

    def _text_fields(self, systems: Systems) -> dict[str, object]:
        settings, labels = self._settings, self._references.labels
        fields: dict[str, object] = {
            "reports": len(self._references),
            "references": _digest(self._references.bodies),
            "section": settings.section,
            "tokenizer": settings.tokenizer,
        }
        if self._training:
            fields["corpus"] = _digest(chain(self._training.bodies, self._validation.bodies))
        if set(CLINICAL_METRICS) & set(settings.metrics):
            fields["lexicon"] = _digest([self._labeler.lexicon().to_json().decode()])
            theirs = labels is not None and f"{settings.labeler}-{_digest([str(labels.tolist())])}"
            fields["labeler"] = theirs or "atag"
            fields["top_k"] = settings.top_k
        fields["uncertain"] = settings.uncertain
        for name, plugin in self._tools.plugins.items():
            fields[name] = getattr(plugin, "signature", "plug-in")
        if "constant_bleu" in systems:
            fields["constant"] = "validation" if self._has_validation else "halves"
        return fields


def _digest(texts: Iterable[str]) -> str:
    """Spacing does not count."""
    flat = "\n".join(t if t.isprintable() and "  " not in t else " ".join(t.split()) for t in texts)
    return hashlib.sha256(flat.encode(errors="replace")).hexdigest()[:8]
