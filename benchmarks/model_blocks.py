"""The graph encoder beside DGL, and the sentence gate beside the token gate: forward and backward.

python benchmarks/model_blocks.py [encoder] [gate]
"""

import sys
import time

import torch
from model_forms import PAPER_GRAPHS, LiteralEncoder, paper_graph
from torch import nn

from atag.model import cpu
from atag.model.blocks import decoder_kind
from atag.model.decoders.base import DecoderSpec
from atag.model.decoders.tokenizer import MARKS, START, STOP
from atag.model.encoders.graph import GraphEncoder
from atag.model.encoders.graph_index import GraphIndex
from atag.model.presets import SIZES, configure

BATCH, WORDS = 8, 1028
SENTENCES = (5, 9, 4, 8, 12, 6)  # words: near Table 2's mean count and length


def cpu_seconds(work, repeats):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work().backward()
        times.append(time.process_time() - started)
    return min(times)


class DglAttention(nn.Module):
    """DGL's GATConv on one graph for the whole batch, built once."""

    def __init__(self, tuned, mask):
        import dgl

        super().__init__()
        width = len(tuned.bias)
        self.graph = dgl.batch([dgl.graph(tuple(mask.nonzero().T))] * BATCH)
        self.layer = dgl.nn.GATConv(width, width // tuned.heads, tuned.heads)
        self.layer.fc, self.layer.bias = tuned.project, tuned.bias
        self.layer.attn_l, self.layer.attn_r = tuned.source, tuned.target

    def forward(self, nodes):
        return self.layer(self.graph, nodes.flatten(0, 1)).view_as(nodes)


def time_encoders():
    config = configure("trans-atag", size="paper")
    positions = config.backbone.grid**2
    visual = torch.randn(BATCH, 2, positions, config.encoder.width)
    for name in PAPER_GRAPHS:
        layout = GraphIndex(paper_graph(name))
        tuned = GraphEncoder(layout, positions, config.encoder)
        cpu.fit_to_cache(tuned)

        def ours(visual, tuned=tuned):
            with cpu.fast_operations(visual.device):
                return tuned(visual)

        forms = {
            "ours": ours,
            "DGL, batched": LiteralEncoder(tuned, DglAttention, batched=True),
            "DGL, loop": LiteralEncoder(tuned, DglAttention),
        }
        with torch.no_grad():
            first, *others = (form(visual).attributes for form in forms.values())
            torch.testing.assert_close(others, [first, first], atol=1e-3, rtol=1e-3)
        seconds = {
            label: cpu_seconds(lambda form=form: sum(part.sum() for part in form(visual)[1:5]), 3)
            for label, form in forms.items()
        }
        times = (f"{label} {s:.2f} s ({s / seconds['ours']:.2f}×)" for label, s in seconds.items())
        print(f"Encoder, {name} graph, {len(layout.owner)} attribute nodes:", "; ".join(times))


def time_gates():
    layout = GraphIndex(paper_graph("IU"))
    for size, batch in zip(SIZES, (BATCH, 1), strict=True):
        texts = [
            [
                token
                for length in SENTENCES[turn:] + SENTENCES[:turn]
                for token in (len(MARKS),) * length + (STOP,)
            ]
            for turn in range(batch)
        ]
        tokens = torch.tensor([[START, *text[:-1]] for text in texts])
        seconds = {}
        for gate in ("none", "sentence", "token"):
            config = configure("trans-atag", settings=[f"decoder.gate={gate}"], size=size)
            width = config.encoder.width
            with torch.no_grad():
                given = GraphEncoder(layout, 4, config.encoder)(torch.randn(batch, 2, 4, width))
            decoder = decoder_kind(config.decoder)(
                DecoderSpec(config.decoder, layout, 4, width, WORDS)
            )
            seconds[gate] = cpu_seconds(
                lambda d=decoder, g=given, t=tokens: d(t, d.start(g)).sum(),
                1 if gate == "token" else 3,
            )
        print(
            f"Gate, {size} size, {batch} reports of {tokens.shape[1]} tokens:",
            "; ".join(f"{gate} {s:.2f} s" for gate, s in seconds.items()),
            f"(token over sentence: {seconds['token'] / seconds['sentence']:.1f}×)",
        )


if __name__ == "__main__":
    parts = {"encoder": time_encoders, "gate": time_gates}
    for part in sys.argv[1:] or parts:
        parts[part]()
