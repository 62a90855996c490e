"""Writes a report sentence by sentence, and keeps only sentences that say exactly their plan."""

from msgspec import structs
from torch import Tensor

from atag.kg.graph import Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.model.config import SearchConfig
from atag.model.decoders.base import DecoderSpec
from atag.model.decoders.beam_search import beam_search
from atag.model.decoders.outputs import Sentence
from atag.model.decoders.tokenizer import Tokenizer
from atag.model.decoders.writer import Writer, Written
from atag.model.encoders.graph import Embedding
from atag.model.planned.candidates import CandidateFilter
from atag.model.planned.decoder import SentenceDecoder
from atag.model.planned.document_plan import DocumentPlanner
from atag.model.planned.plan import Planner
from atag.model.planned.sentence_plan import SentencePlan
from atag.model.planned.style import Style
from atag.model.planned.targets import MAX_WORDS

_NOTHING_TO_SAY = Sentence("findings", "No abnormality is seen.")
"""For an empty plan, if training had no normal sentence."""


class PlannedWriter(Writer):
    def __init__(
        self,
        graph: Graph,
        lexicon: Lexicon,
        spec: DecoderSpec,
        tokenizer: Tokenizer,
        style: Style,
        search: SearchConfig,
    ) -> None:
        super().__init__(graph, lexicon)
        self.tokenizer, self._search = tokenizer, search
        self.planner = Planner(graph, lexicon)
        self._filter = CandidateFilter(style, lexicon, self.extractor)
        self._documents = DocumentPlanner(style, lexicon)
        sized = structs.replace(spec.config, max_tokens=MAX_WORDS + 1)
        self.decoder = SentenceDecoder(structs.replace(spec, config=sized), style.terms)
        self._texts: dict[SentencePlan, str | None] = {}  # a plan always gets the same sentence

    def write(
        self, embedding: Embedding, abnormalities: Tensor, attributes: Tensor, sensitivity: float
    ) -> Written:
        chosen = self.planner.choose(abnormalities, sensitivity)
        studies = zip(chosen.tolist(), abnormalities.tolist(), attributes.tolist(), strict=True)
        documents = [
            self._documents.sentence_plans(self.planner.describe(*study)) for study in studies
        ]
        self._draft({plan for document in documents for plan in document})
        sentences = [
            [self.sentence(plan.section, text) for plan in document if (text := self._texts[plan])]
            for document in documents
        ]
        return Written([report or [_NOTHING_TO_SAY] for report in sentences], chosen)

    def _draft(self, plans: set[SentencePlan]) -> None:
        new = sorted(plans - self._texts.keys())
        known = [plan for plan in new if self.decoder.knows(plan)]
        found: dict[SentencePlan, list[list[int]]] = {}
        if known:
            state = self.decoder.start_writing(known)
            texts = beam_search(self.decoder, state, len(known), MAX_WORDS + 1, self._search)
            found = dict(zip(known, texts, strict=True))
        for plan in new:
            drafts = [self.tokenizer.sentence(tokens) for tokens in found.get(plan, ())]
            self._texts[plan] = self._filter.choose(plan, drafts)
