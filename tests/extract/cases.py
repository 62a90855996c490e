"""Reads and checks cases: a text, and what must be found in it.

In `cases/*.txt` each line is `text => expectation; expectation`, with `\\n` for a line break. An
expectation is a status, a pattern for the abnormality's name, and in brackets patterns for
attributes that it has or (after `!`) lacks: `+effusion[left small !right]`. The statuses are
`+` present, `-` absent, `?` uncertain, `~` present or uncertain, and `0` neither of those.
"""

import re
from pathlib import Path

STATUSES = {"+": "present", "-": "absent", "?": "uncertain", "~": "asserted", "0": "not asserted"}
EXPECTATION = re.compile(r"([-+?~0])([^\[]+)(?:\[(.*)\])?")


def read_cases(path):
    for line in Path(path).read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            text, expectations = line.rsplit(" => ", 1)
            expect = [_expectation(part.strip()) for part in expectations.split(";")]
            yield {"text": text.replace("\\n", "\n"), "expect": expect}


def _expectation(written):
    mark, name, attributes = EXPECTATION.fullmatch(written).groups("")
    return {
        "abnormality": name,
        "status": STATUSES[mark],
        "has": [word for word in attributes.split() if not word.startswith("!")],
        "lacks": [word[1:] for word in attributes.split() if word.startswith("!")],
    }


def _fits(finding, expected):
    def has(pattern):
        return any(re.search(pattern, attribute.name) for attribute in finding.attributes)

    wanted = ("present", "uncertain") if expected["status"] == "asserted" else (expected["status"],)
    return (
        finding.status in wanted
        and all(map(has, expected.get("has", ())))
        and not any(map(has, expected.get("lacks", ())))
    )


def unmet(case, findings):
    """The expectations of a case that the findings do not meet."""
    failures = []
    for expected in case["expect"]:
        named = [f for f in findings if re.search(expected["abnormality"], f.abnormality)]
        if expected["status"] == "not asserted":
            met = all(finding.status == "absent" for finding in named)
        else:
            met = any(_fits(finding, expected) for finding in named)
        if not met:
            failures.append(expected)
    return failures
