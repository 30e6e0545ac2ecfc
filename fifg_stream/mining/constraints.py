"""Applies a query's `ignore` and `containing` before the search, which is cheaper than filtering its result."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fifg_stream.mining.itemsets import NO_ITEMSETS, ItemsetArray
from fifg_stream.mining.query import Query, Target
from fifg_stream.model.arrays import Bools, Bytes, Ids, Longs
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.labels import ids_of
from fifg_stream.runtime.jit import kernel, unsigned


def allowed_items(query: Query, labels: Sequence[str]) -> Bools:
    """Return which items a search may add to an itemset: those that the query neither ignores nor requires."""
    is_allowed = np.ones(len(labels), np.bool_)
    is_allowed[ids_of((*query.ignore, *query.containing), labels)] = False
    return is_allowed


def baskets_containing(baskets: RaggedIds, required: Ids, n_items: int) -> RaggedIds:
    """Return the baskets that hold all the required items. Item ids are below `n_items`."""
    is_required = np.zeros(n_items, np.uint8)
    is_required[required] = 1
    return baskets.taken(np.flatnonzero(_count_required(baskets.offsets, baskets.ids, is_required) == len(required)))


def search_containing(
    query: Query, required: Ids, value: float, search: Callable[[Query], ItemsetArray]
) -> ItemsetArray:
    """Return the itemsets that contain the required items, which together are frequent and have this `value`.

    `search` is given a query for the other items of each itemset, and must find those that are frequent together with
    the required ones. The required items alone are an itemset too, so for a top K there may be K + 1.
    """
    size = len(required)
    additions = NO_ITEMSETS
    if query.longest is None or query.longest > size:
        longest = query.longest - size if query.longest else None
        additions = search(replace(query, shortest=max(query.shortest - size, 1), longest=longest, containing=()))
    has_superset = {Target.ALL: False, Target.CLOSED: value in additions.values, Target.MAXIMAL: bool(additions)}
    alone = NO_ITEMSETS
    if query.shortest <= size <= (query.longest or size) and not has_superset[query.target]:
        alone = ItemsetArray(required.reshape(1, -1), np.array([value], np.float64))
    return ItemsetArray.joined([alone, ItemsetArray(with_items(required, additions.items), additions.values)])


def with_items(required: Ids, rows: Ids) -> Ids:
    """Return the rows with the required items put in front of each."""
    return np.column_stack([np.broadcast_to(required, (len(rows), len(required))), rows])


@kernel
def _count_required(offsets: Longs, ids: Ids, is_required: Bytes) -> Longs:
    """Return how many required items each basket holds.

    Basket b has the items `ids[offsets[b]:offsets[b + 1]]`, and `is_required` has 1 or 0 for each item id.
    """
    n_held = np.zeros(len(offsets) - 1, np.int64)
    for basket in range(len(n_held)):
        for j in range(unsigned(offsets[basket]), unsigned(offsets[basket + 1])):
            n_held[basket] += is_required[unsigned(ids[j])]
    return n_held
