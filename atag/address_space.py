"""Fitting into a limit on address space (`ulimit -v`), as clusters set for their jobs.

The libraries reserve far more than they use: by the gigabyte, and again for each thread.
"""

import os
import sys

_GIB = 2**30


def _limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if limit == resource.RLIM_INFINITY else limit


def reservation(most: int) -> int:
    """The bytes for one of the few large reservations that are held at once: a power of two."""
    limit = _limit()
    return most if limit is None else min(most, 1 << (limit // 12).bit_length() - 1)


def threads() -> int:
    """How many threads a library may start, or 0 for as many as it likes."""
    limit = _limit()
    return 0 if limit is None else max(1, min(limit // (2 * _GIB), os.cpu_count() or 1))


def restrain_libraries() -> None:
    """For a program to call before it imports NumPy, Polars or Arrow."""
    if count := threads():
        for name in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ.setdefault(name, str(count))
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
