"""Times commands and their Python calls, each in a process of its own."""

import shlex
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from atag.console import logger
from benchmarks.speed.cost import Cost, Words, measure, python, watch
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.table import Row

_CALL = """
import importlib, os, sys, time
from pathlib import Path
module, statement = sys.argv[1:]
names = {"Path": Path, **vars(importlib.import_module(module))}
def cpu(): return time.process_time() + sum(os.times()[2:4])
before = cpu()
exec(statement, names)
print(cpu() - before, file=sys.stderr)
"""


def program(line: str) -> Words:
    name, *arguments = shlex.split(line)
    return [Path(sys.executable).with_name(name), *arguments]


@dataclass(slots=True)
class Bench:
    inputs: Inputs
    scratch: Path
    sizes: list[str]
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    built: dict[str, "Desk"] = field(default_factory=dict)

    def desk(self, label: str, **files: Path) -> "Desk":
        """A new place to work on one input, in which `files` lie under their keywords."""
        desk = Desk(self, label, Path(tempfile.mkdtemp(dir=self.scratch)))
        for side in (desk.commands, desk.calls):
            side.mkdir()
            for name, path in files.items():
                (side / name).with_suffix(path.suffix).symlink_to(path)
        return desk

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


@dataclass(slots=True)
class Desk:
    """Commands and calls do the same steps in folders of their own, and so meet the same state."""

    bench: Bench
    label: str
    folder: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    servers: tuple[int, ...] = ()
    spent: dict[str, float] = field(default_factory=dict)
    """The CPU seconds of each work so far, with the servers'."""

    @property
    def commands(self) -> Path:
        return self.folder / "commands"

    @property
    def calls(self) -> Path:
        return self.folder / "calls"

    def cost(self, command: Words, repeats: int = 1, *, server: bool = False) -> Cost:
        """Of the run with the median CPU time."""
        runs = [
            measure(command, self.commands, self.environment, server=server) for _ in range(repeats)
        ]
        return sorted(runs, key=lambda run: run.cpu)[repeats // 2]

    def time(
        self,
        work: str,
        command: str | Words,
        call: str = "",
        *,
        beside: Mapping[str, float],
        repeats: int = 1,
        server: bool = False,
    ) -> None:
        """Add a row. `call` is `module: statement`, and is timed without importing that module."""
        words = program(command) if isinstance(command, str) else command
        with watch(*self.servers) as servers:
            cost = self.cost(words, repeats, server=server)
        called = None
        if call and not self.servers:  # a server has room for one side only
            caller = python(_CALL, *call.split(": ", 1))
            called = float(measure(caller, self.calls, self.environment).last_line)
        self.spent[work] = cost.cpu + servers.cpu
        self.add(Row(work, self.label, cost, called, beside, servers if self.servers else None))

    def add(self, row: Row) -> None:
        logger.info(str(row))
        self.bench.rows.append(row)
