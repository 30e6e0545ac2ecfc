"""An exact query over baskets in memory: its constraints first, then the search for its target."""

from dataclasses import replace

import numpy as np

from fifg_stream.mining.constraints import allowed, around, holding
from fifg_stream.mining.itemsets import ItemsetArray
from fifg_stream.mining.query import Query, Target
from fifg_stream.mining.search.condensed import mine_condensed
from fifg_stream.mining.search.frequent import mine_baskets
from fifg_stream.model.arrays import Longs
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.model.labels import ids_of
from fifg_stream.runtime.progress import Progress, silent

_STEP_DOWN = 0.8


def mine_exact(collection: GranuleSet, query: Query, min_count: int, progress: Progress = silent) -> ItemsetArray:
    """What the query asks for among the itemsets that `min_count` baskets hold. For a top K there may be more."""
    baskets, labels = collection.with_baskets(), collection.labels

    def search(baskets: RaggedIds, counts: Longs, query: Query) -> ItemsetArray:
        if query.target is Target.ALL:
            return mine_baskets(baskets, counts, labels, query, min_count, progress)
        least = min_count
        if query.best and query.target is Target.CLOSED:  # the K-th closed itemset is no commoner than the K-th of all
            best = mine_baskets(baskets, counts, labels, replace(query, target=Target.ALL), min_count)
            least = int(best.values.min()) if len(best) == query.best else min_count
        while (
            len(found := mine_condensed(baskets, counts, query, least, progress)) < (query.best or 0)
            and least > min_count
        ):
            least = max(int(_STEP_DOWN * least), min_count)
        return found

    if not query.containing:
        return search(baskets, collection.item_counts * allowed(query, labels), query)
    required = ids_of(query.containing, labels)
    if len(required) < len(query.containing) or len(some := holding(baskets, required, len(labels))) < min_count:
        return ItemsetArray.joined([])
    counts = np.bincount(some.ids, minlength=len(labels)) * allowed(query, labels)
    return around(query, required, len(some), lambda rest: search(some, counts, rest))
