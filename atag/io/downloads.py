"""The two things that a build can fetch, and only with consent: Open-i's IU files and RadLex."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_cache_path

from atag.errors import AtagError
from atag.io.archives import DamagedFileError, walk
from atag.workspace import Workspace

OPEN_I = "https://openi.nlm.nih.gov/imgs/collections"
# Release 4.3. Its tag points at a commit without the file, and the main branch is in development.
RADLEX = "https://github.com/RSNA/RadLex/raw/f1a5237"
IU_REPORTS_SHA256 = "8fb6de7eec73d8c3665067ad4bb003ccd57f971ae316d2642e1627ac7268667a"

Consent = bool | Callable[[str], bool]
"""An answer given beforehand, or a function that puts the question to the user."""


def user_cache() -> Path:
    """The folder for public files that all workspaces share. It never holds patient data."""
    return Path(os.environ.get("ATAG_CACHE") or user_cache_path("atag")).absolute()


def fetch_iu(workspace: Workspace, consent: Consent) -> Path:
    """The folder that holds both archives. `ATAG_OPEN_I_URL` names a mirror."""
    mirror = os.environ.get("ATAG_OPEN_I_URL")
    return _fetch(
        mirror or OPEN_I,
        {"NLMCXR_reports.tgz": None if mirror else IU_REPORTS_SHA256, "NLMCXR_png.tgz": None},
        workspace.folder("downloads/iu"),
        consent,
        what="the IU chest X-rays (over 1 GB; CC BY-NC-ND 4.0)",
        instead="give a copy with --source",
    )


@contextmanager
def fetched_radlex(workspace: Workspace, consent: Consent) -> Iterator[Path]:
    """The OWL file, kept only if it proves readable. `ATAG_RADLEX_URL` names a mirror's folder."""
    folder = _fetch(
        os.environ.get("ATAG_RADLEX_URL") or RADLEX,
        {"RadLex.owl": None},
        workspace.folder("downloads/radlex-4.3"),
        consent,
        what="RadLex (under RSNA's licence)",
        instead="give a copy of RadLex.owl with --radlex",
    )
    try:
        yield folder / "RadLex.owl"
    except AtagError:  # it has no fixed checksum, and may be a proxy's page
        (folder / "RadLex.owl").unlink()
        raise


def _fetch(
    address: str,
    hashes: dict[str, str | None],
    folder: Path,
    consent: Consent,
    *,
    what: str,
    instead: str,
) -> Path:
    missing = [name for name in hashes if not _keep_if_whole(folder / name)]
    if not missing:
        return folder
    host = urlsplit(address).hostname  # a mirror's address may hold a password
    if not (consent(f"Download {what} from {host}?") if callable(consent) else consent):
        raise AtagError(f"Did not download {what}. Agree with --download, or {instead}.")

    import pooch
    from requests import RequestException

    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 20)
    for name in missing:
        try:
            url = f"{address.rstrip('/')}/{name}"
            pooch.retrieve(url, hashes[name], name, folder, downloader=downloader)
        except RequestException as error:
            answer = error.response
            cause = type(error).__name__ if answer is None else f"HTTP {answer.status_code}"
            raise AtagError(
                f"Could not download {name} from {host} ({cause}). Try again, or {instead}."
            ) from None
        except ValueError:
            raise AtagError(
                f"{name} from {host} has the wrong checksum. Try again, or {instead}."
            ) from None
        if not _keep_if_whole(folder / name):
            raise AtagError(
                f"{name} from {host} is damaged, or is a web page. Try again, or {instead}."
            )
    return folder


def _keep_if_whole(path: Path) -> bool:
    """Delete an archive that cannot be read to its end, so that it is fetched again."""
    try:
        return path.is_file() and sum(1 for _ in walk(path)) > 0
    except DamagedFileError:
        path.unlink()
        return False
