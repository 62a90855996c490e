"""The folder that holds the catalogue, the embedded graph, snapshots and caches."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True, init=False)
class Workspace:
    """A workspace folder: by default `ATAG_HOME`, or else `./atag-workspace`.

    >>> Workspace("hospital").home.name
    'hospital'
    """

    home: Path

    def __init__(self, home: "WorkspaceLike" = None) -> None:
        folder = Path(home or os.environ.get("ATAG_HOME") or "atag-workspace")
        object.__setattr__(self, "home", folder.expanduser())

    def __fspath__(self) -> str:
        return str(self.home)

    @property
    def read_only(self) -> bool:
        """Whether it exists and this user cannot change it."""
        return self.home.exists() and not os.access(self.home, os.W_OK)

    def folder(self, name: str = "") -> Path:
        """A folder of the workspace, made on first use. Only its owner can enter a new one."""
        path = self.home.absolute()
        if not self.read_only:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for part in Path(name).parts:
                with suppress(FileExistsError):
                    (path := path / part).mkdir(mode=0o700)
        return self.home.absolute() / name

    def find(self, pattern: str) -> list[Path]:
        """The files and folders that match a glob pattern. Looking makes nothing."""
        return sorted(self.home.absolute().glob(pattern))


WorkspaceLike = Workspace | Path | str | None
"""What a public call takes as its `workspace`."""
