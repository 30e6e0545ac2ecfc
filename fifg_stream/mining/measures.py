"""The anti-monotone measures of given itemsets, each times the number of baskets.

Each lays a block of granules or baskets out as a matrix with a row for every item, and adds the blocks up.
"""

from collections.abc import Iterator

import numpy as np

from fifg_stream.arrays import Floats, Ids, Longs, Shorts, Words
from fifg_stream.jit import kernel
from fifg_stream.mining.bits import popcount
from fifg_stream.mining.collection import Collection, Rows

_BLOCK_CELLS = 1 << 22


def min_measure(collection: Collection, itemsets: Ids) -> Floats:
    """The sum over granules of n times the least membership: the classical fuzzy support."""
    totals = np.zeros(len(itemsets))
    for counts, _ in _granule_blocks(collection):
        _add_minima(itemsets, counts, totals)
    return totals


def product_measure(collection: Collection, itemsets: Ids) -> Floats:
    """The sum over granules of n times the product of the memberships: the count if items sold independently."""
    totals = np.zeros(len(itemsets))
    for counts, sizes in _granule_blocks(collection):
        _add_products(itemsets, counts / np.maximum(sizes, 1), sizes, totals)
    return totals.round(9)  # or rounding error would decide ties, and values that lie on the threshold


def exact_count(baskets: Rows, n_items: int, itemsets: Ids) -> Floats:
    """How many baskets hold each itemset."""
    totals = np.zeros(len(itemsets))
    step = 64 * max(1, _BLOCK_CELLS // n_items)
    for start in range(0, len(baskets), step):
        _add_counts(itemsets, _bit_rows(baskets.offsets[start : start + step + 1], baskets.ids, n_items), totals)
    return totals


def _granule_blocks(collection: Collection) -> Iterator[tuple[Shorts, Longs]]:
    n_items = len(collection.labels)
    step = max(1, _BLOCK_CELLS // n_items)
    for start in range(0, len(collection.sizes), step):
        sizes = collection.sizes[start : start + step]
        entries, columns = collection.members.block(start, start + step)
        counts = np.zeros((n_items, len(sizes)), np.uint16)
        counts[collection.members.ids[entries], columns] = collection.counts[entries]
        yield counts, sizes


@kernel
def _add_minima(itemsets: Ids, counts: Shorts, totals: Floats) -> None:
    least = np.empty(counts.shape[1], np.uint16)
    for x in range(len(itemsets)):
        least.fill(0xFFFF)
        for item in itemsets[x]:
            for g in range(len(least)):
                least[g] = min(least[g], counts[item, g])
        total = 0
        for g in range(len(least)):
            total += least[g]
        totals[x] += total


@kernel
def _add_products(itemsets: Ids, memberships: Floats, sizes: Longs, totals: Floats) -> None:
    product = np.empty(len(sizes))
    for x in range(len(itemsets)):
        product.fill(1.0)
        for item in itemsets[x]:
            for g in range(len(product)):
                product[g] *= memberships[item, g]
        total = 0.0
        for g in range(len(product)):
            total += sizes[g] * product[g]
        totals[x] += total


@kernel
def _bit_rows(offsets: Longs, items: Ids, n_items: int) -> Words:
    """Bit b of row i says whether basket b holds item i."""
    bits = np.zeros((n_items, (len(offsets) + 62) // 64), np.uint64)
    for b in range(len(offsets) - 1):
        for j in range(offsets[b], offsets[b + 1]):
            bits[items[j], b >> 6] |= np.uint64(1) << np.uint64(b & 63)
    return bits


@kernel
def _add_counts(itemsets: Ids, bits: Words, totals: Floats) -> None:
    shared = np.empty(bits.shape[1], np.uint64)
    for x in range(len(itemsets)):
        shared.fill(~np.uint64(0))
        for item in itemsets[x]:
            for w in range(len(shared)):
                shared[w] &= bits[item, w]
        total = 0
        for w in range(len(shared)):
            total += popcount(shared[w])
        totals[x] += total
