"""What every exact search needs around its kernels: the index, working memory, and the roots shared out."""

import threading
from collections.abc import Callable

import numpy as np

from fifg_stream.mining.search.extensions import Room
from fifg_stream.mining.search.index import Index, aligned_words, build_index
from fifg_stream.model.arrays import Ids, Longs
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.runtime.parallel import CORES, parallel_map
from fifg_stream.runtime.progress import Progress

STEPS = 24  # returns from the kernel: to share out the work, to show progress and to notice Ctrl-C
FIRST_ROOM = 1 << 18
GROWTH = 4


def ranked_index(baskets: RaggedIds, counts: Longs, chosen: Ids | Longs, min_count: int) -> tuple[Index, Ids, Ids]:
    """Of the chosen items; and by rank, each one's place among them and its id."""
    places = np.argsort(-counts[chosen], kind="stable").astype(np.int32)
    items = chosen[places].astype(np.int32)
    slots = np.zeros(len(counts), np.int32)
    slots[items] = np.arange(1, len(items) + 1)
    return build_index(baskets, slots, counts[items], min_count), places, items


def over_roots(take: Callable[[Ids], None], n_roots: int, progress: Progress) -> None:
    """Share the roots out between threads. Each step has some rare and some common, the rarest first."""
    steps, done, caller = min(4 * CORES + n_roots // 64, STEPS * CORES, n_roots), [], threading.get_ident()

    def one(step: int) -> None:
        take(np.arange(n_roots - 1 - step, -1, -steps, dtype=np.int32))
        done.append(step)
        if threading.get_ident() == caller:
            progress("Mining", len(done), steps)

    parallel_map(one, range(steps))


def new_room(size: int, n_items: int) -> Room:
    extensions = np.empty((n_items + size // 8, 3), np.int64)
    return Room(np.empty(size, np.int32), np.zeros(n_items, np.int32), extensions, aligned_words(size))
