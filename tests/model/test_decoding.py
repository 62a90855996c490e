from itertools import product

import pytest
import torch
from torch.testing import assert_close

from atag.kg.ontology.lexicon import Lexicon
from atag.model.checklist import Checklist
from atag.model.config import SearchConfig
from atag.model.plan import Plan
from atag.model.search import beam_search
from atag.model.vocabulary import END, IMPRESSION, START, UNKNOWN, Vocabulary, words


def test_a_plan_holds_one_likely_attribute_of_each_type(graph, layout):
    abnormalities = torch.tensor([[0.1, 0.3, 0.8, 0.0]])  # nodule, cardiomegaly, effusion, scar
    pairs = torch.tensor([[0.1, 0.1, 0.5, 0.6, 0.3, 0.2, 0.0]])
    plan = Plan.predicted(layout, abnormalities, pairs, threshold=torch.tensor(0.25))
    assert plan.abnormalities[0].tolist() == [False, False, True, True, False]
    planned = plan.attributes[0, layout.pair_nodes].nonzero()
    assert [graph.pairs[pair] for pair in planned] == [("effusion", "right")]


def test_an_abnormality_is_pending_until_a_sentence_has_asserted_it(checklist, vocabulary):
    tokens = vocabulary.encode("No nodule. Nodule.", "Cardiomegaly. Nodule.")
    # nodule, cardiomegaly, effusion, scar: for how many tokens each is pending
    assert checklist.pending(tokens).sum(0).tolist() == [5, 8, 0, 0]


def test_only_a_planned_side_may_be_named(graph):
    vocabulary = Vocabulary.learn(["Left right bibasilar effusion."], min_count=1)
    pairs = torch.tensor([[pair == ("effusion", "right") for pair in graph.pairs]])
    forbidden = Checklist(graph, Lexicon.builtin(), vocabulary).forbidden(pairs)[0]
    assert vocabulary.decode(forbidden.nonzero()[3:, 0].tolist()) == "Bibasilar left."


def test_cached_steps_equal_teacher_forcing(given, decoder):
    studies, tokens, pending = given(5), torch.randint(9, (5, 4)), torch.rand(5, 4, 4) < 0.5
    states = decoder.start(*studies)
    steps = [decoder(tokens[:, [t]], pending[:, [t]], states) for t in range(4)]
    assert_close(torch.cat(steps, dim=1), decoder(tokens, pending, decoder.start(*studies)))


@torch.no_grad()
def test_a_wide_beam_finds_the_best_text(given, decoder, checklist):
    sayable = range(IMPRESSION, 9)
    texts = [[*text, END] for length in range(4) for text in product(sayable, repeat=length)]
    texts += [list(text) for text in product(sayable, repeat=4)]
    embedding, plan = given(1)
    plan.abnormalities[:] = torch.tensor([False, True, True, False, False])

    def rank(text):
        tokens = [START, *text[:-1]]
        pending = checklist.pending(tokens)
        pending = plan.abnormalities[:, 1:] & (pending | ~pending[0])
        logits = decoder(torch.tensor([tokens]), pending[None], decoder.start(embedding, plan))[0]
        return logits.log_softmax(-1)[range(len(text)), text].mean() - 2 * pending[-1].sum()

    expected = [token for token in max(texts, key=rank) if token != END]
    config = SearchConfig(beams=len(texts), omission_penalty=2)
    assert beam_search(decoder, embedding, plan, checklist, config) == [expected]
    assert checklist.pending([START, *expected]).any(), "it should assert a planned finding"


@pytest.mark.parametrize("beams", [1, 3])
@torch.no_grad()
def test_a_study_gets_the_same_text_alone_and_in_a_batch(given, decoder, checklist, beams):
    studies, config = given(40), SearchConfig(beams=beams)
    pending = studies[1].abnormalities[:, None, 1:]
    first = decoder(torch.full((40, 1), START), pending, decoder.start(*studies))[:, 0]
    decoder.word_bias[END] = (first[:, IMPRESSION:].amax(1) - first[:, END]).median() + 0.3

    together = beam_search(decoder, *studies, checklist, config)

    alone = [[x._make(part[i : i + 1] for part in x) for x in studies] for i in range(40)]
    assert together == [beam_search(decoder, *study, checklist, config)[0] for study in alone]
    assert len({len(text) for text in together}) > 1, "some must end before others"


@torch.no_grad()
def test_the_unknown_word_is_never_written(given, decoder, checklist):
    decoder.word_bias[UNKNOWN] = 20
    texts = beam_search(decoder, *given(5), checklist, SearchConfig())
    assert not any(UNKNOWN in text for text in texts)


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
    assert vocabulary.tokens[IMPRESSION + 1 :] == [".", ",", "mm", "nodule"]


def test_tokens_come_back_as_prose_without_repeats():
    vocabulary = Vocabulary.learn(["No effusion, no edema. Normal chest."], min_count=1)
    ids = vocabulary.encode("NO EFFUSION, NO EDEMA. Normal chest", "Normal chest. " * 2)
    assert vocabulary.decode(ids[1:-1]) == "No effusion, no edema. Normal chest. Normal chest."
