import math

import numpy as np
import pytest

from atag.extract.chexpert import LABELS
from atag.extract.comparison import compares
from atag.metrics.clinical.chexpert import LABEL_SETS
from atag.metrics.clinical.labeler import Reports
from atag.metrics.pairs import Pairs
from atag.metrics.scoring import score
from atag.metrics.settings import Settings

NORMAL = "The lungs are clear. No pneumothorax."


def scores(references, generated, **changes):
    if isinstance(references, str):
        references, generated = [references], [generated]
    return score(Pairs.of(references, generated), Settings(controls=False, resamples=0, **changes))


def test_the_worked_example_of_the_atag_paper():
    card = scores(
        "Cardiomegaly. Pleural effusion. Atelectasis.",
        "Cardiomegaly. No pleural effusion. Pneumothorax.",
    )
    assert (card["radrqi.precision"], card["radrqi.recall"]) == pytest.approx((1 / 2, 1 / 3))
    assert card["radrqi.hits"] == 1
    # With credit of 0.7 for a finding without attributes, where the paper's figure counts 1.
    assert (card["mirqi.precision"], card["mirqi.recall"]) == pytest.approx((1, 0.7 / 1.7), 1e-5)


@pytest.mark.parametrize(
    ("reference", "generated", "expected"),
    [
        ("Small left pleural effusion.", "Small left pleural effusion.", 1),
        ("Cardiomegaly.", "The heart is enlarged.", 1),
        (NORMAL, NORMAL, 1),
        ("Small left pleural effusion.", "Left pleural effusion.", 5 / 6),
        ("Left pleural effusion.", "Small left pleural effusion.", 5 / 6),
        ("Small left pleural effusion.", "Small right pleural effusion.", 3 / 4),
        ("Left pleural effusion.", "Right pleural effusion.", 1 / 2),
        ("Left pleural effusion. The effusion is small.", "Small left pleural effusion.", 1),
        ("Cardiomegaly. Possible pneumonia.", "Cardiomegaly.", 1),
        ("Pneumonia.", "Possible pneumonia.", 0),
        ("Pneumonia.", "", 0),
        (NORMAL, "Pneumothorax.", 0),
    ],
)
def test_radrqi(reference, generated, expected):
    assert scores(reference, generated)["radrqi.f1"] == pytest.approx(expected)


def test_radrqi_forms_and_sweep():
    references = [
        "Cardiomegaly. Rib fracture. Scoliosis.",
        "Cardiomegaly. Scoliosis.",
        "Scoliosis.",
    ]
    card = scores(references, ["Cardiomegaly.", "Cardiomegaly.", NORMAL], top_k=2)
    assert card["radrqi.5.f1"] == 1
    assert card["radrqi.13.f1"] == pytest.approx(4 / 5)
    assert card["radrqi.f1"] == pytest.approx(4 / 7)
    assert card["radrqi.all.f1"] == pytest.approx(4 / 8)
    assert np.array(card["radrqi.sweep"]) == pytest.approx(np.array([[1, 0], [2, 4 / 7], [3, 0.5]]))
    assert card["radrqi.abnormalities"]["scoliosis"]["missed"] == 3


