"""How many baskets hold each of some given itemsets."""

import numpy as np

from fifg_stream.arrays import Floats, Ids, Words
from fifg_stream.intrinsics import LINE_WORDS, intersect
from fifg_stream.jit import kernel
from fifg_stream.mining.collection import Rows
from fifg_stream.mining.index import bit_rows
from fifg_stream.mining.itemsets import NO_ITEM
from fifg_stream.parallel import CORES, across, spans

_BLOCK_WORDS = 1 << 19  # a block's bitsets stay in the cache


def exact_count(baskets: Rows, n_items: int, itemsets: Ids) -> Floats:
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
            some = Rows(baskets.offsets[first : min(first + block, part[1]) + 1], baskets.ids)
            _add_counts(rows, bit_rows(some, slots, n_used), totals)
        return totals

    return sum(across(count, spans(len(baskets), CORES, 64 * LINE_WORDS)), np.zeros(len(rows)))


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
