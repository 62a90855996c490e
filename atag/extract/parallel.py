"""Extraction over many reports: in order, streaming, and on every core when that pays."""

import gc
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice, starmap

from atag.errors import AtagError
from atag.extract.extractor import Extractor
from atag.extract.finding import Extraction, Finding
from atag.kg.ontology.lexicon import Lexicon

Report = str | tuple[str | None, str | None] | None
"""A report's text, or its text and the name of its exam. A missing text is an empty report."""

_BATCH = 100_000  # characters
_BATCHES_WORTH_WORKERS = 16  # fewer are done before a worker has started


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _text(value: object) -> str:
    """Frames hold a missing value as None, NaN or pandas' NA."""
    if isinstance(value, str):
        return value
    if value is None or str(value) in ("nan", "<NA>"):
        return ""
    raise AtagError(f"A report must be text, and one is of type {type(value).__name__}.")


def _batches(reports: Iterable[Report]) -> Iterator[list[tuple[str, str]]]:
    batch: list[tuple[str, str]] = []
    size = 0
    for report in reports:
        text, exam = map(_text, report if isinstance(report, tuple) else (report, ""))
        batch.append((text, exam))
        size += len(text) + 20
        if size >= _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@contextmanager
def _collecting_later() -> Iterator[None]:
    """Extraction leaves no cycles, and its caches are slow for the garbage collector to walk."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def _in_workers(
    batches: Iterator[list[tuple[str, str]]], lexicon: Lexicon, count: int
) -> Iterator[list[Extraction]]:
    from concurrent.futures import Future, ThreadPoolExecutor

    from atag.extract.worker import Worker

    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(lexicon)) for _ in range(count)]
        lanes = [stack.enter_context(ThreadPoolExecutor(1)) for _ in workers]
        pending: deque[Future[list[Extraction]]] = deque()
        for number, batch in enumerate(batches):
            pending.append(lanes[number % count].submit(workers[number % count].extract, batch))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def read_many(
    reports: Iterable[Report] | str, lexicon: Lexicon | None = None, workers: int | None = None
) -> Iterator[Extraction]:
    """Read each report, in order. A report is a text, or a pair of its text and its exam's name.

    `reports` is consumed on the calling thread, a little ahead, and a single string is one report.
    `workers` is the number of processes, by default one for each core.

    >>> [result.skipped for result in read_many(["Small effusion.", None])]
    [None, 'no usable text']
    """
    lexicon = lexicon or Lexicon.builtin()
    workers = workers or _cores()
    batches = _batches([reports] if isinstance(reports, str) else reports)
    first = list(islice(batches, _BATCHES_WORTH_WORKERS))
    everything = chain(first, batches)
    if workers == 1 or len(first) < _BATCHES_WORTH_WORKERS:
        read = Extractor(lexicon).read
        for batch in everything:
            with _collecting_later():
                extractions = list(starmap(read, batch))
            yield from extractions
    else:
        yield from chain.from_iterable(_in_workers(everything, lexicon, workers))


def extract_many(
    texts: Iterable[str | None] | str, lexicon: Lexicon | None = None, workers: int | None = None
) -> Iterator[list[Finding]]:
    """The findings of each report, in order. The arguments are those of `read_many`.

    >>> [[finding.abnormality for finding in found] for found in extract_many("Small effusion.")]
    [['pleural effusion']]
    """
    return (extraction.findings for extraction in read_many(texts, lexicon, workers))
