"""One list of references, against which any number of systems are measured."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from itertools import chain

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
from atag.metrics.nlg.tokenizers import R2GEN, Tokenize, tokenizers
from atag.metrics.results import System
from atag.metrics.scorecard import Scorecard
from atag.metrics.settings import CLINICAL_METRICS, Settings

Systems = Mapping[str, Reports]


@dataclass(frozen=True, slots=True, repr=False)
class Corpus:
    """The reports that a model learnt from, and those that it was tuned on."""

    training: Sequence[str] = ()
    validation: Sequence[str] = ()


@dataclass(frozen=True, repr=False)
class ReferenceSet:
    ids: Sequence[str]
    references: Reports
    settings: Settings
    corpus: Corpus = field(default_factory=Corpus)

    def __post_init__(self) -> None:
        if not any(self.references.texts):
            raise AtagError("There is no reference report with any text, so nothing to score.")
        if self.settings.tokenizer in R2GEN and not self.corpus.training:
            raise AtagError(
                "R2Gen's protocol passes references through the training vocabulary. "
                "Give annotation.json, or a table of training reports, with --corpus."
            )

    def constants(self) -> dict[str, Reports]:
        """The best constant report for BLEU and, if that is scored, for clinical efficacy."""
        merits = {"constant_bleu": controls.bleu_merit(*self._tokenizers)}
        if "ce" in self.settings.metrics:
            for labels in ("13", "14"):  # a normal report wins over 14, and scores 0 over 13
                merits[f"constant_ce_{labels}"] = controls.efficacy_merit(self._labeler, labels)
        size, seed = len(self.references), self.settings.seed
        if self._has_validation:
            splits = Reports.of(self.corpus.training), Reports.of(self.corpus.validation)
            return {
                name: controls.validated_constant(merit, *splits, size, seed)
                for name, merit in merits.items()
            }
        return {
            name: controls.halved_constant(merit, self.references, seed)
            for name, merit in merits.items()
            if size > 1
        }

    def scorecard(
        self,
        systems: Systems,
        *,
        compared: bool = False,
        texts: bool = True,
        extra: Mapping[str, Sequence[Measure]] | None = None,
        origin: Mapping[str, str] | None = None,
    ) -> Scorecard:
        """`extra` has further measures of some systems, which are all that count without `texts`.

        `origin` adds to the signature.
        """
        settings = self.settings
        measures = self._report_measures(systems) if texts else [[] for _ in systems]
        for name, system in zip(systems, measures, strict=True):
            system += (extra or {}).get(name, ())
        estimates = estimate(measures, settings.resamples, settings.seed)
        results = list(map(System, systems, systems.values(), measures, estimates))
        fields = {**self._signature(systems), **(origin or {})}
        signature = "|".join(f"{name}:{value}" for name, value in fields.items())
        return Scorecard(
            self.ids, self.references, results, compared, signature, self._labeler, texts
        )

    @cached_property
    def _labeler(self) -> Labeler:
        def lexicon() -> Lexicon:
            builtin, added = Lexicon.builtin(), self.settings.lexicon
            return builtin.with_file(added) if added else builtin

        return Labeler(lexicon, self.settings.uncertain)

    @cached_property
    def _tokenizers(self) -> tuple[Tokenize, Tokenize]:
        training = (" ".join(text.split()) for text in self.corpus.training)
        reference, generated = tokenizers(self.settings.tokenizer, training)
        cached = {tokenize: cache(tokenize) for tokenize in (reference, generated)}
        return cached[reference], cached[generated]

    @cached_property
    def _training_wordings(self) -> set[str]:
        return set(map(wording, self.corpus.training)) - {""}

    @property
    def _has_validation(self) -> bool:
        """Validation reports have no labels of another labeler's to choose a constant by."""
        splits = self.corpus.training and self.corpus.validation
        return bool(splits) and self.references.labels is None

    def _report_measures(self, systems: Systems) -> list[list[Measure]]:
        measures = text_measures(
            self.references, [*systems.values()], self.settings.metrics, self._tokenizers
        )
        for reports, system in zip(systems.values(), measures, strict=True):
            system += self._content_measures(reports)
        return measures

    def _content_measures(self, reports: Reports) -> Iterator[Measure]:
        labeler, wanted = self._labeler, self.settings.metrics
        # One labeler's labels are never set against another's.
        if "ce" in wanted and (reports.labels is None) == (self.references.labels is None):
            yield from efficacy(labeler.positives(self.references), labeler.positives(reports))
        if {"radrqi", "mirqi", "keywords", "sides"} & set(wanted):
            readings = labeler.read(self.references), labeler.read(reports)
        if "radrqi" in wanted:
            yield radrqi(*readings, self.settings.top_k, labeler.label_of)
        if "mirqi" in wanted:
            yield mirqi(*readings, labeler.label_of)
        if "keywords" in wanted:
            yield keyword_accuracy(*readings)
        if "sides" in wanted:
            yield side_accuracy(*readings)
        if "repetition" in wanted:
            yield repetition(reports.texts, self._training_wordings)

    def _signature(self, systems: Systems) -> dict[str, object]:
        settings, labels = self.settings, self.references.labels
        fields: dict[str, object] = {
            "atag": version("atag"),
            "reports": len(self.references),
            "references": _digest(text.encode() for text in self.references.texts),
            "tokenizer": settings.tokenizer,
        }
        if self.corpus.training:
            texts = chain(self.corpus.training, self.corpus.validation)
            fields["corpus"] = _digest(" ".join(text.split()).encode() for text in texts)
        if set(CLINICAL_METRICS) & set(settings.metrics):
            fields["lexicon"] = _digest([self._labeler.lexicon().to_json()])
            fields["labeler"] = (
                "atag" if labels is None else f"{settings.labeler}-{_digest([labels.tobytes()])}"
            )
            fields["top_k"] = settings.top_k
        fields["uncertain"] = settings.uncertain
        if "constant_bleu" in systems:
            fields["constant"] = "validation" if self._has_validation else "halves"
        return fields | {"resamples": settings.resamples, "seed": settings.seed}


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\n".join(parts)).hexdigest()[:8]