@pytest.mark.parametrize(
    ("reference", "generated", "expected"),
    [
        ("Cardiomegaly. Atelectasis.", "Cardiomegaly. Pneumonia.", 1),
        ("Small left pleural effusion.", "Left pleural effusion.", 1),
        ("Frontal view.", "Frontal view.", 1),
        ("Cardiomegaly. No pneumothorax.", "No pneumothorax.", 0.2),
    ],
)
def test_mirqi_gives_what_its_authors_function_gives(reference, generated, expected):
    assert scores(reference, generated)["mirqi.f1"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("uncertain", ["negative", "positive"])
def test_efficacy_equals_scikit_learns(uncertain):
    sklearn = pytest.importorskip("sklearn.metrics")
    labels = np.random.default_rng(0).choice([1, -1, 0], (2, 40, 14), p=[0.1, 0.05, 0.85])
    labels[..., 3] = 0
    pairs = Pairs(list(map(str, range(40))), *(Reports.of(["text"] * 40, side) for side in labels))
    card = score(pairs, Settings(metrics=["ce"], uncertain=uncertain, labeler="chexbert"))
    assert "|labeler:chexbert-" in card.signature
    for size, names in LABEL_SETS.items():
        sides = (labels > 0 if uncertain == "negative" else labels != 0)[
            ..., [LABELS.index(name) for name in names]
        ]
        for ours, theirs in {"micro": "micro", "macro": "macro", "per_report": "samples"}.items():
            expected = sklearn.precision_recall_fscore_support(
                *sides, average=theirs, zero_division=0
            )
            got = [card[f"ce.{size}.{ours}.{name}"] for name in ("precision", "recall", "f1")]
            assert got == pytest.approx(expected[:3])
        each = sklearn.f1_score(*sides, average=None, zero_division=0)
        assert card[f"ce.{size}.hits"] == (each > 0).sum()
    assert [row["support"] for row in card["ce.labels"].values()] == sides[0].sum(0).tolist()


def test_the_policy_for_uncertain_findings():
    sides = "Possible pneumonia.", "Pneumonia."
    assert scores(*sides)["ce.13.micro.f1"] == 0
    assert scores(*sides, uncertain="positive")["ce.13.micro.f1"] == 1


def test_an_empty_report_is_not_a_normal_one():
    card = scores([NORMAL, NORMAL], [NORMAL, ""])
    assert card["ce.14.micro.recall"] == card["rouge_l"] == 0.5
    assert math.isnan(card["ce.13.micro.f1"])
    assert "Empty reports in model: 1" in card.notes[0]


def test_a_wrapped_line_changes_no_score():
    texts = ["No effusion or\nPneumothorax. Small\r\n\r\nleft nodule.", "Heart is\n\tenlarged."]
    flat = [" ".join(text.split()) for text in texts]
    first, second = (score(Pairs.of(each, each[::-1])) for each in (texts, flat))
    assert first.to_frame().equals(second.to_frame()) and first.signature == second.signature


def test_keyword_and_side_accuracy():
    card = scores(
        ["Left pneumothorax.", "Bilateral effusions.", "Right nodule.", "Left mass.", "Left scar."],
        [
            "Right pneumothorax.",
            "Left effusion. Right effusion.",
            "Nodule.",
            "Left mass.",
            "No scar.",
        ],
    )
    assert (card["sides.accuracy"], card["sides.stated"]) == (2 / 3, 3 / 4)
    assert card["keywords.accuracy"] == 6 / 10


def test_a_users_lexicon_counts_and_changes_the_signature(tmp_path):
    lexicon = tmp_path / "terms.csv"
    lexicon.write_text("term,concept,kind\nzorble,pneumothorax,abnormality\n")
    plain, widened = (scores("Zorble.", "Pneumothorax.", lexicon=path) for path in (None, lexicon))
    assert (plain["radrqi.f1"], widened["radrqi.f1"]) == (0, 1)
    assert plain.signature != widened.signature


@pytest.mark.parametrize(
    "text",
    [
        "Stable cardiomegaly.",
        "As compared to the previous radiograph, there is no relevant change.",
        "in comparison with the study of ___ , the tube is higher .",
        "The effusion has slightly increased.",
        "The nodule is larger than on the prior.",
        "Similar to prior.",
        "Opacity is again seen.",
        "The tube has been removed.",
        "Recommend CT. Previously seen nodule is not visible.",
        "Unchanged nodule, for which CT is recommended.",
        "No change from the prior study.",
        "The effusion is smaller.",
    ],
)
def test_comparisons(text):
    assert compares(text)


@pytest.mark.parametrize(
    "text",
    [
        "Evidence of prior granulomatous disease and previous surgery.",
        "Scarring from prior infection.",
        "Degenerative changes of the spine. No acute bony change.",
        "Increased interstitial markings, right greater than left.",
        "The right hilum is dense compared to the left.",
        "No prior studies are available for comparison.",
        "Recommend comparison with prior films, or short interval follow-up.",
        "Follow-up is advised to document stability.",
    ],
)
def test_no_comparison(text):
    assert not compares(text)
