import sys
from subprocess import PIPE

import psutil
import pytest

from atag.errors import AtagError
from atag.extract.parallel import extract_many, read_many


def test_one_string_is_one_report():
    [[finding]] = extract_many("Effusion.")
    assert finding.abnormality == "pleural effusion"


def test_a_missing_report_keeps_its_place():
    results = list(read_many([None, "Effusion.", float("nan"), (None, "XR CHEST")]))
    assert [bool(result.findings) for result in results] == [False, True, False, False]
    assert {result.skipped for result in results} == {None, "no usable text"}


def test_a_report_that_is_no_text_is_refused():
    with pytest.raises(AtagError, match="of type bytes"):
        list(read_many([b"Effusion."]))


def test_workers_end_when_their_parent_is_killed():
    script = """
from itertools import repeat
from atag.extract.parallel import read_many
results = read_many(repeat("Effusion." + " " * 50_000), workers=2)
print(len([next(results) for _ in range(4)]), flush=True)
input()
"""
    with psutil.Popen([sys.executable, "-c", script], stdin=PIPE, stdout=PIPE) as parent:
        parent.stdout.readline()
        workers = parent.children()
        parent.kill()
    assert len(workers) == 2
    _, alive = psutil.wait_procs(workers, timeout=10)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
