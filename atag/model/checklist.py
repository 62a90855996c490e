"""Holds a text to its plan: what it has yet to assert, and which words it may not use."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from atag.extract.extractor import Extractor
from atag.kg.graph import Graph
from atag.kg.membership import nearest_nodes
from atag.kg.ontology.lexicon import Lexicon
from atag.model.vocabulary import PAD, START, STOP, UNKNOWN, Vocabulary


class Checklist:
    """Reads the decoder's sentences with the extractor. Abnormalities go by their column."""

    def __init__(self, graph: Graph, lexicon: Lexicon, vocabulary: Vocabulary) -> None:
        column = {name: position for position, name in enumerate(graph.names)}
        self._columns = {c: column[name] for c, name in nearest_nodes(graph, lexicon).items()}
        self._size = len(column)
        self._extractor = Extractor(lexicon)
        self._in_sentence = lru_cache(1 << 16)(lambda ids: self.asserted(vocabulary.decode(ids)))
        sides = [self._sides_of(word) for word in vocabulary.tokens]
        self._side_words = torch.tensor([bool(named) for named in sides])
        self._words_of_pairs = torch.tensor(
            [[attribute in named for named in sides] for _, attribute in graph.pairs]
        ).view(len(graph.pairs), len(sides))

    def forbidden(self, pairs: Tensor) -> Tensor:
        """[studies, words], from the planned flags of `graph.pairs`.

        Besides the marks, a side that is not planned: the decoder's own guess is a coin toss.
        """
        planned = (pairs.cpu().float() @ self._words_of_pairs.float()).bool()
        words = self._side_words & ~planned
        words[:, [PAD, START, UNKNOWN]] = True
        return words.to(pairs.device)

    def asserted(self, text: str) -> list[int]:
        """The abnormalities that `text` says are, or may be, there."""
        found = (f.concept for f in self._extractor.findings(text) if f.status != "absent")
        return [self._columns[concept] for concept in found if concept in self._columns]

    def in_last_sentence(self, tokens: Sequence[int]) -> list[int]:
        """For tokens that begin with the start mark and end with a full stop."""
        start = next((at for at in range(len(tokens) - 2, 0, -1) if tokens[at] == STOP), 0)
        return self._in_sentence(tuple(tokens[start + 1 :]))

    def pending(self, tokens: Sequence[int]) -> Tensor:
        """[tokens, abnormalities]: what a whole report has yet to assert after each token."""
        first_said: dict[int, int] = {}
        for at, token in enumerate(tokens):
            if token == STOP:
                first_said = dict.fromkeys(self.in_last_sentence(tokens[: at + 1]), at) | first_said
        ends = torch.tensor([first_said.get(column, 0) for column in range(self._size)])
        return torch.arange(len(tokens))[:, None] < ends

    def _sides_of(self, word: str) -> set[str]:
        findings = self._extractor.findings(f"There is {word} opacity.")
        return {a.name for finding in findings for a in finding.attributes if a.type == "side"}
