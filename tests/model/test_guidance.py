"""Guidance, the bar on repeats, and the weighting of sentences that state findings."""

import pytest
import torch
from torch.testing import assert_close

from atag.model.blocks import decoder_kind
from atag.model.config import DecoderConfig, SearchConfig
from atag.model.decoders.base import DecoderSpec
from atag.model.decoders.beam_search import beam_search
from atag.model.decoders.guidance import PLAUSIBLE, Guidance, emptied
from atag.model.decoders.tokenizer import END, START
from atag.model.run import Run
from atag.model.training.report_phase import GAMMAS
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
def test_an_emptied_study_tells_the_decoder_nothing(decoder, encoder, features):
    embedding = emptied(encoder(features), torch.tensor([True, True, False, False, False]))
    logits = decoder(torch.full((5, 1), START), decoder.start(embedding))
    assert_close(logits[0], logits[1])
    assert not torch.allclose(logits[2], logits[3])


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
