"""What makes the papers' decoders write findings: salience, guidance and limits on the search."""

import pytest
import torch
from msgspec.structs import replace
from torch.nn import functional
from torch.testing import assert_close

from atag.kg.ontology.lexicon import Lexicon
from atag.model.blocks import decoder_kind
from atag.model.config import DecoderConfig, SearchConfig
from atag.model.decoders.base import Decoder, DecoderSpec, State
from atag.model.decoders.beam_search import beam_search
from atag.model.decoders.free_writer import FreeWriter
from atag.model.decoders.gate import Gate
from atag.model.decoders.guidance import PLAUSIBLE, Guidance, emptied
from atag.model.decoders.salience import Mention, Salience
from atag.model.decoders.tokenizer import END, IMPRESSION, MARKS, START, Tokenizer
from atag.model.planned.report_plan import PlannedFinding, ReportPlan
from atag.model.run import Run
from atag.model.training.search_choice import GAMMAS
from atag.training import train


@pytest.fixture
def decoder(layout):
    config = DecoderConfig(
        kind="transformer", source="attributes", gate="sentence", width=12, heads=2, salience=True
    )
    decoder = decoder_kind(config)(DecoderSpec(config, layout, 9, 8, words=12)).eval()
    decoder.word_bias.data[END] = -20  # so that texts run to their limit
    return decoder


def test_guidance_favours_what_the_study_adds_but_only_once():
    given = torch.tensor([[[0.6, 0.4, 0.6 / 2 / torch.e**PLAUSIBLE]]]).log()
    usual = torch.tensor([[[0.9, 0.1, 1e-9]]]).log()
    guidance = Guidance(empty=None, weight=1.0)
    odds = torch.tensor([0.6**2 / 0.9, 0.4**2 / 0.1, 0])
    fresh = guidance.apply(given, usual, texts=torch.tensor([[[0]]]))
    assert_close(fresh.exp()[0, 0], odds / odds.sum())
    odds[1] = 0.4
    again = guidance.apply(given, usual, texts=torch.tensor([[[1]]]))
    assert_close(again.exp()[0, 0], odds / odds.sum())


@torch.no_grad()
def test_an_emptied_study_tells_only_whether_it_is_normal(decoder, encoder, features, graph):
    reports = [[Mention(0, ["left"])], [Mention(2, [])], [], [], []]
    marked = Salience(graph).marked(encoder(features), reports)
    embedding = emptied(marked, torch.tensor([True, True, True, False, False]))
    logits = decoder(torch.full((5, 1), START), decoder.start(embedding))
    assert_close(logits[0], logits[1])
    assert not torch.allclose(logits[1], logits[2]) and not torch.allclose(logits[3], logits[4])


def test_salience_marks_just_the_nodes_that_are_mentioned(encoder, features, graph, layout):
    reports = [[Mention(2, ["right", "not a node"]), Mention(3, [])], []]
    marked = Salience(graph).marked(encoder(features[:2]), reports)
    assert (marked.abnormality_logits > 0).nonzero().tolist() == [[0, 3], [0, 4], [1, 0]]
    pairs = marked.attribute_logits[:, layout.pair_nodes] > 0
    assert pairs.nonzero().tolist() == [[0, graph.pairs.index(("effusion", "right"))]]


@torch.no_grad()
def test_the_findings_do_not_end_before_their_least_length(decoder, encoder, features):
    decoder.word_bias.data[[IMPRESSION, END]] = torch.tensor([20.0, 40.0])
    state = decoder.start(encoder(features))
    found = beam_search(decoder, state, len(features), 20, SearchConfig(beams=1, min_tokens=7))
    assert {len(texts[0]) for texts in found} == {7}


@pytest.mark.parametrize("beams", [1, 3])
@torch.no_grad()
def test_no_study_affects_another_and_no_run_of_tokens_repeats(decoder, encoder, features, beams):
    def search(features, no_repeats):
        embedding, config = encoder(features), SearchConfig(beams=beams, no_repeats=no_repeats)
        guidance = Guidance(decoder.start(emptied(embedding)), 1.5)
        found = beam_search(decoder, decoder.start(embedding), len(features), 20, config, guidance)
        return [texts[0] for texts in found]

    def repeats(text):
        runs = list(zip(text, text[1:], text[2:], strict=False))
        return len(set(runs)) < len(runs)

    texts = search(features, 3)
    assert texts == [search(study[None], 3)[0] for study in features]
    assert not any(map(repeats, texts))
    assert any(map(repeats, search(features, 0)))


@pytest.mark.parametrize(("inertia", "is_kept"), [(0, False), (6, True)])
@torch.no_grad()
def test_only_with_inertia_does_the_graph_outlast_a_sentence_of_token_gates(inertia, is_kept):
    torch.manual_seed(0)
    gate, first = Gate(8, 8, inertia), torch.randn(1, 200, 8)
    nodes = first
    for _ in range(20):
        nodes = gate(torch.randn(1, 1, 8), nodes, torch.zeros_like(nodes))
    assert (functional.cosine_similarity(nodes, first, dim=-1).mean() > 0.95) == is_kept


def test_a_run_keeps_the_guidance_that_it_chose_or_was_given(snapshot, quick_settings, tmp_path):
    def guidance(name, *settings):
        settings = [*quick_settings, *settings]
        run = train(
            snapshot=snapshot,
            preset="trans-ag",
            max_steps=2,
            settings=settings,
            out=tmp_path / name,
        )
        return float(Run.load(run).model.writer.guidance)

    assert guidance("chosen") in GAMMAS
    assert guidance("plain", "search.guidance=0") == 0


class Reluctant(Decoder):
    """Writes one word. Marked nodes make a finding likelier, though never the likeliest."""

    def start(self, embedding):
        return State({"marked": (embedding.abnormality_logits[:, 1:].amax(1).sigmoid(),)})

    def forward(self, tokens, state):
        gains = torch.tensor([0, 0.6, 1.0])
        first = torch.full((len(tokens), len(self.words)), -20.0)
        first[:, -3:] = torch.tensor([0.0, -0.7, -4.5]).addcmul(state["marked"][0][:, None], gains)
        last = 40.0 * functional.one_hot(torch.tensor(END), len(self.words))
        return first.where(tokens == START, last)[:, None]


def test_each_study_gets_the_least_guidance_that_states_its_plan(encoder, features, graph, layout):
    lexicon, config = Lexicon.builtin(), DecoderConfig(kind="transformer", source="abnormalities")
    nodule = replace(graph.abnormalities[0], concept=lexicon.ids_by_name()["nodule"])
    graph = replace(graph, abnormalities=(nodule, *graph.abnormalities[1:]))
    tokenizer = Tokenizer([*MARKS, "normal", "nodule", "pneumonia"])
    decoder = Reluctant(DecoderSpec(config, layout, 9, 8, len(tokenizer)))
    writer = FreeWriter(
        graph, lexicon, decoder, tokenizer, replace(config, salience=True), SearchConfig()
    )
    plans = [ReportPlan(), ReportPlan((PlannedFinding("nodule"),))]

    def written(gamma):
        search = SearchConfig(beams=1, guidance=gamma)
        return [report[0][1] for report in writer.decode(encoder(features[:2]), plans, search)]

    assert written(0) == ["Normal.", "Normal."]
    assert written(16) == ["Normal.", "Nodule."]
