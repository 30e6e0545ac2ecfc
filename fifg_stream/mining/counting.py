"""Counts how many baskets hold each of some given itemsets."""

import numpy as np

from fifg_stream.mining.itemsets import NO_ITEM
from fifg_stream.mining.search.index import LINE_BITS, item_bitsets
from fifg_stream.model.arrays import Bools, Floats, Ids, Words
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.runtime.intrinsics import LINE_WORDS, intersect_bitsets
from fifg_stream.runtime.jit import kernel
from fifg_stream.runtime.parallel import CORES, parallel_map, split_range

_BLOCK_WORDS = 1 << 19  # baskets are counted in blocks whose bitsets have this many words, and so stay in the cache


def count_in(granules: GranuleSet, itemsets: Ids) -> Floats:
    """Return how many of the granules' baskets hold each itemset. Single items are read from the fuzzy sets."""
    is_longer = ~are_single(itemsets)
    counts = granules.item_counts[itemsets[:, 0]].astype(np.float64)
    counts[is_longer] = exact_count(granules.require_baskets(), len(granules.labels), itemsets[is_longer])
    return counts


def are_single(itemsets: Ids) -> Bools:
    """Return which of some padded rows have only one item."""
    return itemsets[:, 1] == NO_ITEM if itemsets.shape[1] > 1 else np.ones(len(itemsets), np.bool_)


def exact_count(baskets: RaggedIds, n_items: int, itemsets: Ids) -> Floats:
    """Return how many baskets hold each itemset. This is fastest when rows that begin alike are neighbours.

    Each row of `itemsets` has item ids below `n_items`, padded with NO_ITEM.
    """
    if not len(itemsets):
        return np.zeros(0)
    is_used = np.zeros(n_items + 1, np.bool_)
    is_used[itemsets] = True
    is_used[NO_ITEM] = False
    n_used = int(is_used.sum())
    slots = (np.cumsum(is_used) * is_used).astype(np.int32)  # numbers the items in use from 1, and all others 0
    slot_rows = slots[itemsets]
    block_size = LINE_BITS * max(_BLOCK_WORDS // (n_used * LINE_WORDS), 1)

    def count_part(part: tuple[int, int]) -> Floats:
        totals = np.zeros(len(itemsets))
        for first in range(*part, block_size):
            block = RaggedIds(baskets.offsets[first : min(first + block_size, part[1]) + 1], baskets.ids)
            _add_counts(slot_rows, item_bitsets(block, slots, n_used), totals)
        return totals

    return sum(parallel_map(count_part, split_range(len(baskets), CORES, LINE_BITS)), np.zeros(len(itemsets)))


@kernel
def _add_counts(itemsets: Ids, bits: Words, totals: Floats) -> None:
    """Add to each itemset's total the number of baskets that hold all of its items.

    Each row of `bits` is one item's bitset, with a bit for each basket. Each row of `itemsets` has row numbers of
    `bits`, padded with 0. The ANDs of the items that an itemset shares with the start of the one before are reused.
    """
    width, n_words = itemsets.shape[1], bits.shape[1]
    # Entry c of these has the bitset and the count of the latest itemset's first c + 1 items.
    prefix_bits, prefix_counts = np.empty((width, n_words), np.uint64), np.empty(width, np.int64)
    for row in range(len(itemsets)):
        c = 0
        while row and c < width and itemsets[row, c] and itemsets[row, c] == itemsets[row - 1, c]:
            c += 1
        while c < width and itemsets[row, c]:
            start = itemsets[row, c] * n_words
            # The first item has no prefix, so it is ANDed with itself.
            prefix_start = (c - 1) * n_words if c else start
            prefix_counts[c] = intersect_bitsets(
                prefix_bits if c else bits, prefix_start, bits, start, prefix_bits, c * n_words, n_words
            )
            c += 1
        totals[row] += prefix_counts[c - 1]
