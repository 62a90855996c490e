"""The folder that holds the catalogue, the embedded graph, snapshots and caches."""

import os
from dataclasses import dataclass, field
from pathlib import Path


def _default_home() -> Path:
    return Path(os.environ.get("ATAG_HOME") or "atag-workspace")


@dataclass(frozen=True, slots=True)
class Workspace:
    """`Workspace()` is the folder named by `ATAG_HOME`, by default `./atag-workspace`."""

    home: Path = field(default_factory=_default_home)

    def folder(self, name: str = "") -> Path:
        """A folder of the workspace, made on first use. Only its owner can enter a new one."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.home.absolute() / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def find(self, pattern: str) -> list[Path]:
        """The files and folders that match a glob pattern. Looking makes nothing."""
        return sorted(self.home.absolute().glob(pattern))
