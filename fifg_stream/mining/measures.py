"""Measures given itemsets under exact, min or product. A value is a support times the number of baskets.

The exact measure counts baskets. The other two are fuzzy, and read memberships: an item's membership in a granule is
the share of the granule's baskets that hold it. Both lay a block of granules out as a matrix with a row for every item,
and add up the blocks. Their itemsets come sorted, so a kernel combines the rows of an itemset's prefix, which is all
but its last item, only where the prefix changes.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from fifg_stream.mining.itemsets import NO_ITEM, starts_new_prefix
from fifg_stream.mining.search.index import LINE_BITS, item_bitsets
from fifg_stream.model.arrays import Bools, Floats, Ids, Longs, Shorts, Words, places_of
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.runtime.intrinsics import LINE_WORDS, intersect_bitsets
from fifg_stream.runtime.jit import kernel, reordering_kernel
from fifg_stream.runtime.parallel import CORES, parallel_map, split_range

_BLOCK_WORDS = 1 << 19  # baskets are counted in blocks whose bitsets have this many words, and so stay in the cache
_BLOCK_CELLS = 1 << 22
_SLACK = 1 + 1e-9  # keeps a bound above the value that it bounds, however the floats round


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
    used = np.flatnonzero(is_used[:NO_ITEM])
    slots = places_of(used, n_items + 1) + 1  # numbers the items in use from 1, and gives all others and NO_ITEM 0
    slot_rows = slots[itemsets]
    block_size = LINE_BITS * max(_BLOCK_WORDS // (len(used) * LINE_WORDS), 1)

    def count_part(part: tuple[int, int]) -> Floats:
        totals = np.zeros(len(itemsets))
        for first in range(*part, block_size):
            block = RaggedIds(baskets.offsets[first : min(first + block_size, part[1]) + 1], baskets.ids)
            _add_counts(slot_rows, item_bitsets(block, slots, len(used)), totals)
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


def min_measure(granules: GranuleSet, itemsets: Ids) -> Floats:
    """Return each itemset's classical fuzzy support: the sum over granules of size times the least membership."""
    totals = np.zeros(len(itemsets))
    is_new_prefix = starts_new_prefix(itemsets)
    for counts, _ in _granule_blocks(granules):
        _add_minima(itemsets, is_new_prefix, counts, totals)
    return totals


def product_measure(granules: GranuleSet, shortest: int) -> Callable[[Ids], Floats]:
    """Return a function that gives each itemset's sum over granules of size times the product of the memberships.

    That is the count to expect if items sold independently within each granule. An itemset of fewer than `shortest`
    items instead gets the most that it could have once grown to that length. Products shrink fast with length, so its
    own value would prune next to nothing.
    """
    largest = np.zeros((len(granules.sizes), shortest))  # by granule: 1, and then its greatest memberships
    largest[:, 0] = 1
    for g, (start, stop) in enumerate(pairwise(granules.members.offsets.tolist())):
        top_counts = np.sort(granules.counts[start:stop])[:-shortest:-1]
        largest[g, 1 : 1 + len(top_counts)] = top_counts / granules.sizes[g] * _SLACK
    best_factors = np.ascontiguousarray(largest.cumprod(axis=1).T)  # by the number of items missing, then by granule

    def measure(itemsets: Ids) -> Floats:
        totals = np.zeros(len(itemsets))
        is_new_prefix = starts_new_prefix(itemsets)
        factors = best_factors[max(shortest - itemsets.shape[1], 0)]
        for counts, block in _granule_blocks(granules):
            _add_products(itemsets, is_new_prefix, counts, np.maximum(granules.sizes[block], 1), factors[block], totals)
        return totals.round(9)  # or rounding error would decide ties, and values that lie on the threshold

    return measure


def _granule_blocks(granules: GranuleSet) -> Iterator[tuple[Shorts, slice]]:
    """Yield the `_count_matrix` of each block of granules, with the slice that says which granules those are."""
    block_size = max(1, _BLOCK_CELLS // max(len(granules.labels), 1))
    for start in range(0, len(granules.sizes), block_size):
        offsets = granules.members.offsets[start : start + block_size + 1]
        counts = _count_matrix(offsets, granules.members.ids, granules.counts, len(granules.labels))
        yield counts, slice(start, start + block_size)


@kernel
def _count_matrix(offsets: Longs, items: Ids, counts: Shorts, n_items: int) -> Shorts:
    """Return a matrix in which `[i, g]` is how many of granule g's baskets hold item i.

    Granule g has the items `items[offsets[g]:offsets[g + 1]]`, and the same slice of `counts` has their counts.
    """
    matrix = np.zeros((n_items, len(offsets) - 1), np.uint16)
    for g in range(len(offsets) - 1):
        for j in range(offsets[g], offsets[g + 1]):
            matrix[items[j], g] = counts[j]
    return matrix


@kernel
def _add_minima(itemsets: Ids, is_new_prefix: Bools, counts: Shorts, totals: Floats) -> None:
    """Add to each itemset's total the sum over granules of the least count among its items.

    Each row of `itemsets` is an itemset, and `is_new_prefix` marks the rows whose prefix differs from the row before.
    `counts[i, g]` is how many of granule g's baskets hold item i.
    """
    prefix_min = np.empty(counts.shape[1], np.uint16)
    for row in range(len(itemsets)):
        if is_new_prefix[row]:
            prefix_min.fill(0xFFFF)
            for item in itemsets[row, :-1]:
                for g in range(len(prefix_min)):
                    prefix_min[g] = min(prefix_min[g], counts[item, g])
        last_item = itemsets[row, -1]
        total = 0
        for g in range(len(prefix_min)):
            total += min(prefix_min[g], counts[last_item, g])
        totals[row] += total


@reordering_kernel
def _add_products(
    itemsets: Ids, is_new_prefix: Bools, counts: Shorts, sizes: Longs, factors: Floats, totals: Floats
) -> None:
    """Add to each itemset's total the sum over granules of factor times size times the product of its memberships.

    Each row of `itemsets` is an itemset, and `is_new_prefix` marks the rows whose prefix differs from the row before.
    Granule g has the factor `factors[g]` and `sizes[g]` baskets, of which `counts[i, g]` hold item i.
    """
    prefix_product = np.empty(len(sizes))
    for row in range(len(itemsets)):
        if is_new_prefix[row]:
            for g in range(len(prefix_product)):
                prefix_product[g] = factors[g]
            for item in itemsets[row, :-1]:
                for g in range(len(prefix_product)):
                    prefix_product[g] *= counts[item, g] / sizes[g]
        last_item = itemsets[row, -1]
        total = 0.0
        for g in range(len(prefix_product)):
            total += prefix_product[g] * counts[last_item, g]
        totals[row] += total
