"""The fast forms against DGL and against slow transcriptions of the paper's equations."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from atag.model.classification_loss import ClassificationLoss
from atag.model.config import EncoderConfig
from atag.model.graph_attention import GraphAttention
from atag.model.hierarchical_attention import HierarchicalAttention
from atag.model.plan import Plan
from atag.model.visual import PLACE_GAIN


def sizes(layout):
    return [len(mask) for mask in layout.attribute_graphs]


def test_graph_attention_equals_dgl_in_outputs_and_gradients(layout):
    dgl = pytest.importorskip("dgl")
    ours = GraphAttention(layout.attribute_graphs, width=8, heads=2)
    theirs = dgl.nn.GATConv(8, 4, num_heads=2)
    with torch.no_grad():
        theirs.fc.weight.copy_(ours.project.weight)
        theirs.attn_l.copy_(ours.source)
        theirs.attn_r.copy_(ours.target)
        theirs.bias.copy_(ours.bias.normal_())
    joined = dgl.graph(tuple(torch.block_diag(*layout.attribute_graphs).nonzero().T))
    nodes = torch.randn(3, joined.num_nodes(), 8, requires_grad=True)

    expected = torch.stack([theirs(joined, study).flatten(1) for study in nodes])
    actual = ours(nodes)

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

    views = encoder.visual(features)[0]

    def convolve(conv, node, maps):
        biases = PLACE_GAIN * conv.habit[:, node]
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

    assert_close(given[0], torch.stack([torch.stack(abnormalities).mean(0), *abnormalities]))
    assert_close(given[1], torch.stack(attributes))


def test_loss_follows_equation_5(encoder, layout, graph, features):
    abnormalities = torch.tensor([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0] * 4, [0] * 4])
    attributes = torch.eye(5, len(graph.pairs), dtype=torch.bool)
    top, below = truth = Plan.of(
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

    loss = ClassificationLoss(layout, truth, EncoderConfig(abnormality_share=0.6))
    assert_close(loss(embedding, truth), expected)
    assert below[:, layout.global_nodes].nonzero().tolist() == [
        [0, 0],
        [1, 0],
        [2, 2],
        [3, 2],
        [4, 2],
    ]


def test_hierarchical_attention_follows_equations_6_to_8(layout):
    attention = HierarchicalAttention(layout, graph_width=8, query_width=6, width=5)
    z_a, z_b, queries = torch.randn(5, 8), torch.randn(len(layout.owner), 8), torch.randn(3, 6)

    def attend(level, w2, h, nodes):
        return (torch.tanh(level.query(h) + nodes @ w2.T) @ level.score).softmax(0) @ nodes

    def context(h):
        w2 = attention.attribute_key.weight
        graphs = [z_b, *z_b.split(sizes(layout))]
        c_b = torch.stack([attend(attention.attribute_score, w2, h, nodes) for nodes in graphs])
        w2 = torch.cat([attention.abnormality_key.weight, attention.summary_key.weight], dim=1)
        return attend(attention.abnormality_score, w2, h, torch.cat([z_a, c_b], dim=1))

    actual = attention(queries[None], attention.remember(z_a[None], z_b[None]))[0]
    assert_close(actual, torch.stack([context(h) for h in queries]))
