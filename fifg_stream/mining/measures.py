"""The two anti-monotone fuzzy measures, min and product. Each gives supports times the number of baskets.

An item's membership in a granule is the share of the granule's baskets that hold it. Both measures lay a block of
granules out as a matrix with a row for every item, and add up the blocks. Itemsets come sorted, so a kernel combines
the rows of an itemset's prefix, which is all but its last item, only where the prefix changes.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from fifg_stream.mining.itemsets import starts_new_prefix
from fifg_stream.model.arrays import Bools, Floats, Ids, Longs, Shorts
from fifg_stream.model.granule_set import GranuleSet
from fifg_stream.runtime.jit import kernel, reordering_kernel

_BLOCK_CELLS = 1 << 22
_SLACK = 1 + 1e-9  # keeps a bound above the value that it bounds, however the floats round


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
