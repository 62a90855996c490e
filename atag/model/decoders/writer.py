"""Writers turn what the classifier saw into sentences."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from atag.certainty import GRADES, WORDINGS, Certainty, Wording
from atag.console import logger
from atag.errors import AtagError
from atag.extract.extractor import Extractor
from atag.kg.graph import Graph
from atag.kg.membership import node_columns
from atag.kg.ontology.lexicon import Lexicon
from atag.model.classifier import Classified
from atag.model.config import DecoderConfig, SearchConfig
from atag.model.decoders.base import Decoder
from atag.model.decoders.beam_search import beam_search
from atag.model.decoders.guidance import Guidance, emptied
from atag.model.decoders.outputs import Sentence
from atag.model.decoders.tokenizer import Tokenizer
from atag.model.encoders.graph import Embedding
from atag.model.encoders.heads import HeldOut
from atag.model.planned.composer import Composer, Statement
from atag.model.planned.plan import Planner, Probabilities
from atag.model.planned.report_plan import ReportPlan
from atag.model.planned.thresholds import MIN_CASES
from atag.types import Section

PlainReport = list[tuple[Section, str]]


class Written(NamedTuple):
    sentences: list[list[Sentence]]
    certainties: list[dict[str, Certainty]]
    planned: NDArray[np.bool_] | None = None
    """[studies, abnormalities], if the text follows a plan."""


class Writer(nn.Module):
    """A subclass writes the plain wording, of which the calibrated one keeps what is safe."""

    follows_plan = False
    """Whether its plain wording does."""

    def __init__(self, graph: Graph, lexicon: Lexicon) -> None:
        super().__init__()
        self.extractor, self.planner = Extractor(lexicon), Planner(graph, lexicon)
        self._composer = Composer(self.planner.relations, self.extractor)
        self._nodes, self._concept_columns = graph.names, node_columns(graph, lexicon)
        self._columns = {name: at for at, name in enumerate(self.planner.names) if name}
        self._has_written = False
        self._read = lru_cache(1 << 14)(self._plain_sentence)

    def fit(self, held_out: HeldOut) -> None:
        """Sets the thresholds at which findings are reported, graded and denied."""
        self.planner.fit(held_out)

    def write_plain(self, seen: Classified, plans: Sequence[ReportPlan]) -> list[PlainReport]:
        raise NotImplementedError

    def write(
        self, seen: Classified, sensitivity: float = 1.0, wording: Wording = "calibrated"
    ) -> Written:
        if wording not in WORDINGS:
            raise AtagError(f"The wording is one of: {', '.join(WORDINGS)}.")
        probabilities = Probabilities(*(getattr(seen, name) for name in Probabilities._fields))
        plans = self.planner.plan(probabilities, sensitivity)
        plain = self.write_plain(seen, plans)
        planned = self._flags(plans) if self.follows_plan or wording != "plain" else None
        if wording == "plain":
            sentences = [[self._read(*sentence) for sentence in report] for report in plain]
            return Written(sentences, [*map(self._flat_certainties, sentences)], planned)
        self._explain_missing_thresholds()
        reports = list(map(self._composer.compose, plans, plain))
        sentences = [[self._sentence(statement) for statement in report] for report in reports]
        return Written(sentences, [*map(self._certainties, reports)], planned)

    def _explain_missing_thresholds(self) -> None:
        if not self._has_written and not self.planner.can_deny:
            logger.info(
                "This run denies nothing: no finding was shown to be safe to deny, which takes "
                f"{MIN_CASES} true cases. `atag calibrate` measures a run on labelled studies."
            )
        self._has_written = True

    def _flags(self, plans: Sequence[ReportPlan]) -> NDArray[np.bool_]:
        flags = np.zeros((len(plans), len(self._nodes)), np.bool_)
        for row, plan in enumerate(plans):
            flags[row, [self._columns[finding.name] for finding in plan.findings]] = True
        return flags

    def _sentence(self, statement: Statement) -> Sentence:
        def columns(*kinds: Certainty) -> tuple[int, ...]:
            said = (name for name, kind in statement.certainties.items() if kind in kinds)
            return tuple(self._columns[name] for name in said if name in self._columns)

        surest = next(iter(statement.certainties.values()), None)
        parts = columns(*GRADES), columns("denied"), columns("not excluded")
        return Sentence(statement.section, statement.text, *parts, surest)

    def _certainties(self, report: Sequence[Statement]) -> dict[str, Certainty]:
        """By the graph's names, and for what is outside the graph, the lexicon's."""
        return {
            self._nodes[self._columns[name]] if name in self._columns else name: certainty
            for statement in report
            for name, certainty in statement.certainties.items()
        }

    def _plain_sentence(self, section: Section, text: str) -> Sentence:
        """With the graph's nodes that the extractor finds in it."""
        columns = self._concept_columns
        found = [f for f in self.extractor.findings(text) if f.concept in columns]
        asserts = sorted({columns[f.concept] for f in found if f.status != "absent"})
        denies = sorted({columns[f.concept] for f in found} - set(asserts))
        certainty: Certainty | None = "stated" if asserts else "denied" if denies else None
        return Sentence(section, text, tuple(asserts), tuple(denies), (), certainty)

    def _flat_certainties(self, report: Sequence[Sentence]) -> dict[str, Certainty]:
        denied: dict[str, Certainty] = {self._nodes[c]: "denied" for s in report for c in s.denies}
        return denied | {self._nodes[c]: "stated" for s in report for c in s.asserts}


class NoWriter(Writer):
    """Writes nothing: the model is a classifier alone."""

    def write(
        self, seen: Classified, sensitivity: float = 1.0, wording: Wording = "calibrated"
    ) -> Written:
        return Written([[] for _ in seen.views], [{} for _ in seen.views])


class FreeWriter(Writer):
    """As in the papers: a decoder writes the whole report from the embedding."""

    def __init__(
        self,
        graph: Graph,
        lexicon: Lexicon,
        decoder: Decoder,
        tokenizer: Tokenizer,
        config: DecoderConfig,
        search: SearchConfig,
    ) -> None:
        super().__init__(graph, lexicon)
        self.decoder, self.tokenizer = decoder, tokenizer
        self.max_tokens, self._search = config.max_tokens, search
        self.salience = config.salience and config.reads_encoder
        # Training chooses an automatic one.
        self.guidance = nn.Buffer(
            torch.tensor(0.0 if search.guidance == "auto" else search.guidance)
        )
        self._last: tuple[Classified, list[PlainReport]] | None = None

    def write_plain(self, seen: Classified, plans: Sequence[ReportPlan]) -> list[PlainReport]:
        """Both wordings of the same studies take one search."""
        if not (last := self._last) or last[0] is not seen:
            last = self._last = (
                seen,
                self.decode(self.told(seen), float(self.guidance), self._search),
            )
        return last[1]

    def told(self, seen: Classified) -> Embedding:
        """What the decoder starts from: with salience, the calibrated logits."""
        if not self.salience:
            return seen.embedding
        normal = seen.embedding.abnormality_logits[:, :1]
        logits = torch.cat([normal, seen.abnormalities.logit(1e-6)], dim=1)
        return seen.embedding._replace(abnormality_logits=logits)

    def decode(self, embedding: Embedding, gamma: float, search: SearchConfig) -> list[PlainReport]:
        start, count = self.decoder.start, len(embedding.visual)
        guidance = Guidance(start(emptied(embedding)), gamma) if gamma else None
        found = beam_search(
            self.decoder, start(embedding), count, self.max_tokens, search, guidance
        )
        return [self.tokenizer.decode(beams[0]) for beams in found]
