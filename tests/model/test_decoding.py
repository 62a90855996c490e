from itertools import product

import pytest
import torch
from torch.testing import assert_close

from atag.model.config import SearchConfig
from atag.model.plan import Plan
from atag.model.search import beam_search
from atag.model.vocabulary import END, IMPRESSION, START, UNKNOWN, Vocabulary, words


def test_a_plan_holds_one_likely_attribute_of_each_type(graph, layout):
    abnormalities = torch.tensor([[0.1, 0.3, 0.8, 0.0]])  # nodule, cardiomegaly, effusion, scar
    pairs = torch.tensor([[0.1, 0.1, 0.5, 0.6, 0.3, 0.2, 0.0]])
    plan = Plan.predicted(layout, abnormalities, pairs, threshold=0.25)
    assert plan.abnormalities[0].tolist() == [False, False, True, True, False]
    planned = plan.attributes[0, layout.pair_nodes].nonzero()
    assert [graph.pairs[pair] for pair in planned] == [("effusion", "right")]


def test_cached_steps_equal_teacher_forcing(given, decoder):
    studies, tokens = given(5), torch.randint(9, (5, 4))
    states = decoder.start(*studies)
    steps = torch.cat([decoder(token, states) for token in tokens.split(1, dim=1)], dim=1)
    assert_close(steps, decoder(tokens, decoder.start(*studies)))


@torch.no_grad()
def test_a_wide_beam_finds_the_likeliest_text(given, decoder):
    sayable = range(IMPRESSION, 9)
    texts = [[*text, END] for length in range(4) for text in product(sayable, repeat=length)]
    texts += [list(text) for text in product(sayable, repeat=4)]
    studies = given(1)

    def likelihood(text):
        logits = decoder(torch.tensor([[START, *text[:-1]]]), decoder.start(*studies))[0]
        return logits.log_softmax(-1)[range(len(text)), text].mean()

    expected = [token for token in max(texts, key=likelihood) if token != END]
    assert beam_search(decoder, *studies, SearchConfig(beams=len(texts))) == [expected]


@pytest.mark.parametrize("beams", [1, 3])
@torch.no_grad()
def test_a_study_gets_the_same_text_alone_and_in_a_batch(given, decoder, beams):
    studies = given(40)
    first = decoder(torch.full((40, 1), START), decoder.start(*studies))[:, 0]
    decoder.word_bias[END] = (first[:, IMPRESSION:].amax(1) - first[:, END]).median() + 0.3
    config = SearchConfig(beams=beams)

    together = beam_search(decoder, *studies, config)

    alone = [[x._make(part[i : i + 1] for part in x) for x in studies] for i in range(40)]
    assert together == [beam_search(decoder, *study, config)[0] for study in alone]
    assert len({len(text) for text in together}) > 1, "some must end before others"


@torch.no_grad()
def test_the_unknown_word_is_never_written(given, decoder):
    decoder.word_bias[UNKNOWN] = 20
    assert not any(UNKNOWN in t for t in beam_search(decoder, *given(5), SearchConfig()))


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
    vocabulary = Vocabulary.learn(reports, min_count=3)
    assert vocabulary.tokens[IMPRESSION + 1 :] == [",", ".", "mm", "nodule"]


def test_tokens_come_back_as_prose_without_repeats():
    vocabulary = Vocabulary.learn(["No effusion, no edema. Normal chest."], min_count=1)
    ids = vocabulary.encode("NO EFFUSION, NO EDEMA. Normal chest", "Normal chest. " * 2)
    assert vocabulary.decode(ids[1:-1]) == "No effusion, no edema. Normal chest. Normal chest."
