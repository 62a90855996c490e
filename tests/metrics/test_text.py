"""The text metrics against pycocoevalcap, and against a published result."""

import json
import math
import random
import shutil

import numpy as np
import pytest

from atag import evaluation
from atag.errors import AtagError
from atag.metrics.nlg.meteor import meteor_command
from atag.metrics.nlg.ngrams import NGrams, _renumbered
from atag.metrics.nlg.overlap import Overlap, constant_bleu
from atag.metrics.nlg.tokenizers import named_tokenizer, words
from atag.metrics.pairs import Pairs
from atag.metrics.references import Corpus
from atag.metrics.scoring import score
from atag.metrics.settings import Settings

OVERLAP = ["bleu", "rouge_l", "cider"]
PUBLISHED = {
    "bleu_1": 0.4734129,
    "bleu_2": 0.3036227,
    "bleu_3": 0.2239906,
    "bleu_4": 0.1752435,
    "meteor": 0.1999062,
    "rouge_l": 0.3761141,
    "cider": 0.6941080,
}
WORDS = words("The no. Of lung lungs clear effusion effusions heart cardiac big large is was Ödem")
needs_java = pytest.mark.skipif(not shutil.which("java"), reason="METEOR needs Java")


def bare(metrics, **changes):
    return Settings(metrics=metrics, controls=False, resamples=0, **changes)


def random_pairs(seed):
    """Few words, so that n-grams repeat; with empty, short, equal and repeated reports."""
    generator = random.Random(seed)
    vocabulary = WORDS[: generator.randint(1, len(WORDS))]
    lengths = [0, 1, 2, 3, 4, 8, 20, 70, 140]
    texts = [" ".join(generator.choices(vocabulary, k=k)) for k in generator.choices(lengths, k=25)]
    size = generator.randint(1, 30)
    return [["no effusion .", *generator.choices(texts, k=size)] for _ in range(2)]


def peer(name, references, generated):
    module = pytest.importorskip(f"pycocoevalcap.{name}.{name}")
    sides = [{at: [text] for at, text in enumerate(side)} for side in (references, generated)]
    return getattr(module, name.title())().compute_score(*sides)


def assert_scores(card, key, corpus, each):
    assert card[key] == pytest.approx(corpus, abs=1e-9)
    assert card.systems[0].per_report[key] == pytest.approx(np.array(each), abs=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_overlap_equals_pycocoevalcap_per_corpus_and_per_report(seed):
    sides = random_pairs(seed)
    card = score(Pairs.of(*sides), bare(OVERLAP, tokenizer="none"))
    for order, expected in enumerate(zip(*peer("bleu", *sides), strict=True), 1):
        assert_scores(card, f"bleu_{order}", *expected)
    assert_scores(card, "rouge_l", *peer("rouge", *sides))
    assert_scores(card, "cider", *peer("cider", *sides))


@needs_java
def test_meteor_equals_pycocoevalcap_per_corpus_and_per_report():
    sides = [[text for seed in range(4) for text in random_pairs(seed)[side]] for side in (0, 1)]
    sides = [[" ".join(text.split()[:12]) for text in side] for side in sides]
    sides[0].append("there is no pleural effusion .")
    sides[1].append("no pleural effusions are seen .")
    expected = peer("meteor", *sides)
    assert_scores(score(Pairs.of(*sides), bare(["meteor"], tokenizer="none")), "meteor", *expected)
    assert expected[1][-1] == pytest.approx(0.348509, abs=1e-6)


def test_meteor_without_java_is_an_error_and_no_look_alike(monkeypatch, tmp_path):
    pytest.importorskip("pycocoevalcap")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(AtagError, match="needs Java"):
        meteor_command()


@pytest.mark.parametrize("metrics", [OVERLAP, pytest.param(["meteor"], marks=needs_java)])
def test_the_published_scores_of_cvt2distilgpt2(real_data, metrics):
    path = real_data / "keys" / "cvt2distilgpt2_pairs_scored.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    card = evaluation.score(path, bare(metrics))
    for key, values in card.systems[0].per_report.items():
        assert card[key] == pytest.approx(PUBLISHED[key], abs=1e-7)
        column = {"cider": "CIDEr"}.get(key, key.upper())
        assert values == pytest.approx(np.array([row[column] for row in rows]), abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_constant_bleu_is_the_corpus_bleu_of_one_repeated_report(seed):
    references, candidates = random_pairs(seed)
    ngrams = NGrams(references + candidates)
    rows = np.arange(len(references))
    overlap, ones = Overlap(ngrams, rows), np.ones((1, len(rows)))
    expected = [
        next(overlap.measures(np.full_like(rows, at), ["bleu"])).score(ones)
        for at in rows + len(rows)
    ]
    quick = constant_bleu(ngrams, rows, rows + len(rows))
    assert quick == pytest.approx([each["bleu_4"].item() for each in expected], abs=1e-3)


def test_the_default_tokenizer_keeps_full_stops_decimals_and_hyphens():
    text = "A 1.5 cm RIGHT-sided nodule, (new).No effusion/edema at T11. 2"
    assert " ".join(words(text)) == (
        "a 1.5 cm right-sided nodule new . no effusion edema at t11 . 2"
    )


def test_keys_too_wide_to_carry_their_places_are_numbered_alike():
    keys = np.random.default_rng(0).integers(50, size=300)
    (packed, kinds), (plain, same) = (_renumbered(keys.copy(), limit) for limit in (50, 1 << 60))
    assert (packed.tolist(), kinds) == (plain.tolist(), same)


def test_only_r2gens_protocol_cuts_references_and_hides_rare_words():
    training = ["No effusion. Clear lungs."] * 3 + ["Rare word."]
    reference, generated, _ = named_tokenizer("r2gen-iu", training)
    assert reference("1. No rare effusion.. 2. Clear") == "no <unk> effusion . clear ."
    assert generated("1.5 cm and/or T11. No <unk>.") == "15 cm andor t1no <unk> ."
    pairs = Pairs.of(["no effusion . " * 40] * 2, ["no effusion . " * 19 + "no effusion"] * 2)
    assert score(pairs, bare(["bleu"]))["bleu_1"] < 0.4
    assert score(pairs, bare(["bleu"], tokenizer="r2gen-iu"), Corpus(training))["bleu_1"] > 0.98
    with pytest.raises(AtagError, match="--corpus"):
        score(pairs, bare(["bleu"], tokenizer="r2gen-iu"))


def test_cider_of_a_single_pair_is_undefined():
    card = score(Pairs.of(["No effusion."], ["No effusion."]))
    assert math.isnan(card["cider"])
    answer = card.as_dict()
    assert answer["cider"] is answer["intervals"]["bleu_4"] is None
    assert answer["rouge_l"] == 1
    assert "undefined" in answer["notes"][0]
