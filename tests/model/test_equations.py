"""The fast forms against DGL and against slow transcriptions of the paper's equations."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from atag.model import cpu
from atag.model.config import DecoderConfig, EncoderConfig
from atag.model.data.labels import NodeTargets, Targets
from atag.model.decoders.base import DecoderSpec
from atag.model.decoders.gate import GraphGate
from atag.model.decoders.gated_transformer import TokenGatedTransformer
from atag.model.decoders.hierarchical_attention import HierarchicalAttention
from atag.model.decoders.sentence_lstm import GatedSentenceLSTM
from atag.model.decoders.tokenizer import START, STOP
from atag.model.encoders.gat import GraphAttention, Group
from atag.model.encoders.graph import POSITION_GAIN, GraphEncoder
from atag.model.training.loss import ClassificationLoss


def sizes(layout):
    return [len(mask) for mask in layout.attribute_graphs]


def test_graph_attention_equals_dgl_in_outputs_and_gradients(layout):
    dgl = pytest.importorskip("dgl", reason="needs DGL, which has no build past Python 3.11")
    ours = GraphAttention(width=8, heads=2)
    theirs = dgl.nn.GATConv(8, 4, num_heads=2)
    with torch.no_grad():
        theirs.fc.weight.copy_(ours.project.weight)
        theirs.attn_l.copy_(ours.source)
        theirs.attn_r.copy_(ours.target)
        theirs.bias.copy_(ours.bias.normal_())
    joined = dgl.graph(tuple(torch.block_diag(*layout.attribute_graphs).nonzero().T))
    nodes = torch.randn(3, joined.num_nodes(), 8, requires_grad=True)

    expected = torch.stack([theirs(joined, study).flatten(1) for study in nodes])
    actual = ours(nodes, Group(layout.attribute_graphs))

    assert_close(actual, expected)
    assert_close(
        torch.autograd.grad(actual.square().sum(), [nodes, ours.project.weight]),
        torch.autograd.grad(expected.square().sum(), [nodes, theirs.fc.weight]),
        atol=1e-4,
        rtol=1e-4,
    )


def test_spatial_attention_follows_equations_1_and_3(encoder, layout, features):
    given = []
    for level in (encoder.abnormality_nodes, encoder.attribute_nodes):
        level.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0][0]))
    encoder(features)

    views = features[0] + POSITION_GAIN * encoder.position_embedding

    def convolve(conv, node, maps):
        biases = POSITION_GAIN * conv.position_bias[:, node]
        return [(f @ conv.filters[node] + b).softmax(0) for f, b in zip(maps, biases, strict=True)]

    def attended(alphas):
        return torch.cat([alpha @ view for alpha, view in zip(alphas, views, strict=True)])

    abnormalities, attributes = [], []
    for node in range(layout.abnormality_count):
        alphas = convolve(encoder.abnormality_attention, node, views)
        abnormalities.append(attended(alphas))
        focused = [len(a) * a[:, None] * view for a, view in zip(alphas, views, strict=True)]
        for attribute in (layout.owner == node).nonzero()[:, 0]:
            attributes.append(attended(convolve(encoder.attribute_attention, attribute, focused)))

    with_global = torch.stack([torch.stack(abnormalities).mean(0), *abnormalities])
    assert_close(given[0], encoder.abnormality_nodes.project(with_global))
    assert_close(given[1], encoder.attribute_nodes.project(torch.stack(attributes)))


def test_groups_of_graphs_give_what_one_does(encoder, layout, features, monkeypatch):
    monkeypatch.setattr(cpu, "GROUP_NODES", 4)
    apart = GraphEncoder(layout, 9, EncoderConfig(width=8, heads=2, caution=0))
    apart.load_state_dict(encoder.state_dict())
    cpu.fit_to_cache(apart)
    assert (len(encoder.attribute_nodes.groups), len(apart.attribute_nodes.groups)) == (1, 3)
    assert_close(apart(features), encoder(features))


def test_onednn_gives_the_same_outputs_and_gradients(encoder, features):
    def outputs_and_gradients():
        outputs = encoder(features)[1:5]
        loss = sum(part.square().mean() for part in outputs)
        return *outputs, *torch.autograd.grad(loss, list(encoder.parameters()))

    with cpu.fast_operations(torch.device("cpu")):
        expected = outputs_and_gradients()
    assert_close(outputs_and_gradients(), expected, atol=1e-4, rtol=1e-4)


def test_loss_follows_equation_5(encoder, layout, graph, features):
    abnormalities = torch.tensor([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0] * 4, [0] * 4])
    attributes = torch.eye(5, len(graph.pairs), dtype=torch.bool)
    top, below = truth = NodeTargets.of(
        layout, abnormalities.sum(1) == 0, abnormalities.bool(), attributes
    )
    embedding = encoder(features)._replace(
        abnormality_logits=torch.randn(top.shape), attribute_logits=torch.randn(below.shape)
    )

    def weights(labels):
        return (~labels).sum(0) / labels.sum(0).clamp(min=1)

    def weighted(logits, labels):
        hit, miss = functional.logsigmoid(logits), functional.logsigmoid(-logits)
        return -torch.where(labels, weights(labels) * hit, miss).mean()

    betas = weights(top)[1:] / weights(top)[1:].square().sum().sqrt()
    split = (embedding.attribute_logits.split(sizes(layout), 1), below.split(sizes(layout), 1))
    attribute_loss = sum(b * weighted(x, y) for b, x, y in zip(betas, *split, strict=True))
    expected = 0.6 * weighted(embedding.abnormality_logits, top) + 0.4 * attribute_loss

    known = NodeTargets(*(torch.ones_like(part) for part in truth))
    targets = Targets(truth, known, torch.zeros(5, dtype=torch.long))
    loss = ClassificationLoss(
        layout, [targets], EncoderConfig(abnormality_share=0.6, balance=1, conditional=False)
    )
    assert_close(loss(embedding, targets), expected)
    assert below[:, layout.global_nodes].nonzero().tolist() == [
        [0, 0],
        [1, 0],
        [2, 2],
        [3, 2],
        [4, 2],
    ]


def literal_attention(attention, h, z_a, z_b):
    """Equations 6 to 8 for one query: the context, and each node's own for the gate."""

    def weigh(level, w2, nodes):
        return (torch.tanh(level.query(h) + nodes @ w2.T) @ level.score).softmax(0)

    graphs = [z_b, *z_b.split(sizes(attention.layout))]
    w2 = attention.attribute_key.weight
    c_b = torch.stack([weigh(attention.attribute_score, w2, nodes) @ nodes for nodes in graphs])
    w2 = torch.cat([attention.abnormality_key.weight, attention.summary_key.weight], dim=1)
    joined = torch.cat([z_a, c_b], dim=1)
    zeta = weigh(attention.abnormality_score, w2, joined)
    return zeta @ joined, zeta[:, None] * z_a, c_b[1:]


