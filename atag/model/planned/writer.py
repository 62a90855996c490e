"""Writes a report sentence by sentence, and keeps only sentences that say exactly their brief."""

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
from atag.model.planned.brief import SentencePlan
from atag.model.planned.decoder import BriefDecoder
from atag.model.planned.outline import Outliner
from atag.model.planned.phrasing import CandidateFilter
from atag.model.planned.plan import Planner
from atag.model.planned.style import Style
from atag.model.planned.targets import MAX_WORDS

_NOTHING_TO_SAY = Sentence("findings", "No abnormality is seen.")
"""For an empty plan, if training had no normal sentence."""


class PlannedWriter(Writer):
    def __init__(
        self,
        graph: Graph,
        lexicon: Lexicon,
        setup: DecoderSpec,
        vocabulary: Tokenizer,
        style: Style,
        search: SearchConfig,
    ) -> None:
        super().__init__(graph, lexicon)
        self.vocabulary, self._search = vocabulary, search
        self.planner = Planner(graph, lexicon)
        self._phrasing = CandidateFilter(style, lexicon, self.extractor)
        self._outliner = Outliner(style, lexicon)
        sized = structs.replace(setup.config, max_tokens=MAX_WORDS + 1)
        self.decoder = BriefDecoder(structs.replace(setup, config=sized), style.terms)
        self._texts: dict[SentencePlan, str | None] = {}  # a brief always gets the same sentence

    def write(
        self, embedding: Embedding, abnormalities: Tensor, attributes: Tensor, sensitivity: float
    ) -> Written:
        chosen = self.planner.choose(abnormalities, sensitivity)
        studies = zip(chosen.tolist(), abnormalities.tolist(), attributes.tolist(), strict=True)
        outlines = [self._outliner.outline(self.planner.describe(*study)) for study in studies]
        self._draft({brief for outline in outlines for brief in outline})
        sentences = [
            [
                self.sentence(brief.section, text)
                for brief in outline
                if (text := self._texts[brief])
            ]
            for outline in outlines
        ]
        return Written([report or [_NOTHING_TO_SAY] for report in sentences], chosen)

    def _draft(self, briefs: set[SentencePlan]) -> None:
        new = sorted(briefs - self._texts.keys())
        known = [brief for brief in new if self.decoder.knows(brief)]
        found: dict[SentencePlan, list[list[int]]] = {}
        if known:
            state = self.decoder.start_writing(known)
            texts = beam_search(self.decoder, state, len(known), MAX_WORDS + 1, self._search)
            found = dict(zip(known, texts, strict=True))
        for brief in new:
            drafts = [self.vocabulary.sentence(tokens) for tokens in found.get(brief, ())]
            self._texts[brief] = self._phrasing.choose(brief, drafts)
