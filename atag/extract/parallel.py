"""Extraction over many reports: in order, streaming, and on every core when that pays."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice

from atag.extract.extractor import Extractor
from atag.extract.finding import Finding
from atag.kg.ontology.lexicon import Lexicon

_BATCH = 100_000  # characters
_BATCHES_WORTH_WORKERS = 16  # fewer are done before a worker has started


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text) + 20
        if size >= _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _in_workers(
    batches: Iterator[list[str]], lexicon: Lexicon, count: int
) -> Iterator[list[list[Finding]]]:
    from concurrent.futures import Future, ThreadPoolExecutor

    from atag.extract.worker import Worker

    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(lexicon)) for _ in range(count)]
        lanes = [stack.enter_context(ThreadPoolExecutor(1)) for _ in workers]
        pending: deque[Future[list[list[Finding]]]] = deque()
        for number, batch in enumerate(batches):
            pending.append(lanes[number % count].submit(workers[number % count].extract, batch))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def extract_many(
    texts: Iterable[str], lexicon: Lexicon | None = None, workers: int | None = None
) -> Iterator[list[Finding]]:
    """The findings of each report, in order. `texts` is read on the calling thread, a little ahead.

    `workers` is the number of processes, by default one for each core.
    """
    lexicon = lexicon or Lexicon.builtin()
    workers = workers or _cores()
    batches = _batches(texts)
    first = list(islice(batches, _BATCHES_WORTH_WORKERS))
    everything = chain(first, batches)
    if workers == 1 or len(first) < _BATCHES_WORTH_WORKERS:
        yield from map(Extractor(lexicon).findings, chain.from_iterable(everything))
    else:
        yield from chain.from_iterable(_in_workers(everything, lexicon, workers))
