"""Writes a report sentence by sentence, and keeps only sentences that say exactly their plan."""

from collections.abc import Sequence

import torch
from msgspec import structs

from atag.kg.graph import Graph
from atag.kg.ontology.lexicon import Lexicon
from atag.model.classifier import Classified
from atag.model.config import SearchConfig
from atag.model.decoders.base import DecoderSpec
from atag.model.decoders.beam_search import beam_search
from atag.model.decoders.tokenizer import Tokenizer
from atag.model.decoders.writer import PlainReport, Writer
from atag.model.planned.candidates import CandidateFilter
from atag.model.planned.decoder import SentenceDecoder
from atag.model.planned.document_plan import DocumentPlanner
from atag.model.planned.report_plan import ReportPlan
from atag.model.planned.sentence_plan import SentencePlan
from atag.model.planned.style import Style
from atag.model.planned.targets import MAX_WORDS
from atag.types import Section

_NOTHING_TO_SAY: tuple[Section, str] = ("findings", "No abnormality is seen.")
"""For an empty plan, if training had no normal sentence."""


class PlannedWriter(Writer):
    follows_plan = True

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
        self._filter = CandidateFilter(style, lexicon, self.extractor)
        self._documents = DocumentPlanner(style, self.planner.relations)
        sized = structs.replace(spec.config, max_tokens=MAX_WORDS + 1)
        self.decoder = SentenceDecoder(structs.replace(spec, config=sized), style.terms)
        self._texts: dict[SentencePlan, str | None] = {}  # a plan always gets the same sentence

    def write_plain(self, seen: Classified, plans: Sequence[ReportPlan]) -> list[PlainReport]:
        return self.word(plans)

    @torch.no_grad()
    def word(self, plans: Sequence[ReportPlan]) -> list[PlainReport]:
        """The plain wording of any plans, which needs no image."""
        documents = [self._documents.sentence_plans(plan.findings) for plan in plans]
        self._draft({plan for document in documents for plan in document})
        return [self._report(document) or [_NOTHING_TO_SAY] for document in documents]

    def _report(self, document: Sequence[SentencePlan]) -> PlainReport:
        """A sentence that the Impression has too is worded anew, or if normal, left to that."""
        texts = {plan: text for plan in document if (text := self._texts[plan])}
        summed_up = {text for plan, text in texts.items() if plan.section == "impression"}
        report: PlainReport = []
        for plan, text in texts.items():
            is_repeated = plan.section == "findings" and text in summed_up
            if own := self._filter.fallback(plan) if is_repeated else text:
                report.append((plan.section, own))
        return report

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
