"""The papers' way to write: a decoder gives the whole report, from the embedding."""

from collections.abc import Sequence

import torch
from msgspec.structs import replace
from torch import nn

from atag.kg.graph import Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.model.classifier import Classified
from atag.model.config import DecoderConfig, SearchConfig
from atag.model.decoders.base import Decoder, select
from atag.model.decoders.beam_search import beam_search
from atag.model.decoders.guidance import Guidance, emptied
from atag.model.decoders.salience import Mention, Salience
from atag.model.decoders.tokenizer import Tokenizer
from atag.model.decoders.writer import PlainReport, Writer
from atag.model.encoders.graph import Embedding
from atag.model.planned.report_plan import ReportPlan

GUIDANCE_STEPS = (0, 0.25, 0.5, 1)
"""Shares of gamma. Each brings out more of a plan, and more that is not in it."""
COST_OF_EXTRA = 0.5
"""Of a finding that is not planned, where a planned one that is missed costs 1."""


class FreeWriter(Writer):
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
        self.salience = Salience(graph) if config.salience and config.reads_encoder else None
        # Training chooses those that are automatic.
        self.guidance, self.min_tokens = (
            nn.Buffer(torch.tensor(0.0 if given == "auto" else float(given)))
            for given in (search.guidance, search.min_tokens)
        )
        self._last: tuple[Classified, list[PlainReport]] | None = None

    @property
    def search(self) -> SearchConfig:
        """With nothing left automatic."""
        return replace(self._search, guidance=float(self.guidance), min_tokens=int(self.min_tokens))

    def write_plain(self, seen: Classified, plans: Sequence[ReportPlan]) -> list[PlainReport]:
        """Both wordings of the same studies take one search."""
        if not (last := self._last) or last[0] is not seen:
            last = self._last = seen, self.decode(seen.embedding, plans, self.search)
        return last[1]

    def decode(
        self, embedding: Embedding, plans: Sequence[ReportPlan], search: SearchConfig
    ) -> list[PlainReport]:
        """With salience, a study's guidance is raised only while its report misses its plan."""
        if not self.salience:
            return self._searched(embedding, search)
        mentions = [
            [Mention(self._columns[found.name], found.attributes) for found in plan.findings]
            for plan in plans
        ]
        embedding = self.salience.marked(embedding, mentions)
        tried: list[list[tuple[float, PlainReport]]] = [[] for _ in plans]
        rows = list(range(len(plans)))
        for gamma in sorted({step * float(search.guidance) for step in GUIDANCE_STEPS}):
            part = Embedding(*select(embedding, torch.tensor(rows, device=self.guidance.device)))
            reports, unfinished = self._searched(part, replace(search, guidance=gamma)), []
            for row, report in zip(rows, reports, strict=True):
                planned = {mention.column for mention in mentions[row]}
                said = {column for sentence in report for column in self._read(*sentence).asserts}
                missed, extra = len(planned - said), len(said - planned)
                tried[row].append((missed + COST_OF_EXTRA * extra, report))
                if missed:
                    unfinished.append(row)
            if not (rows := unfinished):
                break
        return [min(attempts, key=lambda attempt: attempt[0])[1] for attempts in tried]

    def _searched(self, embedding: Embedding, search: SearchConfig) -> list[PlainReport]:
        start, count, gamma = self.decoder.start, len(embedding.visual), float(search.guidance)
        guidance = Guidance(start(emptied(embedding)), gamma) if gamma else None
        found = beam_search(
            self.decoder, start(embedding), count, self.max_tokens, search, guidance
        )
        return [self.tokenizer.decode(beams[0]) for beams in found]
