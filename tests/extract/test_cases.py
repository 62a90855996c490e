import json
from pathlib import Path

import pytest

from tests.extract.cases import read_cases, unmet

FOLDER = Path(__file__).with_name("cases")
GROUPS = sorted(path for path in FOLDER.glob("*.txt") if path.stem != "missed")


def failures(cases, extractor):
    return [(c["text"], wrong) for c in cases if (wrong := unmet(c, extractor.read(c["text"])))]


@pytest.mark.parametrize("group", GROUPS, ids=lambda path: path.stem)
def test_group(group, extractor):
    assert failures(read_cases(group), extractor) == []


def test_radlex_changes_no_answer(widened):
    assert failures((case for group in GROUPS for case in read_cases(group)), widened) == []


def test_cases_from_other_tools_faults(real_data, extractor):
    lines = (real_data / "cases/sentences.jsonl").read_text().splitlines()
    assert failures(map(json.loads, lines), extractor) == []


def test_the_list_of_misses_is_current(extractor):
    missed = list(read_cases(FOLDER / "missed.txt"))
    assert len(failures(missed, extractor)) == len(missed)
