"""Runs a search kernel over all the roots, on several threads.

A kernel cannot enlarge its arrays. When one is too small, the kernel stops and says how many roots it finished. Its
caller enlarges the array, and the kernel is run again from the first unfinished root.
"""

import threading
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from fifg_stream.mining.itemsets import ItemsetCollector
from fifg_stream.mining.search.closure import ItemsetList
from fifg_stream.mining.search.depth_first import PrefixTree
from fifg_stream.mining.search.extensions import Workspace
from fifg_stream.model.arrays import Ids
from fifg_stream.runtime.parallel import CORES, parallel_map
from fifg_stream.runtime.progress import Progress

# The most batches of roots for each thread. Batches share out the work, and between them Python can report progress
# and notice Ctrl-C.
BATCHES_PER_THREAD = 24
_FIRST_SIZE = 1 << 18  # arrays start small, because clearing large pages can cost more than a search
_GROWTH = 4


class SearchMemory[Output: (PrefixTree, ItemsetList)]:
    """One thread's arrays: the `workspace` of its kernel, and the `output` that has its `n_stored` itemsets."""

    def __init__(self, output_type: type[Output], n_items: int) -> None:
        self.workspace = Workspace.empty(_FIRST_SIZE, n_items)
        self.output: Output = output_type.empty(_FIRST_SIZE)
        self.n_stored = 0

    def stored(self) -> Output:
        """Return the part of the output that is filled."""
        return self.output.first(self.n_stored)

    def grow_workspace(self) -> None:
        """Replace the workspace with a larger one."""
        self.workspace = Workspace.empty(_GROWTH * len(self.workspace.bits), len(self.workspace.tally))

    def grow_output(self, collector: ItemsetCollector, max_size: int | None = None) -> None:
        """Move the stored itemsets to a larger output. Raise `SearchTooWide` if the budget allows no larger one."""
        size = len(self.output.counts)
        if size >= collector.capacity:
            raise collector.too_wide()
        larger = self.output.empty(min(_GROWTH * size, max_size) if max_size else _GROWTH * size)
        for field, array in self.stored()._asdict().items():
            getattr(larger, field)[: len(array)] = array
        self.output = larger


def search_all_roots[Output: (PrefixTree, ItemsetList)](
    search: Callable[[SearchMemory[Output], Ids], int], output_type: type[Output], n_roots: int, progress: Progress
) -> list[SearchMemory[Output]]:
    """Share the roots out between threads, and return each thread's memory with the itemsets that it found.

    `search(memory, roots)` runs a kernel and returns how many of the roots it finished. If that is not all of them, it
    must have grown the memory.
    """
    memory_by_thread = defaultdict[int, SearchMemory[Output]](lambda: SearchMemory(output_type, n_roots))
    n_batches = min(4 * CORES + n_roots // 64, BATCHES_PER_THREAD * CORES, n_roots)
    finished_batches = []
    calling_thread = threading.get_ident()

    def search_batch(batch: int) -> None:
        # Each batch has some rare roots and some common ones, the rarest first.
        roots = np.arange(n_roots - 1 - batch, -1, -n_batches, dtype=np.int32)
        while len(roots):
            roots = roots[search(memory_by_thread[threading.get_ident()], roots) :]
        finished_batches.append(batch)
        if threading.get_ident() == calling_thread:
            progress("Mining", len(finished_batches), n_batches)

    parallel_map(search_batch, range(n_batches))
    return list(memory_by_thread.values())
