"""Messages and progress bars, on standard error."""

import logging
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

logger = logging.getLogger("atag")


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)  # a progress bar replaces the stream


def show_messages() -> None:
    """Print progress and warnings, as the commands do. A program sets up `logging` its own way."""
    logger.handlers, logger.propagate = [_StandardError()], False
    logger.setLevel(logging.INFO)
    logging.getLogger("neo4j").addHandler(logging.NullHandler())  # ATAG words its failures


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