def literal_gate(gate, h, z, c):
    """Equations 10 to 12."""
    first, _, second = gate.feed_forward
    w1_input, w1_forget = gate.from_hidden.weight.T.chunk(2, dim=1)
    w2_input, w2_forget = gate.from_nodes.weight.T.chunk(2, dim=1)
    z_hat = second(functional.gelu(first(z + c))) + z + c
    big_h = h.expand(len(z), -1)
    o_forget = big_h @ w1_forget + torch.tanh(z) @ w2_forget
    o_input = big_h @ w1_input + torch.tanh(z) @ w2_input
    return torch.sigmoid(o_input) * z + torch.sigmoid(o_forget) * torch.tanh(z_hat)


def literal_gates(gate, h, z_a, z_b, c_a, c_b):
    """Equations 15 and 20, one attribute graph at a time."""
    graphs = zip(z_b.split(sizes(gate.layout)), c_b, strict=True)
    return (
        literal_gate(gate.abnormality_gate, h, z_a, c_a),
        torch.cat([literal_gate(gate.attribute_gate, h, nodes, c) for nodes, c in graphs]),
    )


def gated(kind, layout, gate):
    config = DecoderConfig(source="attributes", gate=gate, width=12, heads=2, dropout=0)
    return kind(DecoderSpec(config, layout, positions=9, encoder_width=8, words=9))


