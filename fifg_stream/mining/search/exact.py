"""Answers an exact query over baskets in memory: applies its item constraints, then runs the search for its target.

The paper's method is Apriori with Gsup, each candidate being confirmed by counting. Gsup is an upper bound on support,
so that method returns exactly the frequent itemsets. Any order of search therefore gives the same answer, and a
depth-first one never lists the candidates that fail.

An itemset is closed if no superset is as common, and maximal if no superset is frequent. The field calls either kind a
condensed representation of the frequent itemsets, and both are found without listing all of those.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fifg_stream.mining.constraints import allowed_items, baskets_containing, search_containing
from fifg_stream.mining.itemsets import (
    NO_ITEM,
    NO_ITEMSETS,
    ItemsetArray,
    ItemsetCollector,
    narrowest_id_type,
    within_budget,
)
from fifg_stream.mining.query import Query, Target
from fifg_stream.mining.search.closure import ClosedLimits, ItemsetList, LocalMaximals, search_closed
from fifg_stream.mining.search.depth_first import NEVER_CUT, FrequentLimits, PrefixTree, search_frequent, write_rows
from fifg_stream.mining.search.dominance import undominated, unpadded
from fifg_stream.mining.search.driver import BATCHES_PER_THREAD, SearchMemory, search_all_roots
from fifg_stream.mining.search.index import BasketIndex, build_index
from fifg_stream.model.arrays import Floats, Ids, Longs, offsets_of
from fifg_stream.model.granule_set import GranuleSet, RaggedIds, in_text_order
from fifg_stream.model.labels import ids_of
from fifg_stream.model.limits import MAX_BASKET_ITEMS
from fifg_stream.runtime.parallel import parallel_map
from fifg_stream.runtime.progress import Progress, silent

_STEP_DOWN = 0.8  # a search for the top K closed itemsets that finds too few multiplies its threshold by this
_FIRST_WIDTH = 128  # how many of the commonest items a top K is first looked for among
_NO_CUTOFF = np.zeros(0, np.int32)
_CELLS_PER_ITEMSET = 40  # what the budget allows for each itemset, with every row padded to the longest


def mine_exact(granules: GranuleSet, query: Query, min_count: int, progress: Progress = silent) -> ItemsetArray:
    """Return what the query asks for among the itemsets that are in at least `min_count` baskets.

    The itemsets are in no particular order, and for a top K there may be more than K.
    """
    all_baskets, labels = granules.require_baskets(), granules.labels

    def search(baskets: RaggedIds, item_counts: Longs, query: Query) -> ItemsetArray:
        """Run the search for the query's target, over the items whose count is not 0."""
        if query.target is Target.ALL:
            return mine_frequent(baskets, item_counts, labels, query, min_count, progress)
        threshold = min_count
        if query.top_k and query.target is Target.CLOSED:  # the K-th closed itemset is no commoner than the K-th of all
            top = mine_frequent(baskets, item_counts, labels, replace(query, target=Target.ALL), min_count)
            threshold = int(top.values.min()) if len(top) == query.top_k else min_count
        while True:
            found = mine_condensed(baskets, item_counts, query, threshold, progress)
            if threshold <= min_count or len(found) >= (query.top_k or 0):
                return found
            threshold = max(int(_STEP_DOWN * threshold), min_count)

    if not query.containing:
        return search(all_baskets, granules.item_counts * allowed_items(query, labels), query)
    required = ids_of(query.containing, labels)
    if len(required) < len(query.containing):
        return NO_ITEMSETS
    baskets = baskets_containing(all_baskets, required, len(labels))
    if len(baskets) < min_count:
        return NO_ITEMSETS
    item_counts = np.bincount(baskets.ids, minlength=len(labels)) * allowed_items(query, labels)
    return search_containing(query, required, len(baskets), partial(search, baskets, item_counts))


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
    return within_budget(
        _to_rows(memories, [n_listed[memory] for memory in memories], index.items, query.shortest), query
    )


