"""Two-level LSTMs: one chooses each sentence's topic, the other its words. Equations 13 to 16."""

from typing import cast

import torch
from torch import Tensor, nn

from atag.model.decoders.attention import AdditiveScore, Tensors
from atag.model.decoders.base import Decoder, DecoderSpec, State, select
from atag.model.decoders.gate import GraphGate
from atag.model.decoders.hierarchical_attention import HierarchicalAttention
from atag.model.decoders.sentences import after_a_sentence, by_sentence, last_real
from atag.model.decoders.source import Memory, means
from atag.model.encoders.graph import Embedding


class SentenceLSTM(Decoder):
    def __init__(self, setup: DecoderSpec) -> None:
        super().__init__(setup)
        self.source = Memory(setup)
        self.attention = self.source.attention()
        width, context_width = setup.config.width, self.attention.width
        self.first = nn.Linear(context_width, width)
        self.topic_lstm = nn.LSTMCell(context_width, width)
        self.guide = nn.Sequential(nn.Linear(width + context_width, width), nn.LayerNorm(width))
        self.word_lstm = nn.LSTM(2 * width, width, batch_first=True)

    def start(self, embedding: Embedding) -> State:
        sets = self.source(embedding)
        keys = self.attention.keys(sets)
        first = self.first(means(sets)).tanh()
        blank = torch.zeros_like(first)
        topic = self._next_topic((first, blank), sets, keys)
        return State({"sets": sets, "keys": keys, "topic": topic, "words": (blank, blank)})

    def read(self, tokens: Tensor, state: State) -> Tensor:
        hidden: Tensor = self.dropout(by_sentence(tokens, state, self.read_sentence))
        return hidden

    def read_sentence(self, tokens: Tensor, real: Tensor, state: State) -> Tensor:
        if len(rows := after_a_sentence(tokens)):
            self.open_sentence(rows, state)
        guide = state["topic"][2][:, None].expand(-1, tokens.shape[1], -1)
        given = torch.cat([self.dropout(self.embed(tokens)), guide], dim=-1)
        hidden, last = self.word_lstm(given, tuple(part[None] for part in state["words"]))
        state["words"] = tuple(part[0] for part in last)
        return cast(Tensor, hidden)

    def open_sentence(self, rows: Tensor, state: State) -> None:
        topic, sets, keys = (select(state[key], rows) for key in ("topic", "sets", "keys"))
        state.replace("topic", rows, self._next_topic(topic[:2], sets, keys))
        state["words"] = tuple(part.index_fill(0, rows, 0) for part in state["words"])

    def _next_topic(self, topic: Tensors, sets: Tensors, keys: Tensors) -> Tensors:
        """The topic LSTM's two states, what guides the words, and the query that chose it."""
        query = topic[0][:, None]
        context = self.attention(query, sets, keys)[:, 0]
        hidden, cell = self.topic_lstm(context, topic)  # equation 13
        return hidden, cell, self.guide(torch.cat([hidden, context], dim=-1)), query


class GatedSentenceLSTM(SentenceLSTM):
    """After each sentence, its topic and its words rewrite the graph."""

    attention: HierarchicalAttention

    def __init__(self, setup: DecoderSpec) -> None:
        super().__init__(setup)
        config = setup.config
        self.gate = GraphGate(setup.layout, config.width, setup.encoder_width)
        self.word_key = nn.Linear(config.width, config.attention_width, bias=False)
        self.word_score = AdditiveScore(config.width, config.attention_width)
        self.merge = nn.Linear(2 * config.width, config.width, bias=False)

    def read_sentence(self, tokens: Tensor, real: Tensor, state: State) -> Tensor:
        hidden = super().read_sentence(tokens, real, state)
        state.extend("sentence", (hidden, real), dim=1)
        state["last word"] = (last_real(hidden, real),)
        return hidden

    def open_sentence(self, rows: Tensor, state: State) -> None:
        words, current = select(state["sentence"], rows)
        (last_word,) = select(state["last word"], rows)
        topic, _, _, query = select(state["topic"], rows)

        scores = self.word_score(last_word, self.word_key(words)[:, :, None])  # equation 16
        said = scores.masked_fill(~current[..., None], -torch.inf).softmax(1).mT @ words
        hidden = self.merge(torch.cat([topic[:, None], said], dim=-1))
        weights = self.attention.weigh(query, select(state["keys"], rows))
        sets = self.gate(hidden, select(state["sets"], rows), weights)  # equation 15

        state.replace("sets", rows, sets)
        state.replace("keys", rows, self.attention.keys(sets))
        words, current = state["sentence"]
        state["sentence"] = (words, current.index_fill(0, rows, False))
        super().open_sentence(rows, state)
