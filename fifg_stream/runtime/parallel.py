"""Sharing work between cores. Kernels, zstd and most of numpy let go of the interpreter's lock, so threads will do."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from typing import TypeVar

Part = TypeVar("Part")
Value = TypeVar("Value")

_MOST_CORES = 8  # past this, memory is the limit
CORES = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, _MOST_CORES)


def _pool() -> ThreadPoolExecutor:
    """Return this process's threads. A forked child needs its own, since it inherits none that run."""
    return _pool_of(os.getpid())


@lru_cache(1)
def _pool_of(process_id: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(2 * CORES)  # room for `prefetch_map` to use `parallel_map`


def parallel_map(work: Callable[[Part], Value], parts: Sequence[Part]) -> list[Value]:
    """`work` on each part. The calling thread takes its share, so it still notices Ctrl-C."""
    waiting, done = deque(enumerate(parts)), {}

    def take() -> None:
        try:
            while waiting:
                try:
                    place, part = waiting.popleft()
                except IndexError:
                    return
                done[place] = work(part)
        finally:
            waiting.clear()  # after a failure, the others stop too

    helpers = [_pool().submit(take) for _ in range(min(CORES, len(parts)) - 1)]
    try:
        take()
    finally:
        wait(started := [helper for helper in helpers if not helper.cancel()])
    for helper in started:
        helper.result()
    return [done[place] for place in range(len(parts))]


def prefetch_map(work: Callable[[Part], Value], parts: Iterable[Part], depth: int = 2) -> Iterator[Value]:
    """`map`, with the next few worked on in other threads while the caller uses this one."""
    pending: deque[Future[Value]] = deque()
    for part in parts:
        pending.append(_pool().submit(work, part))
        if len(pending) > depth:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


@contextmanager
def alongside(work: Callable[[], object]) -> Iterator[None]:
    """`work` runs in another thread during the block, which ends only when both are done."""
    future = _pool().submit(work)
    try:
        yield
    finally:
        future.result()


def split_range(size: int, count: int, multiple: int = 1) -> list[tuple[int, int]]:
    """`range(size)` cut into at most `count` runs, each starting at a multiple of `multiple`."""
    step = multiple * max(-(-size // (max(count, 1) * multiple)), 1)
    return list(pairwise([*range(0, size, step), size]))