def assert_same_with_gradients(actual, expected, module):
    assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    direction, weights = torch.randn_like(actual), list(module.parameters())
    ours, literal = (
        torch.autograd.grad(output, weights, direction, retain_graph=True, materialize_grads=True)
        for output in (actual, expected)
    )
    assert_close(ours, literal, atol=1e-3, rtol=1e-3)


def test_hierarchical_attention_and_the_gate_follow_equations_6_to_12(layout):
    attention = HierarchicalAttention(layout, graph_width=8, query_width=6, width=5)
    gate = GraphGate(layout, hidden_width=6, width=8)
    z_a, z_b, queries = torch.randn(5, 8), torch.randn(len(layout.owner), 8), torch.randn(3, 6)
    sets = (z_a[None], z_b[None])
    literal = [literal_attention(attention, h, z_a, z_b) for h in queries]

    contexts = attention(queries[None], sets, attention.keys(sets))[0]
    assert_same_with_gradients(contexts, torch.stack([c for c, _, _ in literal]), attention)

    weights = attention.weigh(queries[None, :1], attention.keys(sets))
    assert_same_with_gradients(
        torch.cat(gate(queries[None, :1], sets, weights), dim=1)[0],
        torch.cat(literal_gates(gate, queries[0], z_a, z_b, *literal[0][1:])),
        gate,
    )


def test_the_gated_lstm_follows_equations_13_to_16(encoder, layout, features):
    decoder = gated(GatedSentenceLSTM, layout, "sentence")
    embedding = encoder(features[:1])
    sentences = [[START, 6, 7], [STOP, 8], [STOP, 7, 7, 6]]

    (z_a,), (z_b,) = decoder.source(embedding)
    h_s, cell, expected = decoder.first(torch.cat([z_a.mean(0), z_b.mean(0)])).tanh(), None, []
    for sentence in sentences:
        c, c_a, c_b = literal_attention(decoder.attention, h_s, z_a, z_b)
        h_s, cell = decoder.topic_lstm(c, (h_s, torch.zeros(12) if cell is None else cell))
        guide = decoder.guide(torch.cat([h_s, c]))
        given = [torch.cat([decoder.embed(torch.tensor(word)), guide]) for word in sentence]
        h_w = decoder.word_lstm(torch.stack(given))[0]
        expected.append(h_w)
        score = decoder.word_score
        zeta = (torch.tanh(score.query(h_w[-1]) + decoder.word_key(h_w)) @ score.score).softmax(0)
        big_h = decoder.merge(torch.cat([h_s, zeta @ h_w]))
        z_a, z_b = literal_gates(decoder.gate, big_h, z_a, z_b, c_a, c_b)

    tokens = torch.tensor([[word for sentence in sentences for word in sentence]])
    actual = decoder.read(tokens, decoder.start(embedding))[0]
    assert_same_with_gradients(actual, torch.cat(expected), decoder)


def test_the_token_gate_follows_equations_17_to_20(encoder, layout, features):
    decoder = gated(TokenGatedTransformer, layout, "token")
    embedding, tokens = encoder(features[:1]), torch.tensor([START, 6, STOP, 7])

    (z_a,), (z_b,) = decoder.source(embedding)
    earlier, expected = {layer: [] for layer in decoder.layers}, []
    for t, token in enumerate(tokens):
        h = decoder.embed(token) + decoder.positions[t]
        for layer in decoder.layers:
            earlier[layer].append(layer.self_norm(h))
            x, mha = torch.stack(earlier[layer]), layer.self_attention
            q = mha.query(x[-1]).view(2, 6)
            k, v = (part.view(-1, 2, 6) for part in mha.key_and_value(x).chunk(2, dim=1))
            heads = [(k[:, i] @ q[i] / 6**0.5).softmax(0) @ v[:, i] for i in range(2)]
            h = h + layer.merge_self(torch.cat(heads))
            for _ in range(3):
                c, c_a, c_b = literal_attention(layer.attention, layer.query_norm(h), z_a, z_b)
                h = h + layer.merge_context(c)
                h = h + layer.feed_forward(layer.feed_norm(h))
                z_a, z_b = literal_gates(decoder.gate, decoder.norm(h), z_a, z_b, c_a, c_b)
        expected.append(h)

    actual = decoder.read(tokens[None], decoder.start(embedding))[0]
    assert_same_with_gradients(actual, torch.stack(expected), decoder)
