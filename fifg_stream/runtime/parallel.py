"""Runs work on several cores. Threads are enough, because kernels, zstd and most of numpy release the GIL."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise

_MOST_CORES = 8  # with more, memory is the bottleneck
_USABLE_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
CORES = min(_USABLE_CORES or 1, _MOST_CORES)


@lru_cache(1)
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Return a process's thread pool. A forked child needs its own, since threads do not survive a fork.

    The pool has spare threads, so that work under `prefetch_map` can call `parallel_map`.
    """
    return ThreadPoolExecutor(2 * CORES)


def parallel_map[Part, Value](work: Callable[[Part], Value], parts: Sequence[Part]) -> list[Value]:
    """Return `work(part)` for each part, in order, using every core.

    The calling thread does its share of the work, so it still notices Ctrl-C.
    """
    waiting = deque(enumerate(parts))
    results = {}

    def work_until_done() -> None:
        try:
            while waiting:
                try:
                    place, part = waiting.popleft()
                except IndexError:  # another thread took the last part
                    return
                results[place] = work(part)
        finally:
            waiting.clear()  # after a failure, the other threads stop too

    helpers = [_pool(os.getpid()).submit(work_until_done) for _ in range(min(CORES, len(parts)) - 1)]
    try:
        work_until_done()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()  # raises what the helper raised
    return [results[place] for place in range(len(parts))]


def prefetch_map[Part, Value](work: Callable[[Part], Value], parts: Iterable[Part], depth: int = 2) -> Iterator[Value]:
    """Yield `work(part)` for each part, in order, while other threads work up to `depth` parts ahead."""
    pending: deque[Future[Value]] = deque()
    for part in parts:
        pending.append(_pool(os.getpid()).submit(work, part))
        if len(pending) > depth:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


@contextmanager
def alongside(work: Callable[[], object]) -> Iterator[None]:
    """Run `work` in another thread during the block. Wait for it at the end, and raise what it raised."""
    future = _pool(os.getpid()).submit(work)
    try:
        yield
    finally:
        future.result()


def split_range(size: int, count: int, multiple: int = 1) -> list[tuple[int, int]]:
    """Cut `range(size)` into at most `count` (start, stop) pairs, each starting at a multiple of `multiple`."""
    multiples_per_part = math.ceil(size / (max(count, 1) * multiple))
    step = multiple * max(multiples_per_part, 1)
    return list(pairwise([*range(0, size, step), size]))
