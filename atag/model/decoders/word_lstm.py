"""One-level LSTMs that attend at every word."""

import torch
from torch import Tensor, nn

from atag.model.decoders.attention import AdditiveScore
from atag.model.decoders.base import Decoder, DecoderSpec, State
from atag.model.decoders.source import Memory, means
from atag.model.encoders.graph import Embedding


class WordLSTM(Decoder):
    """Show, attend and tell (Xu et al. 2015): the last state chooses the next word's context."""

    def __init__(self, setup: DecoderSpec) -> None:
        super().__init__(setup)
        self.source = Memory(setup)
        self.attention = self.source.attention()
        width, context_width = setup.config.width, self.attention.width
        self.first = nn.Linear(context_width, 2 * width)
        self.cell = nn.LSTMCell(width + context_width, width)
        self.output = nn.Linear(width + context_width, width)

    def start(self, embedding: Embedding) -> State:
        sets = self.source(embedding)
        first = self.first(means(sets)).tanh().chunk(2, dim=-1)
        return State({"sets": sets, "keys": self.attention.keys(sets), "lstm": first})

    def read(self, tokens: Tensor, state: State) -> Tensor:
        steps = [self.step(word, state) for word in self.dropout(self.embed(tokens)).unbind(1)]
        hidden: Tensor = self.output(self.dropout(torch.stack(steps, dim=1)))
        return hidden

    def step(self, word: Tensor, state: State) -> Tensor:
        """The next hidden state, joined to its context."""
        context = self.attention(state["lstm"][0][:, None], state["sets"], state["keys"])[:, 0]
        state["lstm"] = self.cell(torch.cat([word, context], dim=-1), state["lstm"])
        return torch.cat([state["lstm"][0], context], dim=-1)


class AdaptiveLSTM(WordLSTM):
    """Knowing when to look (Lu et al. 2017): a sentinel, made of what the LSTM already knows,
    competes with the image for attention.
    """

    def __init__(self, setup: DecoderSpec) -> None:
        super().__init__(setup)
        config, context_width = setup.config, self.attention.width
        self.sentinel_gate = nn.Linear(2 * config.width + context_width, config.width)
        self.sentinel = nn.Linear(config.width, context_width)
        self.rival_key = nn.Linear(context_width, config.attention_width)
        self.rival_score = AdditiveScore(config.width, config.attention_width)

    def start(self, embedding: Embedding) -> State:
        state = super().start(embedding)
        state["whole"] = (means(state["sets"]),)
        return state

    def step(self, word: Tensor, state: State) -> Tensor:
        given = torch.cat([word, *state["whole"]], dim=-1)
        gate = self.sentinel_gate(torch.cat([given, state["lstm"][0]], dim=-1)).sigmoid()
        hidden, cell = state["lstm"] = self.cell(given, state["lstm"])
        seen = self.attention(hidden[:, None], state["sets"], state["keys"])[:, 0]
        rivals = torch.stack([seen, self.sentinel(gate * cell.tanh())], dim=1)
        shares = self.rival_score(hidden[:, None], self.rival_key(rivals)[:, :, None]).softmax(1)
        return torch.cat([hidden, (shares * rivals).sum(1)], dim=-1)
