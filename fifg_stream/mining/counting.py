"""How many baskets hold each of some given itemsets."""

import numpy as np

from fifg_stream.mining.itemsets import NO_ITEM
from fifg_stream.mining.search.index import bit_rows
from fifg_stream.model.arrays import Bools, Floats, Ids, Words
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.runtime.intrinsics import LINE_WORDS, intersect
from fifg_stream.runtime.jit import kernel
from fifg_stream.runtime.parallel import CORES, parallel_map, split_range

_BLOCK_WORDS = 1 << 19  # a block's bitsets stay in the cache


def exact_count(baskets: RaggedIds, n_items: int, itemsets: Ids) -> Floats:
    """Fastest when rows that begin alike are neighbours."""
    if not len(itemsets):
        return np.zeros(0)
    used = np.zeros(n_items + 1, np.bool_)
    used[itemsets] = True
    used[NO_ITEM] = False
    slots = (np.cumsum(used) * used).astype(np.int32)
    rows, n_used = slots[itemsets], int(used.sum())
    block = 64 * LINE_WORDS * max(_BLOCK_WORDS // (n_used * LINE_WORDS), 1)

    def count(part: tuple[int, int]) -> Floats:
        totals = np.zeros(len(rows))
        for first in range(*part, block):
            some = RaggedIds(baskets.offsets[first : min(first + block, part[1]) + 1], baskets.ids)
            _add_counts(rows, bit_rows(some, slots, n_used), totals)
        return totals

    return sum(parallel_map(count, split_range(len(baskets), CORES, 64 * LINE_WORDS)), np.zeros(len(rows)))


@kernel
def _add_counts(itemsets: Ids, bits: Words, totals: Floats) -> None:
    """Itemsets are slots, padded with 0. Row c of `shared` is the AND of the latest one's first c + 1."""
    width, words = itemsets.shape[1], bits.shape[1]
    shared, counts = np.empty((width, words), np.uint64), np.empty(width, np.int64)
    for x in range(len(itemsets)):
        c = 0
        while x and c < width and itemsets[x, c] and itemsets[x, c] == itemsets[x - 1, c]:
            c += 1
        while c < width and itemsets[x, c]:
            row = itemsets[x, c] * words
            counts[c] = intersect(
                shared if c else bits, (c - 1) * words if c else row, bits, row, shared, c * words, words
            )
            c += 1
        totals[x] += counts[c - 1]


def count_in(collection: GranuleSet, itemsets: Ids) -> Floats:
    baskets, is_single = collection.with_baskets(), are_single(itemsets)
    counts = collection.item_counts[itemsets[:, 0]].astype(np.float64)
    counts[~is_single] = exact_count(baskets, len(collection.labels), itemsets[~is_single])
    return counts


def are_single(itemsets: Ids) -> Bools:
    return itemsets[:, 1] == NO_ITEM if itemsets.shape[1] > 1 else np.ones(len(itemsets), np.bool_)
