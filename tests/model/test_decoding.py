from itertools import product

import pytest
import torch
from torch.testing import assert_close

from atag.model.blocks import decoder_kind
from atag.model.config import SearchConfig
from atag.model.decoders.base import DecoderSpec
from atag.model.decoders.beam_search import beam_search
from atag.model.decoders.tokenizer import (
    END,
    IMPRESSION,
    PAD,
    START,
    STOP,
    UNKNOWN,
    Tokenizer,
    words,
)
from atag.model.encoders.graph import Embedding
from atag.model.presets import PRESETS, configure

SMALL = ["decoder.width=12", "decoder.heads=2", "decoder.max_tokens=12"]
CONFIGS = {p: configure(p, settings=SMALL, size="small").decoder for p in PRESETS if p != "planned"}
CONFIGS["token gate"] = configure(
    "trans-atag", None, [*SMALL, "decoder.gate=token"], "small"
).decoder
# Sentences of unlike lengths and numbers, an empty one, and padding.
TEXTS = torch.tensor(
    [
        [START, 6, 7, STOP, 8, STOP, IMPRESSION, 6, STOP, END],
        [START, 6, 7, 8, 8, 7, 6, 6, 7, 8],
        [START, STOP, STOP, 7, STOP, END, PAD, PAD, PAD, PAD],
        [START, IMPRESSION, END, PAD, PAD, PAD, PAD, PAD, PAD, PAD],
    ]
)


@pytest.fixture(params=CONFIGS)
def decoder(request, layout, encoder):
    config = CONFIGS[request.param]
    return decoder_kind(config)(DecoderSpec(config, layout, 9, 8, words=9)).eval()


@pytest.fixture
def given(encoder):
    return lambda count: encoder(3 * torch.randn(count, 2, 9, 8))


@torch.no_grad()
def test_steps_equal_teacher_forcing(given, decoder):
    studies, real = given(len(TEXTS)), TEXTS != PAD
    state = decoder.start(studies)
    steps = torch.cat([decoder(token, state) for token in TEXTS.split(1, dim=1)], dim=1)
    assert_close(steps[real], decoder(TEXTS, decoder.start(studies))[real], atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_no_token_sees_a_later_one_and_each_sees_the_study(given, decoder):
    studies, changed = given(2), TEXTS[:2].clone()
    changed[:, 5:] = torch.tensor([7, STOP, 8, STOP, 6])
    before, after = (decoder(tokens, decoder.start(studies)) for tokens in (TEXTS[:2], changed))
    assert_close(before[:, :5], after[:, :5])
    assert not torch.allclose(before[:, 5], after[:, 5])
    assert not torch.allclose(before[:, 0], decoder(TEXTS[:2], decoder.start(given(2)))[:, 0])


@torch.no_grad()
def test_a_wide_beam_finds_the_best_text(given, decoder):
    sayable = range(IMPRESSION, 9)
    texts = [[*text, END] for length in range(3) for text in product(sayable, repeat=length)]
    texts += [list(text) for text in product(sayable, repeat=3)]
    study = given(1)
    padded = torch.tensor([[START, *text, PAD, PAD][:4] for text in texts])
    many = Embedding(*(part.expand(len(texts), *part.shape[1:]) for part in study))
    scores = decoder(padded[:, :-1], decoder.start(many)).log_softmax(-1)
    ranks = [scores[row, range(len(text)), text].mean() for row, text in enumerate(texts)]

    (found,) = beam_search(
        decoder, decoder.start(study), 1, 3, SearchConfig(beams=len(texts), length_penalty=1)
    )
    assert found[0] == [token for token in texts[torch.stack(ranks).argmax()] if token != END]


@torch.no_grad()
def test_a_study_gets_the_same_text_alone_and_in_a_batch(given, decoder):
    def search(studies):
        count, config = len(studies.visual), SearchConfig(beams=2)
        return beam_search(decoder, decoder.start(studies), count, 6, config)

    studies = given(6)
    decoder.word_bias[[END, STOP, UNKNOWN]] = torch.tensor([1.0, 1.0, 3.0])
    together = search(studies)
    alone = [search(Embedding(*(part[i : i + 1] for part in studies)))[0] for i in range(6)]
    assert together == alone
    assert not any(UNKNOWN in text for beams in together for text in beams)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. No effusion. 2.Mild edema", "no effusion . mild edema ."),
        ("A 1.5 cm nodule at T11. No mass.", "a 1.5 cm nodule at t11 . no mass ."),
        ("Left-sided tube,and/or\nline.", "left-sided tube , and/or line ."),
        ("", ""),
    ],
)
def test_words(text, expected):
    assert " ".join(words(text)) == expected


def test_vocabulary_leaves_out_rare_words_numbers_redactions_and_comparisons():
    reports = ["Stable 12 mm XXXX nodule, unchanged."] * 3 + ["Rare rare rare."]
    vocabulary = Tokenizer.learn(reports, min_count=3)
    assert vocabulary.tokens[IMPRESSION + 1 :] == (".", ",", "mm", "nodule")


def test_tokens_come_back_as_prose_without_repeats():
    vocabulary = Tokenizer.learn(["No effusion, no edema. Normal chest."], min_count=1)
    ids = vocabulary.encode("NO EFFUSION, NO EDEMA. Normal chest", "Normal chest. " * 2)
    assert vocabulary.decode(ids[1:-1]) == [
        ("findings", "No effusion, no edema."),
        ("findings", "Normal chest."),
        ("impression", "Normal chest."),
    ]
