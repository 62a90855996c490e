"""Where a command's result goes, and in which form."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


def print_json(value: Any) -> None:
    from atag.kg.view import results

    results.print_json(value)


def print_table(rows: Sequence[dict[str, Any]]) -> None:
    """A table on a terminal, and CSV when redirected."""
    from atag.kg.view import results

    if rows:
        (results.print_table if sys.stdout.isatty() else results.print_csv)(rows)


@contextmanager
def open_output(out: Path | None, *, overwrite: bool) -> Iterator[IO[str]]:
    """UTF-8 on standard output, or in a file that appears only once it is whole."""
    from atag.files import staged

    if out is None:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        yield sys.stdout
        return
    with staged(out, overwrite=overwrite) as draft, draft.open("w", encoding="utf-8") as stream:
        yield stream
