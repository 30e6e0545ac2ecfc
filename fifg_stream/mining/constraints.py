"""`--ignore` and `--containing`, which narrow a search and are not applied to its result."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fifg_stream.mining.itemsets import ItemsetArray
from fifg_stream.mining.query import Query, Target
from fifg_stream.model.arrays import Bools, Bytes, Ids, Longs
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.labels import ids_of
from fifg_stream.runtime.jit import kernel, unsigned


def allowed(query: Query, labels: Sequence[str]) -> Bools:
    """The items that a search may add."""
    is_allowed = np.ones(len(labels), np.bool_)
    is_allowed[ids_of((*query.ignore, *query.containing), labels)] = False
    return is_allowed


def overlaps(baskets: RaggedIds, items: Ids, n_items: int) -> Longs:
    """How many of the items each basket holds."""
    is_wanted = np.zeros(n_items, np.uint8)
    is_wanted[items] = 1
    return _overlaps(baskets.offsets, baskets.ids, is_wanted)


def holding(baskets: RaggedIds, items: Ids, n_items: int) -> RaggedIds:
    return baskets.taken(np.flatnonzero(overlaps(baskets, items, n_items) == len(items)))


def around(query: Query, required: Ids, value: float, search: Callable[[Query], ItemsetArray]) -> ItemsetArray:
    """The itemsets that hold the required items, which are frequent with this value. For a top K there may be one more.

    `search` finds what can be added to them.
    """
    size, longest = len(required), query.longest
    more = ItemsetArray.joined([])
    if longest is None or longest > size:
        rest = replace(query, shortest=max(query.shortest - size, 1), longest=longest and longest - size)
        more = search(replace(rest, containing=()))
    is_outdone = {Target.ALL: False, Target.CLOSED: value in more.values, Target.MAXIMAL: bool(more)}[query.target]
    is_listed = query.shortest <= size <= (longest or size) and not is_outdone
    alone = ItemsetArray(required.reshape(1, -1), np.array([value], np.float64))[: int(is_listed)]
    return ItemsetArray.joined([alone, ItemsetArray(with_items(required, more.items), more.values)])


def with_items(required: Ids, rows: Ids) -> Ids:
    return np.column_stack([np.broadcast_to(required, (len(rows), len(required))), rows])


@kernel
def _overlaps(offsets: Longs, ids: Ids, is_wanted: Bytes) -> Longs:
    found = np.zeros(len(offsets) - 1, np.int64)
    for b in range(len(found)):
        for j in range(unsigned(offsets[b]), unsigned(offsets[b + 1])):
            found[b] += is_wanted[unsigned(ids[j])]
    return found
