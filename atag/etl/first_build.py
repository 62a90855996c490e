"""Taking back the workspace that a failed first build made."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from atag.etl.catalogue.database import LOCK_FILE, SQLITE_FILE, writer_lock
from atag.workspace import Workspace


@contextmanager
def building_lock(workspace: Workspace) -> Iterator[None]:
    """As `writer_lock`, but a first build that fails leaves nothing, unless it downloaded it."""
    home = workspace.home.absolute()
    made = [folder for folder in (home, *home.parents) if not folder.exists()]
    unused = not (home / LOCK_FILE).exists()
    with writer_lock(workspace):
        before = set(home.iterdir())
        try:
            yield
        except BaseException:
            if unused and home / SQLITE_FILE not in before:
                new = set(home.iterdir()) - before
                inner = sorted((each for path in new for each in path.glob("**/")), reverse=True)
                for path in (*home.glob(f"{SQLITE_FILE}*"), *inner, home / LOCK_FILE, *made):
                    with suppress(OSError):  # a folder that is not empty
                        path.rmdir() if path.is_dir() else path.unlink()
            raise
