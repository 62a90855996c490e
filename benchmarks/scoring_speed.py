"""Time `atag score` beside pycocoevalcap, as whole commands, and check that they agree.

    ATAG_TEST_DATA=... python benchmarks/scoring_speed.py [PAIRS ...]

Reports are IU sentences drawn at random, so that nearly all differ and no cache of texts helps.
"""

import csv
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from atag import evaluation
from atag.metrics.settings import Settings
from atag.metrics.tokens import words

SENTENCES = 6
OVERLAP = ["--metrics", "bleu,rouge_l,cider"]

PEER = """
import contextlib, csv, json, sys
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
rows = list(csv.DictReader(open(sys.argv[1])))
sides = [{row["id"]: [row[side]] for row in rows} for side in ("reference", "generated")]
with contextlib.redirect_stdout(sys.stderr):
    bleu, rouge, cider = (kind().compute_score(*sides)[0] for kind in (Bleu, Rouge, Cider))
print(json.dumps({"bleu_1": bleu[0], "bleu_4": bleu[3], "rouge_l": rouge, "cider": cider}))
"""


def write_pairs(path: Path, size: int) -> None:
    (source,) = Path(os.environ["ATAG_TEST_DATA"]).glob("**/indiana_reports.csv")
    with source.open() as stream:
        text = " ".join(f"{row['findings']} {row['impression']}" for row in csv.DictReader(stream))
    sentences = [f"{each.strip()} ." for each in " ".join(words(text)).split(" .") if each.strip()]
    generator = random.Random(0)
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["id", "reference", "generated"])
        for number in range(size):
            sides = (" ".join(generator.choices(sentences, k=SENTENCES)) for _ in range(2))
            writer.writerow([number, *sides])


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(call):
    start = cpu_seconds()
    answer = call()
    return cpu_seconds() - start, answer


def measure(path: Path) -> None:
    def command(*arguments):
        return lambda: json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)

    score = [Path(sys.executable).with_name("atag"), "score", path, "--json"]
    bare = Settings(metrics=["bleu", "rouge_l", "cider"], controls=False, resamples=0)
    ours = {
        "three metrics, controls, intervals": command(*score, *OVERLAP),
        "three metrics alone": command(*score, *OVERLAP, "--no-controls", "--resamples", "0"),
        "three metrics alone, from Python": lambda: evaluation.score(path, bare),
        "every default metric, controls, intervals": command(*score),
    }
    peer, expected = timed(command(sys.executable, "-c", PEER, path))
    print(f"  {'pycocoevalcap':42} {peer:6.2f} CPU s")
    for name, call in ours.items():
        seconds, scores = timed(call)
        gap = max(abs(scores[key] - value) for key, value in expected.items())
        print(f"  {name:42} {seconds:6.2f} CPU s {peer / seconds:5.1f} times, within {gap:.0e}")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or [590, 15_000]):
        print(f"{size:,} pairs")
        with tempfile.TemporaryDirectory() as folder:
            write_pairs(pairs := Path(folder) / "pairs.csv", size)
            measure(pairs)
