"""What a process and its children cost, and the servers that work for it."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

Words = Sequence[str | Path]


@dataclass(slots=True)
class Cost:
    cpu: float = 0
    clock: float = 0
    memory: int = 0
    """Bytes: the highest sum of the processes' resident sets."""
    last_line: str = ""
    """Of standard error."""


def python(source: str, *arguments: str | Path) -> Words:
    return [sys.executable, "-c", source, *arguments]


def measure(
    command: Words,
    folder: Path,
    environment: Mapping[str, str] | None = None,
    *,
    server: bool = False,
) -> Cost:
    """Run a command to its end. A `server` is interrupted once it has printed its link."""
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if server else subprocess.DEVNULL,
            stderr=errors,
        ) as process,
    ):
        with watch(process.pid) as cost:
            if process.stdout:
                process.stdout.readline()
                process.send_signal(signal.SIGINT)
            _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        cost.last_line = errors.read().strip().rpartition("\n")[2]
    interrupted = server and os.waitstatus_to_exitcode(status) == 128 + signal.SIGINT
    if status and not interrupted:
        raise ChildProcessError(cost.last_line)
    cost.cpu = usage.ru_utime + usage.ru_stime
    return cost


@contextmanager
def watch(*pids: int) -> Iterator[Cost]:
    """What these processes and their children spend during the block."""
    roots, cost, done = [psutil.Process(pid) for pid in pids], Cost(), threading.Event()

    def total(reading):
        found = 0
        for root in roots:
            with suppress(psutil.NoSuchProcess):
                for member in (root, *root.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        found += reading(member)
        return found

    def cpu() -> float:
        return total(lambda member: sum(member.cpu_times()[:4]))  # with its children that ended

    def sample_memory() -> None:
        while not done.wait(min(0.2, 0.01 + (time.perf_counter() - started) / 30)):
            cost.memory = max(cost.memory, total(lambda member: member.memory_info().rss))

    started, before = time.perf_counter(), cpu()
    (sampler := threading.Thread(target=sample_memory)).start()
    try:
        yield cost
    finally:
        cost.clock = time.perf_counter() - started
        done.set()
        sampler.join()
        cost.cpu = cpu() - before
