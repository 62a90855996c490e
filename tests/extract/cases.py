"""Reads and checks cases: a text, and what must be found in it.

In `cases/*.txt` each line is `text => expectation; expectation`, with `\\n` for a line break. An
expectation is a status, a pattern for the abnormality's name, and in brackets patterns for
attributes that it has or (after `!`) lacks: `+effusion[left small !right]`. The statuses are
`+` present, `-` absent, `?` uncertain, `~` present or uncertain, `0` neither of those, and `<`
not present. In the brackets, `7mm` is a size, `nomm` is none, and a device may be `misplaced` or
`placed`. Of the whole report, `NORMAL` expects No Finding, `ADVICE` a recommendation, `FOREIGN`
another language and `ELSEWHERE` another part of the body; `!` before one expects the opposite.
"""

import re
from pathlib import Path

STATUSES = {
    "+": "present",
    "-": "absent",
    "?": "uncertain",
    "~": "asserted",
    "0": "not asserted",
    "<": "not present",
}
EXPECTATION = re.compile(r"([-+?~0<])([^\[]+)(?:\[(.*)\])?")
OF_THE_REPORT = {
    "NORMAL": "no_finding",
    "ADVICE": "recommends",
    "FOREIGN": "foreign",
    "ELSEWHERE": "elsewhere",
}
ALLOWED = {
    "asserted": ("present", "uncertain"),
    "not asserted": ("absent",),
    "not present": ("absent", "uncertain"),
}


def read_cases(path):
    for line in Path(path).read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            text, expectations = line.rsplit(" => ", 1)
            case = {"text": text.replace("\\n", "\n"), "expect": []}
            for part in map(str.strip, expectations.split(";")):
                if key := OF_THE_REPORT.get(part.lstrip("!")):
                    case[key] = not part.startswith("!")
                else:
                    case["expect"].append(_expectation(part))
            yield case


def _expectation(written):
    mark, name, words = EXPECTATION.fullmatch(written).groups("")
    expected = {"abnormality": name, "status": STATUSES[mark], "has": [], "lacks": []}
    for word in words.split():
        if word.endswith("mm"):
            expected["size_mm"] = None if word == "nomm" else float(word[:-2])
        elif word in ("misplaced", "placed"):
            expected["malpositioned"] = word == "misplaced"
        else:
            expected["lacks" if word.startswith("!") else "has"].append(word.lstrip("!"))
    return expected


def _fits(finding, expected):
    def has(pattern):
        return any(re.search(pattern, attribute.name) for attribute in finding.attributes)

    fields = expected.keys() & {"size_mm", "malpositioned"}
    return (
        finding.status in ALLOWED.get(expected["status"], (expected["status"],))
        and all(map(has, expected.get("has", ())))
        and not any(map(has, expected.get("lacks", ())))
        and all(getattr(finding, field) == expected[field] for field in fields)
    )


def unmet(case, extraction):
    """The expectations of a case that an extraction does not meet."""
    failures = []
    for expected in case["expect"]:
        named = [
            f for f in extraction.findings if re.search(expected["abnormality"], f.abnormality)
        ]
        each = all if expected["status"].startswith("not ") else any
        if not each(_fits(finding, expected) for finding in named):
            failures.append(expected)
    found = {
        "no_finding": extraction.labels["No Finding"] == 1,
        "recommends": bool(extraction.recommendations),
        "foreign": extraction.skipped == "not in English",
        "elsewhere": extraction.skipped == "not a chest exam",
    }
    return failures + [key for key, value in found.items() if case.get(key, value) != value]
