"""The commands that need no workspace: starting, reading reports and scoring them."""

from atag.errors import require
from benchmarks.speed.bench import Bench
from benchmarks.speed.cost import Words, python
from benchmarks.speed.inputs import HUNDREDTH, TENTH
from benchmarks.speed.yardsticks import PYCOCOEVALCAP, medspacy

_REPORT = (
    "FINDINGS: The heart is mildly enlarged. There is a small left pleural effusion with adjacent "
    "atelectasis. No pneumothorax.\n\nIMPRESSION: Cardiomegaly and a small left effusion."
)
_LABEL = "atag.etl.labelling: for _ in ReportFile(Path({!r})).labelled(): pass"

# One core means no worker processes, which would have their caches.
_UNCACHED = """
import os
from unittest.mock import patch
from atag.cli.programs import atag_kg
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
with patch("atag.extract.grammar.scanner._MOST_REMEMBERED", 0):
    atag_kg()
"""


def uncached(*arguments: str) -> Words:
    """`atag-kg` as it runs on a corpus in which no two statements are alike."""
    return python(_UNCACHED, *arguments)


def start(bench: Bench) -> None:
    (report := bench.scratch / "report.txt").write_text(_REPORT)
    desk = bench.desk("", report=report)
    for command in ("atag-kg --help", "atag --help"):
        desk.time(f"`{command}`", command, repeats=9)
    desk.label = "1 report"
    call = _LABEL.format("report.txt")
    desk.time("`label`", "atag-kg label report.txt", call, repeats=9)


def extraction(bench: Bench) -> None:
    for size in bench.sizes:
        count = {"small": HUNDREDTH, "large": TENTH}[size]
        desk = bench.desk(f"{count:,} reports", reports=bench.inputs.archive(count))
        peer = medspacy(bench, count)
        for name in ("extract", "label"):
            call = _LABEL.format("reports.zip")
            desk.time(f"`{name}`", f"atag-kg {name} reports.zip", call, beside=peer)
        desk.time(
            "`extract`, no cache, one process", uncached("extract", "reports.zip"), beside=peer
        )
        call = "atag.etl.labelling: ReportFile(Path('reports.zip')).unmatched()"
        desk.time("`unmatched`", "atag-kg unmatched reports.zip", call, beside=peer)


def scoring(bench: Bench) -> None:
    require("pycocoevalcap", extra="meteor")
    three = "--metrics bleu,rouge_l,cider"
    settings = "Settings(metrics=['bleu', 'rouge_l', 'cider'])"
    for size in bench.sizes:
        count, repeats = {"small": (590, 3), "large": (15_000, 1)}[size]
        pairs = bench.inputs.pairs
        desk = bench.desk(f"{count:,} pairs", a=pairs(count), b=pairs(count, system=1))
        once = desk.cost(python(PYCOCOEVALCAP, "a.csv"), repeats).cpu
        for work, arguments, call, systems in (
            ("`score`, 3 text metrics", f"score a.csv {three}", f"score('a.csv', {settings})", 1),
            ("`score`, all 9 metrics", "score a.csv", "score('a.csv')", 1),
            (
                "`compare`, 3 text metrics",
                f"compare a.csv b.csv {three}",
                f"compare(['a.csv', 'b.csv'], {settings})",
                2,
            ),
        ):
            peer = {"pycocoevalcap" + " twice" * (systems - 1): once * systems}
            call = f"atag.evaluation: {call}"
            desk.time(work, f"atag {arguments}", call, beside=peer, repeats=repeats)
