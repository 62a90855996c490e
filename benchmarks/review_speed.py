"""How long each view and action of the review page takes to answer.

python benchmarks/review_speed.py WORKSPACE

The workspace has one dataset, such as a stand-in for MIMIC-CXR. It is copied, and stays as it was.
Each view is asked for straight after a change, when the least of it is in memory.
"""

import argparse
import resource
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import requests

from atag.etl.catalogue.corrections import text_digest
from atag.etl.catalogue.database import SQLITE_FILE
from atag.etl.catalogue.datasets import require_datasets
from atag.review.reports import find_reports
from atag.review.server import serving
from atag.review.studies import StoredStudy
from atag.workspace import Workspace

VIEWS = (
    "queue",
    "queue?kind=attributes",
    "queue?kind=edges",
    "queue?kind=rare",
    "reports?at=100000",
    "reports?finding=pleural+effusion&status=absent&order=unread",
    "reports?attribute=left&order=random&reviewed=no",
    "reports?having=left+effusion&lacking=pneumothorax",
    "reports?words=granuloma",
    "study?order=random&reviewed=no",
    "phrases",
    "accuracy",
    "history",
)


def timed(name: str, ask: Callable[[], requests.Response]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    ask().raise_for_status()
    print(f"| `{name}` | {time.perf_counter() - wall:.2f} | {time.process_time() - cpu:.2f} |")


def measure(link: str, graph: str, studies: list[StoredStudy]) -> None:
    def post(action: str, **fields: str) -> requests.Response:
        return requests.post(link + action, json={"graph": graph, "who": "benchmark", **fields})

    def confirm(study: StoredStudy) -> requests.Response:
        return post("review", study=study.id, digest=text_digest(study.text))

    for view, study in zip(VIEWS, studies, strict=False):
        confirm(study).raise_for_status()
        timed(view, partial(requests.get, link + view))
    timed("save a review", partial(confirm, studies[-1]))
    requests.get(link)
    for verb, name, other in (
        ("accept", "pleural effusion", ""),
        ("reject", "scar", ""),
        ("merge", "granuloma", "nodule"),
    ):
        timed(verb, partial(post, "decide", verb=verb, abnormality=name, other=other))
        timed(f"queue after {verb}", partial(requests.get, link))
    for purpose in ("abnormality", "link", "remap"):
        timed(
            f"names to {purpose}",
            partial(post, "names", of=purpose, typed="pl", abnormality="nodule"),
        )
    timed("add a term", partial(post, "add-term", term="blunted", kind="ignore"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    original = parser.parse_args().workspace
    with tempfile.TemporaryDirectory() as home:
        shutil.copy(original / SQLITE_FILE, home)
        [dataset] = require_datasets(Workspace(home))
        found = find_reports(workspace=home)
        print(f"{found.total:,} reports\n\n| | Seconds | CPU seconds |\n|---|--:|--:|")
        wall, cpu = time.perf_counter(), time.process_time()
        with serving(workspace=home) as link:
            print(f"| start | {time.perf_counter() - wall:.2f} | {time.process_time() - cpu:.2f} |")
            measure(link, dataset.name, found.studies)
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10:,} MiB")


if __name__ == "__main__":
    main()
