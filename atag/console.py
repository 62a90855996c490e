"""Messages and progress bars, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def say(message: str) -> None:
    print(message, file=sys.stderr)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Iterate under a progress bar, which is drawn only on a terminal and then cleared."""
    from rich import progress
    from rich.console import Console
    from rich.markup import escape

    console = Console(stderr=True)
    yield from progress.track(
        items,
        escape(description),
        total,
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
