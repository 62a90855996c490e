"""Writers turn what the encoder saw into sentences."""

from functools import lru_cache
from typing import NamedTuple

from torch import Tensor, nn

from atag.certainty import Certainty
from atag.extract.extractor import Extractor
from atag.kg.graph import Graph
from atag.kg.membership import node_columns
from atag.kg.ontology.lexicon import Lexicon
from atag.model.config import SearchConfig
from atag.model.decoders.base import Decoder
from atag.model.decoders.beam_search import beam_search
from atag.model.decoders.outputs import Sentence
from atag.model.decoders.tokenizer import Tokenizer
from atag.model.encoders.graph import Embedding
from atag.types import Section


class Written(NamedTuple):
    sentences: list[list[Sentence]]
    planned: Tensor | None = None
    """[studies, abnormalities], if there is a plan."""


class Writer(nn.Module):
    """Writes nothing: the model is a classifier alone."""

    def __init__(self, graph: Graph, lexicon: Lexicon) -> None:
        super().__init__()
        self.extractor = Extractor(lexicon)
        self._names, self._columns = graph.names, node_columns(graph, lexicon)
        self.sentence = lru_cache(1 << 14)(self._sentence)

    def write(
        self, embedding: Embedding, abnormalities: Tensor, attributes: Tensor, sensitivity: float
    ) -> Written:
        """`abnormalities` and `attributes` are calibrated probabilities."""
        return Written([[] for _ in abnormalities])

    def certainties(self, report: list[Sentence]) -> dict[str, Certainty]:
        denied: dict[str, Certainty] = {self._names[c]: "denied" for s in report for c in s.denies}
        return denied | {self._names[c]: "stated" for s in report for c in s.asserts}

    def _sentence(self, section: Section, text: str) -> Sentence:
        """With the graph's nodes that the extractor finds in it."""
        found = [f for f in self.extractor.findings(text) if f.concept in self._columns]
        asserts = {self._columns[f.concept] for f in found if f.status != "absent"}
        denies = {self._columns[f.concept] for f in found if f.status == "absent"}
        return Sentence(section, text, tuple(sorted(asserts)), tuple(sorted(denies - asserts)))


class FreeWriter(Writer):
    """As in the papers: a decoder writes the whole report from the embedding, unchecked."""

    def __init__(
        self,
        graph: Graph,
        lexicon: Lexicon,
        decoder: Decoder,
        tokenizer: Tokenizer,
        max_tokens: int,
        search: SearchConfig,
    ) -> None:
        super().__init__(graph, lexicon)
        self.decoder, self.tokenizer = decoder, tokenizer
        self.max_tokens, self._search = max_tokens, search

    def write(
        self, embedding: Embedding, abnormalities: Tensor, attributes: Tensor, sensitivity: float
    ) -> Written:
        state = self.decoder.start(embedding)
        found = beam_search(self.decoder, state, len(abnormalities), self.max_tokens, self._search)
        reports = (self.tokenizer.decode(beams[0]) for beams in found)
        return Written([[self.sentence(*sentence) for sentence in report] for report in reports])
