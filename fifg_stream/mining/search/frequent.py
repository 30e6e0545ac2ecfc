"""Finds all the frequent itemsets, or the top K of them, with their true counts.

The paper's method is Apriori with Gsup, each candidate being confirmed by counting. Gsup is an upper bound on support,
so that method returns exactly the frequent itemsets. Any order of search therefore gives the same answer, and a
depth-first one never lists the candidates that fail.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fifg_stream.mining.collector import ItemsetCollector
from fifg_stream.mining.itemsets import NO_ITEMSETS, ItemsetArray, narrowest_id_type
from fifg_stream.mining.query import Query
from fifg_stream.mining.search.depth_first import NEVER_CUT, FrequentLimits, PrefixTree, search_frequent, write_rows
from fifg_stream.mining.search.driver import BATCHES_PER_THREAD, SearchMemory, search_all_roots
from fifg_stream.mining.search.index import BasketIndex, build_index
from fifg_stream.model.arrays import Ids, Longs, offsets_of
from fifg_stream.model.granule_set import RaggedIds, in_text_order
from fifg_stream.runtime.parallel import parallel_map
from fifg_stream.runtime.progress import Progress, silent

_FIRST_WIDTH = 128  # how many of the commonest items a top K is first looked for among
_NO_CUTOFF = np.zeros(0, np.int32)


def mine_frequent(
    baskets: RaggedIds,
    item_counts: Longs,
    labels: Sequence[str],
    query: Query,
    min_count: int,
    progress: Progress = silent,
) -> ItemsetArray:
    """Return the itemsets of the query's lengths that are in at least `min_count` baskets, or the top K of them."""
    frequent_items = np.flatnonzero(item_counts >= min_count)
    if not len(frequent_items):
        return NO_ITEMSETS
    if not query.top_k:
        return _find_all(build_index(baskets, item_counts, frequent_items, min_count), query, min_count, progress)
    # The best K are usually among the few commonest items, which are much quicker to search.
    falling_counts = np.sort(item_counts[frequent_items])[::-1]
    width = _FIRST_WIDTH
    while True:
        threshold = int(falling_counts[width]) + 1 if width < len(falling_counts) else min_count
        found = _find_top(baskets, item_counts, labels, query, threshold, progress)
        if len(found) == query.top_k or threshold == min_count:
            return found
        width *= 8


def _find_all(index: BasketIndex, query: Query, min_count: int, progress: Progress) -> ItemsetArray:
    """Return all the frequent itemsets of the query's lengths, searching on several threads."""
    collector = ItemsetCollector(query)
    longest_in_budget = collector.longest_in_budget()
    # The search goes one item further than that, because one such itemset proves at once that the budget is passed.
    longest = min(query.longest or longest_in_budget + 1, longest_in_budget + 1)
    n_listed = Counter[SearchMemory[PrefixTree]]()

    def search(memory: SearchMemory[PrefixTree], roots: Ids) -> int:
        budget = collector.limit - sum(list(n_listed.values()))  # a copy, because other threads add to the counter
        limits = FrequentLimits(min_count, query.shortest, longest, longest_in_budget, budget, budget + 1, NEVER_CUT)
        n_done, n_new = _run_kernel(index, index.items, roots, limits, _NO_CUTOFF, memory, collector)
        n_listed[memory] += n_new
        return n_done

    memories = search_all_roots(search, PrefixTree, len(index.items), progress)
    collector.add(_to_rows(memories, [n_listed[memory] for memory in memories], index.items, query.shortest))
    return collector.unranked()


def _find_top(
    baskets: RaggedIds, item_counts: Longs, labels: Sequence[str], query: Query, min_count: int, progress: Progress
) -> ItemsetArray:
    """Return the top K frequent itemsets, searching the commonest roots first and raising the cutoff on the way.

    Ties are settled by the items' text, so the search numbers the items in text order.
    """
    chosen = in_text_order(item_counts >= min_count, labels)
    index = build_index(baskets, item_counts, chosen, min_count)
    collector = ItemsetCollector(query)
    memory = SearchMemory(PrefixTree, len(chosen))
    longest_in_budget = collector.longest_in_budget()
    longest = min(query.longest or longest_in_budget, longest_in_budget)
    pause_at = collector.limit // 2 + 1  # with fewer new itemsets, raising the cutoff is not worth a sort
    batch_size = math.ceil(len(chosen) / BATCHES_PER_THREAD)
    roots = np.arange(len(chosen), dtype=np.int32)
    while len(roots):
        cutoff, cutoff_count = _NO_CUTOFF, 0
        if last := collector.cutoff:
            cutoff, cutoff_count = last.items[0, : last.lengths[0]].astype(np.int32), int(last.values[0])
        roots = roots[index.counts[roots] >= cutoff_count]
        threshold = max(min_count, cutoff_count)
        limits = FrequentLimits(
            threshold, query.shortest, longest, longest_in_budget, collector.capacity, pause_at, cutoff_count
        )
        n_done, n_listed = _run_kernel(index, index.places, roots[:batch_size], limits, cutoff, memory, collector)
        collector.add(_to_rows([memory], [n_listed], index.places, query.shortest))
        memory.n_stored = 0
        roots = roots[n_done:]
        progress("Mining", len(chosen) - len(roots), len(chosen))
    return collector.ranked().renumbered(chosen)


def _run_kernel(
    index: BasketIndex,
    id_by_rank: Ids,
    roots: Ids,
    limits: FrequentLimits,
    cutoff: Ids,
    memory: SearchMemory[PrefixTree],
    collector: ItemsetCollector,
) -> tuple[int, int]:
    """Run `search_frequent` once, and grow whichever part of the memory was too small.

    Return how many roots were finished, and how many of the new itemsets are long enough to list.
    """
    n_done, memory.n_stored, n_listed, is_tree_full = search_frequent(
        index, id_by_rank, roots, limits, cutoff, memory.workspace, memory.output, memory.n_stored
    )
    if n_listed > limits.budget:
        raise collector.too_many()
    if is_tree_full:
        memory.grow_output(collector, max_size=collector.capacity)
    elif n_done < len(roots) and n_listed < limits.pause_at:
        memory.grow_workspace()
    return n_done, n_listed


def _to_rows(memories: list[SearchMemory[PrefixTree]], n_listed: list[int], ids: Ids, shortest: int) -> ItemsetArray:
    """Return the stored itemsets of `shortest` or more items. Thread t has `n_listed[t]`, made of these `ids`."""
    offsets = offsets_of(n_listed).tolist()
    width = max(int(memory.stored().lengths.max(initial=1)) for memory in memories)
    itemsets = ItemsetArray(np.empty((offsets[-1], width), narrowest_id_type(ids)), np.empty(offsets[-1]))

    def write_tree(t: int) -> None:
        rows = itemsets[offsets[t] : offsets[t + 1]]
        write_rows(memories[t].stored(), shortest, width, rows.items.ravel(), rows.values)

    parallel_map(write_tree, range(len(memories)))
    return itemsets
