"""Finds the closed or the maximal itemsets without listing all the frequent ones.

An itemset is closed if no superset is as common, and maximal if no superset is frequent. The field calls either kind a
condensed representation of the frequent itemsets.
"""

from dataclasses import replace

import numpy as np

from fifg_stream.mining.collector import ItemsetCollector
from fifg_stream.mining.itemsets import NO_ITEM, ItemsetArray, narrowest_id_type
from fifg_stream.mining.query import Query, Target
from fifg_stream.mining.search.closure import ClosedLimits, ItemsetList, LocalMaximals, search_closed
from fifg_stream.mining.search.dominance import undominated, unpadded
from fifg_stream.mining.search.driver import SearchMemory, search_all_roots
from fifg_stream.mining.search.frequent import mine_frequent
from fifg_stream.mining.search.index import BasketIndex, build_index
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.limits import MAX_BASKET_ITEMS
from fifg_stream.runtime.progress import Progress

_CELLS_PER_ITEMSET = 40  # what the budget allows for each itemset, with every row padded to the longest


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
    collector.add(ItemsetArray(_padded(candidates.taken(kept), collector), counts[kept]))
    return collector.unranked()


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
