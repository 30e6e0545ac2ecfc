"""The anti-monotone fuzzy measures of given itemsets, each times the number of baskets.

Each lays a block of granules out as a matrix with a row for every item, and adds the blocks up. Itemsets
come in text order, so a kernel combines the rows of all but the last item only where those change.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fifg_stream.mining.itemsets import new_prefixes
from fifg_stream.model.arrays import Bools, Floats, Ids, Longs, Shorts
from fifg_stream.model.granule_set import GranuleSet
from fifg_stream.runtime.jit import kernel, reordering_kernel

_BLOCK_CELLS = 1 << 22
_SLACK = 1 + 1e-9  # keeps a bound above the value that it bounds, however the floats round


def min_measure(collection: GranuleSet, itemsets: Ids) -> Floats:
    """The sum over granules of n times the least membership: the classical fuzzy support."""
    totals, fresh = np.zeros(len(itemsets)), new_prefixes(itemsets)
    for counts, _ in _granule_blocks(collection):
        _add_minima(itemsets, fresh, counts, totals)
    return totals


class Product:
    """The sum over granules of n times the product of the memberships: the count if items sold independently.

    An itemset of fewer than `shortest` items gets the most that it could have once grown to that length. Products
    shrink fast with length, so its own value would prune next to nothing.
    """

    def __init__(self, collection: GranuleSet, shortest: int) -> None:
        self._collection = collection
        largest = np.zeros((len(collection.sizes), shortest))
        for g, (start, stop) in enumerate(pairwise(collection.members.offsets.tolist())):
            counts = np.sort(collection.counts[start:stop])[:-shortest:-1]
            largest[g, 1 : 1 + len(counts)] = counts / collection.sizes[g] * _SLACK
        largest[:, 0] = 1
        self._best_factor = np.ascontiguousarray(largest.cumprod(axis=1).T)  # by items missing, then by granule

    def __call__(self, itemsets: Ids) -> Floats:
        totals, fresh = np.zeros(len(itemsets)), new_prefixes(itemsets)
        factors = self._best_factor[max(len(self._best_factor) - itemsets.shape[1], 0)]
        for counts, granules in _granule_blocks(self._collection):
            _add_products(
                itemsets, fresh, counts, np.maximum(self._collection.sizes[granules], 1), factors[granules], totals
            )
        return totals.round(9)  # or rounding error would decide ties, and values that lie on the threshold


def _granule_blocks(collection: GranuleSet) -> Iterator[tuple[Shorts, slice]]:
    members, n_items = collection.members, len(collection.labels)
    step = max(1, _BLOCK_CELLS // n_items)
    for start in range(0, len(collection.sizes), step):
        counts = _count_rows(members.offsets[start : start + step + 1], members.ids, collection.counts, n_items)
        yield counts, slice(start, start + step)


@kernel
def _count_rows(offsets: Longs, items: Ids, counts: Shorts, n_items: int) -> Shorts:
    """Column g of row i is how many of granule g's baskets hold item i."""
    rows = np.zeros((n_items, len(offsets) - 1), np.uint16)
    for g in range(len(offsets) - 1):
        for j in range(offsets[g], offsets[g + 1]):
            rows[items[j], g] = counts[j]
    return rows


@kernel
def _add_minima(itemsets: Ids, fresh: Bools, counts: Shorts, totals: Floats) -> None:
    least = np.empty(counts.shape[1], np.uint16)
    for x in range(len(itemsets)):
        if fresh[x]:
            least.fill(0xFFFF)
            for item in itemsets[x, :-1]:
                for g in range(len(least)):
                    least[g] = min(least[g], counts[item, g])
        last, total = itemsets[x, -1], 0
        for g in range(len(least)):
            total += min(least[g], counts[last, g])
        totals[x] += total


@reordering_kernel
def _add_products(itemsets: Ids, fresh: Bools, counts: Shorts, sizes: Longs, factors: Floats, totals: Floats) -> None:
    product = np.empty(len(sizes))
    for x in range(len(itemsets)):
        if fresh[x]:
            for g in range(len(product)):
                product[g] = factors[g]
            for item in itemsets[x, :-1]:
                for g in range(len(product)):
                    product[g] *= counts[item, g] / sizes[g]
        last, total = itemsets[x, -1], 0.0
        for g in range(len(product)):
            total += product[g] * counts[last, g]
        totals[x] += total
