"""Answers an exact query over baskets in memory: applies its item constraints, then runs the search for its target."""

from dataclasses import replace
from functools import partial

import numpy as np

from fifg_stream.mining.constraints import allowed_items, baskets_containing, search_containing
from fifg_stream.mining.itemsets import NO_ITEMSETS, ItemsetArray
from fifg_stream.mining.query import Query, Target
from fifg_stream.mining.search.condensed import mine_condensed
from fifg_stream.mining.search.frequent import mine_frequent
from fifg_stream.model.arrays import Longs
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.model.labels import ids_of
from fifg_stream.runtime.progress import Progress, silent

_STEP_DOWN = 0.8  # a search for the top K closed itemsets that finds too few multiplies its threshold by this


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
