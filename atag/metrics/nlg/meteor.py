"""METEOR 1.5. The authors' Java program aligns each pair and returns its counts."""

import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from atag.errors import AtagError, require
from atag.metrics.measure import Floats, Measure, Scores, pooled, ratio

# The program's parameters for English. Its stages are exact, stem, synonym and paraphrase.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
# The program's counts. Each of these but the chunks is for the generated side, then the reference.
_WORDS, _FUNCTION_WORDS, _STAGES = slice(0, 2), slice(2, 4), slice(4, 20)
_CHUNKS, _MATCHED = 20, slice(21, 23)

Pair = tuple[str, str]


def meteor_command() -> list[str]:
    """How to start the program, or an error that says what is missing."""
    module = require("pycocoevalcap.meteor.meteor", extra="meteor")
    if not (java := shutil.which("java")):
        raise AtagError("METEOR needs Java, which is not on PATH. Install it, or leave METEOR out.")
    jar = Path(str(module.__file__)).with_name(module.METEOR_JAR)
    options = ["-", "-", "-stdio", "-l", "en", "-norm"]
    return [java, "-Xmx2G", "-Dfile.encoding=UTF-8", "-jar", str(jar), *options]


def align(pairs: Iterable[Pair]) -> dict[Pair, list[float]]:
    """The counts of each (reference, generated). The program takes seconds to start: call once."""
    distinct = dict.fromkeys(pairs)
    lines = [
        " ||| ".join(["SCORE", *(text.replace("|||", "") for text in pair)]) for pair in distinct
    ]
    done = subprocess.run(
        meteor_command(), input="\n".join([*lines, ""]), capture_output=True, encoding="utf-8"
    )
    answers = done.stdout.splitlines()
    if done.returncode or len(answers) != len(distinct):
        raise AtagError(
            f"METEOR stopped after {len(answers)} of {len(distinct)} pairs (exit status "
            f"{done.returncode}). Check that `java -version` works and that 2 GiB are free."
        )
    return {pair: [*map(float, line.split())] for pair, line in zip(distinct, answers, strict=True)}


def meteor(counts: list[list[float]]) -> Measure:
    rows = np.array(counts)
    whole = (rows[:, _MATCHED] == rows[:, _WORDS]).all(axis=1) & (rows[:, _CHUNKS] == 1)
    rows[whole, _CHUNKS] = 0  # a report matched in one piece is not fragmented
    return pooled(rows, _meteor, per_report=True)


def _meteor(totals: Floats) -> Scores:
    function_words = totals[:, _FUNCTION_WORDS]
    lengths = _DELTA * (totals[:, _WORDS] - function_words) + (1 - _DELTA) * function_words
    stages = totals[:, _STAGES].reshape(-1, 4, 2, 2)  # by stage, content or function word, side
    matches = np.einsum("dskw,s,k->dw", stages, _STAGE_WEIGHTS, [_DELTA, 1 - _DELTA])
    precision, recall = ratio(matches, lengths, 0).T
    mean = ratio(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall, 0)
    fragmentation = ratio(totals[:, _CHUNKS], totals[:, _MATCHED].mean(axis=1), 0)
    return {"meteor": mean * (1 - _GAMMA * fragmentation**_BETA)}
