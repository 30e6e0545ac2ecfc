"""The steps that both search kernels share: finding an itemset's extensions, and their bitsets.

An extension is an item that can be added to an itemset to give another frequent one. A search starts from a root, which
is the rarest item of the itemsets under it, so a root's extensions are commoner items. Each of them gets a bitset of
the baskets that it shares with the root, and the bitset of a longer itemset is an AND of those.
"""

from typing import NamedTuple

import numpy as np

from fifg_stream.mining.search.index import LENGTH_BITS, LENGTH_MASK, LINE_BITS, BasketIndex, aligned_words
from fifg_stream.model.arrays import Ids, Longs, Words
from fifg_stream.runtime.intrinsics import LINE_IDS, LINE_WORDS, copy_line, intersect_bitsets, prefetch
from fifg_stream.runtime.jit import step, unsigned

_PREFETCH_DISTANCE = 24  # a root's baskets are scattered, so each is prefetched this many baskets before it is read
# The columns of `Workspace.extensions`: the item, the itemset's count with it, and where that bitset starts in `bits`.
ITEM, COUNT, BITS = range(3)


class Workspace(NamedTuple):
    """The scratch arrays of one thread's search. The two stacks grow as the search goes deeper."""

    gathered: Ids  # a copy of the root's baskets: for each, the ranks of its commoner items and then the root's rank
    tally: Ids  # a number for each rank, all 0 between uses
    extensions: Longs  # a stack with a row for each extension of each itemset from the root to the current one
    bits: Words  # a stack of the bitsets of those extensions

    @staticmethod
    def empty(size: int, n_items: int) -> Workspace:
        """Return a workspace for `n_items` ranks, whose larger arrays have `size` entries."""
        extensions = np.empty((n_items + size // 8, 3), np.int64)
        return Workspace(np.empty(size, np.int32), np.zeros(n_items, np.int32), extensions, aligned_words(size))


@step
def extend_root(index: BasketIndex, root: int, min_count: int, longest: int, workspace: Workspace) -> tuple[int, int]:
    """Start the workspace's stacks with the root's extensions, for a search of itemsets of up to `longest` items.

    Return how many extensions there are, or -1 if the workspace is too small, and how many words each bitset has.
    """
    if longest < 2:
        return 0, 0
    if len(index.bits):
        n_words = index.bits.shape[1]
        return _extend_root_by_bitsets(index.bits, root, min_count, workspace.extensions, workspace.bits), n_words
    n_words = (index.counts[root] + LINE_BITS - 1) // LINE_BITS * LINE_WORDS if longest > 2 else 0  # pairs need none
    occurrences = index.occurrences[index.occurrence_offsets[root] : index.occurrence_offsets[root + 1]]
    return _extend_root_by_baskets(occurrences, index.ranks, root, min_count, n_words, workspace), n_words


@step
def _extend_root_by_bitsets(item_bits: Words, root: int, min_count: int, extensions: Longs, bits: Words) -> int:
    """Find the root's extensions by ANDing its bitset with that of each commoner item.

    `item_bits` is the index's matrix of bitsets, and `extensions` and `bits` are the workspace's stacks. Return how
    many extensions there are, or -1 if `bits` is too small.
    """
    n_words = item_bits.shape[1]
    if root * n_words > len(bits):
        return -1
    kept = 0
    for rank in range(root - 1, -1, -1):
        start = kept * n_words
        count = intersect_bitsets(
            item_bits, (root + 1) * n_words, item_bits, (rank + 1) * n_words, bits, start, n_words
        )
        extensions[kept, ITEM], extensions[kept, COUNT], extensions[kept, BITS] = rank, count, start
        kept += count >= min_count  # to avoid a branch, every row is written, and an infrequent one is overwritten
    return kept


@step
def _extend_root_by_baskets(
    occurrences: Longs, ranks: Ids, root: int, min_count: int, n_words: int, workspace: Workspace
) -> int:
    """Find the root's extensions by counting the items in its baskets, and give each a bitset over just those baskets.

    `occurrences` are the root's, and point into the index's `ranks`. Return how many extensions there are, or -1 if the
    workspace is too small. Comparisons are added as numbers here, so that no branch depends on a basket's length.
    """
    gathered, tally, extensions, bits = workspace
    # 1. Copy the root's baskets side by side, leaving out those that have no commoner item.
    size = 0
    for i in range(len(occurrences)):
        prefetch(ranks, occurrences[min(i + _PREFETCH_DISTANCE, len(occurrences) - 1)] >> LENGTH_BITS)
        start, n_commoner = occurrences[i] >> LENGTH_BITS, occurrences[i] & LENGTH_MASK
        if size + n_commoner + LINE_IDS > len(gathered):
            return -1
        for j in range(0, n_commoner + 1, LINE_IDS):
            copy_line(ranks, start + j, gathered, size + j)
        size += n_commoner + (n_commoner > 0)
    # 2. Count the items, and keep the frequent ones.
    for j in range(size):
        tally[unsigned(gathered[j])] += 1
    tally[root] = kept = 0
    for j in range(min(root, size)):  # go through all the commoner ranks, or the gathered ones if those are fewer
        rank = root - 1 - j if root <= size else gathered[j]
        extensions[kept, ITEM], extensions[kept, COUNT] = rank, tally[unsigned(rank)]
        kept += tally[unsigned(rank)] >= min_count
        tally[unsigned(rank)] = 0
    if kept < 2 or not n_words:
        return kept
    # 3. Fill the bitsets. Here `tally` has the number of each extension's bitset, and bitset 0 takes all other items.
    if (kept + 1) * n_words > len(bits):
        return -1
    for word in range((kept + 1) * n_words):
        bits[word] = 0
    for e in range(kept):
        tally[extensions[e, ITEM]] = e + 1
        extensions[e, BITS] = (e + 1) * n_words
    basket = 0
    for j in range(size):
        bits[unsigned(tally[unsigned(gathered[j])] * n_words + (basket >> 6))] |= np.uint64(1) << np.uint64(basket & 63)
        basket += gathered[j] == root  # the root ends each basket
    for e in range(kept):
        tally[extensions[e, ITEM]] = 0
    return kept


@step
def set_aside_perfect(
    extensions: Longs, first: int, top: int, perfect_count: int, perfect: Ids, n_perfect: int, must_sort: bool
) -> tuple[int, int]:
    """Move the perfect extensions out of `extensions[first:top]`, and add their items to `perfect[:n_perfect]`.

    An extension is perfect if its count is `perfect_count`, the count of the itemset itself. The other rows close up,
    and with `must_sort` are put in order of rising count. Return where those rows end, and the new `n_perfect`.
    """
    last = first
    for e in range(first, top):
        item, count, bits_start = extensions[e, ITEM], extensions[e, COUNT], extensions[e, BITS]
        if count == perfect_count:
            perfect[n_perfect] = item
            n_perfect += 1
            continue
        place = last
        while must_sort and place > first and extensions[place - 1, COUNT] > count:  # an insertion sort
            for column in range(3):
                extensions[place, column] = extensions[place - 1, column]
            place -= 1
        extensions[place, ITEM], extensions[place, COUNT], extensions[place, BITS] = item, count, bits_start
        last += 1
    return last, n_perfect


@step
def extend(
    e: int, last: int, bits_top: int, n_words: int, min_count: int, extensions: Longs, bits: Words
) -> tuple[int, int]:
    """Push the extensions of the itemset that extension `e` makes: the rows after `e` that are frequent with it.

    `extensions` and `bits` are the workspace's stacks, which end at `last` and `bits_top`. Return where they end
    afterwards. The first number is -1 if either stack is too small.
    """
    top = last
    if e + 1 < last and (top + last - e > len(extensions) or bits_top + (last - e) * n_words > len(bits)):
        return -1, bits_top
    for other in range(e + 1, last):
        count = intersect_bitsets(bits, extensions[e, BITS], bits, extensions[other, BITS], bits, bits_top, n_words)
        if count >= min_count:
            extensions[top, ITEM] = extensions[other, ITEM]
            extensions[top, COUNT], extensions[top, BITS] = count, bits_top
            top, bits_top = top + 1, bits_top + n_words
    return top, bits_top
