"""Commands in processes of their own, forked from a server that has done the imports."""

import ctypes
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

# A fork of pytest itself would inherit the locks of Polars' and torch's threads.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.faults.preloaded"])

_FILE_EVENTS = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "sqlite3.connect"}
_NEW_NAMESPACES = 0x10000000 | 0x00020000  # CLONE_NEWUSER, CLONE_NEWNS
_REMOUNT, _DETACH = 32, 2


class Outcome(NamedTuple):
    status: int
    output: str
    errors: str
    seconds: float


class Command:
    """`atag-kg` or `atag`, started at once. It runs inside `fault()`, a context manager."""

    def __init__(self, *arguments, fault=nullcontext):
        self._folder = Path(tempfile.mkdtemp())
        place = (dict(os.environ), Path.cwd(), self._folder)
        self._process = _FORKS.Process(target=_main, args=([*map(str, arguments)], fault, *place))
        self._process.start()
        self._started = time.monotonic()

    def await_message(self, words):
        errors = self._folder / "2"
        while not (errors.exists() and words in errors.read_text()):
            assert self._process.is_alive()
            time.sleep(0.01)

    def finish(self, kill_after=120):
        self._process.join(kill_after)
        self._process.kill()
        self._process.join()
        seconds = time.monotonic() - self._started
        files = (self._folder / name for name in "12")
        texts = [file.read_text(errors="replace") if file.exists() else "" for file in files]
        shutil.rmtree(self._folder)
        assert "Traceback" not in texts[1], texts[1]
        return Outcome(self._process.exitcode, *texts, seconds)


def run(*arguments, status=0, **options):
    outcome = Command(*arguments, **options).finish()
    assert status in (None, outcome.status), outcome
    return outcome


def _main(arguments, fault, environment, folder, logs):
    from atag.cli import programs

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for number in (1, 2):
        os.dup2(os.open(logs / str(number), os.O_WRONLY | os.O_CREAT), number)
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.argv = arguments
    with fault():
        getattr(programs, arguments[0].replace("-", "_"))()


def seeds(usual):
    """ATAG_FAULT_SEEDS asks for more than CI runs."""
    return range(int(os.environ.get("ATAG_FAULT_SEEDS", usual)))


class Killer:
    """Runs a command once to its end, and then kills it at a seed's moment.

    Most of a command's time passes between its writes, so three seeds in four count its steps
    on the files under `folder` in place of seconds.
    """

    def __init__(self, folder, *arguments):
        self._folder, self._arguments = folder, arguments
        whole = run(*arguments, fault=partial(_counting_steps, folder))
        self._seconds, self._steps = whole.seconds, int(whole.errors.split()[-1])

    def kill(self, seed):
        chance = random.Random(seed)
        if seed % 4 == 3:
            return Command(*self._arguments).finish(kill_after=chance.uniform(0, self._seconds))
        step = chance.randrange(self._steps)
        delay = chance.choice([0, chance.expovariate(200)])
        fault = partial(_counting_steps, self._folder, step, delay)
        return Command(*self._arguments, fault=fault).finish()


@contextmanager
def _counting_steps(folder, fatal=None, delay=0):
    steps = 0

    def count(event, arguments):
        nonlocal steps
        if event in _FILE_EVENTS and str(arguments[0]).startswith(str(folder)):
            if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
                return
            if steps == fatal:
                die = partial(os.kill, os.getpid(), signal.SIGKILL)
                threading.Timer(delay, die).start() if delay else die()
            steps += 1

    sys.addaudithook(count)
    try:
        yield
    finally:
        print(steps, file=sys.stderr)


def _call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function} failed")


@contextmanager
def small_disk(folder, free):
    """Move `folder` to a real file system with `free` bytes to spare, and back afterwards.

    It is a tmpfs in a namespace of this process's own, so it needs no rights and ends with it.
    """
    maps = {"setgroups": "deny", "uid_map": f"0 {os.getuid()} 1", "gid_map": f"0 {os.getgid()} 1"}
    _call("unshare", _NEW_NAMESPACES)
    for name, content in maps.items():
        Path("/proc/self", name).write_text(content)
    aside, target = folder.with_name("aside"), os.fsencode(folder)
    folder.rename(aside)
    folder.mkdir()
    _call("mount", b"none", target, b"tmpfs", 0, None)
    shutil.copytree(aside, folder, dirs_exist_ok=True)
    shutil.rmtree(aside)
    size = f"size={shutil.disk_usage(folder).used + free}".encode()
    _call("mount", b"none", target, b"tmpfs", _REMOUNT, size)
    try:
        yield
    finally:
        shutil.copytree(folder, aside)
        _call("umount2", target, _DETACH)
        aside.replace(folder)


@contextmanager
def capped(megabytes=512, seconds=10):
    """Kill the process when it has used that much CPU time, and deny it more memory."""
    pages = int(Path("/proc/self/statm").read_text().split()[5])
    size = pages * resource.getpagesize() + (megabytes << 20)
    resource.setrlimit(resource.RLIMIT_DATA, (size, size))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    yield