def _find_top(
    baskets: RaggedIds, item_counts: Longs, labels: Sequence[str], query: Query, min_count: int, progress: Progress
) -> ItemsetArray:
    """Return the top K frequent itemsets, searching the commonest roots first and raising the cutoff on the way.

    Ties are settled by the items' text, so the search numbers the items in text order.
    """
    chosen = in_text_order(item_counts >= min_count, labels)
    if not len(chosen):  # the commonest items all tie, under this threshold
        return NO_ITEMSETS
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
    return collector.sort_and_trim().renumbered(chosen)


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


def mine_condensed(
    baskets: RaggedIds, item_counts: Longs, query: Query, min_count: int, progress: Progress
) -> ItemsetArray:
    """Return all the closed or maximal itemsets that are in at least `min_count` baskets, even for a top K."""
    collector = ItemsetCollector(replace(query, top=None, min_count=1, min_support=None))
    parts: list[tuple[RaggedIds, Floats]] = []
    if query.longest:  # supersets that are too long do not count, so every itemset of the greatest length qualifies
        only_longest = Query(min_count=1, shortest=query.longest, longest=query.longest, max_results=query.max_results)
        longest = mine_frequent(baskets, item_counts, [], only_longest, min_count, progress)
        parts.append((unpadded(longest), longest.values))
    frequent_items = np.flatnonzero(item_counts >= min_count)
    if len(frequent_items) and query.shortest != query.longest:
        index = build_index(baskets, item_counts, frequent_items, min_count)
        parts += _shorter_candidates(index, min_count, collector, progress)
    candidates = RaggedIds.joined([itemsets for itemsets, _ in parts])
    counts = np.concatenate([np.zeros(0), *(part_counts for _, part_counts in parts)])
    kept = np.flatnonzero(undominated(candidates, counts, query.target))
    return within_budget(ItemsetArray(_padded(candidates.taken(kept), collector), counts[kept]), collector.query)


def _shorter_candidates(
    index: BasketIndex, min_count: int, collector: ItemsetCollector, progress: Progress
) -> list[tuple[RaggedIds, Floats]]:
    """Return each thread's candidates that are under the greatest length, with their counts.

    A candidate is closed or maximal among the itemsets of its root, but may have a superset under another root.
    """
    query = collector.query
    longest = query.longest - 1 if query.longest else MAX_BASKET_ITEMS
    limits = ClosedLimits(min_count, query.shortest, longest, query.target is Target.MAXIMAL)
    has_twin = np.zeros(len(index.items), np.bool_)

    def search(memory: SearchMemory[ItemsetList], roots: Ids) -> int:
        size = len(memory.output.counts)
        maximals = LocalMaximals(np.empty(size, np.uint64), np.empty(size, np.int32))
        n_done, memory.n_stored = search_closed(
            index, roots, limits, has_twin, memory.workspace, maximals, memory.output, memory.n_stored
        )
        if n_done < len(roots):  # the kernel does not say which array was too small, so all of them grow
            memory.grow_output(collector)
            memory.grow_workspace()
        return n_done

    found = [memory.stored() for memory in search_all_roots(search, ItemsetList, len(index.items), progress)]
    return [(RaggedIds(offsets, index.items[ranks]), counts.astype(np.float64)) for offsets, ranks, counts in found]


def _padded(itemsets: RaggedIds, collector: ItemsetCollector) -> Ids:
    """Return the itemsets as rows padded with NO_ITEM. Raise `SearchTooWide` if the rows would take too much memory."""
    lengths = np.diff(itemsets.offsets)
    width = lengths.max(initial=1)
    if len(itemsets) * width > _CELLS_PER_ITEMSET * collector.capacity:
        raise collector.too_wide()
    rows = np.full((len(itemsets), width), NO_ITEM, narrowest_id_type(itemsets.ids))
    rows[np.arange(width) < lengths[:, None]] = itemsets.ids
    return rows
