"""What must hold for any text."""

import random
import sys
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from atag.extract.extractor import Extractor
from atag.extract.grammar.symbols import cue_meanings
from atag.extract.sections import findings_and_impression
from atag.kg.ontology.lexicon import Lexicon
from tests.extract.cases import read_cases
from tests.extract.test_cases import GROUPS

SENTENCES = [
    case["text"]
    for group in GROUPS
    if group.stem != "skipped"
    for case in read_cases(group)
    if case["text"].endswith(".") and "\n" not in case["text"] and " - " not in case["text"]
    if "FINDINGS AND" not in case["text"]  # a header that is wrapped is another header
]
PIECES = [*Lexicon.builtin().terms, *cue_meanings()]
MARKS = [".", ",", ":", "\n", "\n\n", "(", "?", "FINDINGS:", "History:", "Left:", "and", "İ", "ß"]
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def meaning(findings):
    return [(finding.concept, finding.status, finding.attributes) for finding in findings]


def check_spans(extractor, text):
    for finding in extractor.findings(text):
        assert 0 <= finding.start < finding.end <= len(text)
        assert text[finding.start : finding.end] == text[finding.start : finding.end].strip()
    findings_and_impression(text)


@seeded
@given(st.text())
def test_any_text_is_read(extractor, text):
    check_spans(extractor, text)


def test_spans_lie_in_jumbled_radiology(extractor):
    rng = random.Random(0)
    words = " ".join(SENTENCES).split()
    for _ in range(3000):
        pools = rng.choices([words, PIECES, MARKS], [6, 2, 2], k=rng.randint(1, 25))
        check_spans(extractor, " ".join(map(rng.choice, pools)))


def test_case_and_wrapping_change_nothing_in_punctuated_text(extractor):
    rng = random.Random(0)

    def mixed(text):
        return "".join(rng.choice((letter.upper(), letter.lower())) for letter in text)

    for _ in range(1000):
        text = " ".join(rng.sample(SENTENCES, 3))
        recased = rng.choice((str, str.upper, str.lower, str.title, mixed))(text)
        lines = textwrap.wrap(recased, rng.randint(25, 90), break_long_words=False)
        variant = rng.choice(("\n", "\r\n", "\n ")).join(lines)
        assert meaning(extractor.findings(variant)) == meaning(extractor.findings(text)), variant


def test_spans_cover_the_words_of_the_finding(extractor):
    text = "HISTORY: İ. FINDINGS: The heart is\n mildly enlarged. Small PLEURAL  EFFUSIONS."
    words = [text[finding.start : finding.end] for finding in extractor.findings(text)]
    assert words == ["heart is\n mildly enlarged", "PLEURAL  EFFUSIONS"]


@pytest.mark.parametrize(
    "unit",
    [
        "no pneumothorax small left effusion heart is enlarged and ",
        "left and right, small or ",
        "opacity in the left base and apex, ",
        "effusion or ",
        "heart and mediastinum enlarged ",
        "Effusion: small\n",
        "Unchanged. ",
        "not mild ",
        "nodule 5 mm ",
        "heart, zorb, ",
        "zorb in ",
        "ETT in the trachea and ",
        "CT is recommended; ",
        "[x] yes [ ] no ",
    ],
)
def test_work_grows_in_line_with_length(unit):
    """Counts lines of Python run, which unlike time does not depend on the machine's load."""

    def work(repeats):
        extractor, lines = Extractor(), [0]

        def count(*_):
            lines[0] += 1
            return count

        sys.settrace(count)
        try:
            extractor.findings(f"effusion {unit * repeats} effusion")
        finally:
            sys.settrace(None)
        return lines[0]

    assert work(800) < 4.4 * work(200)
