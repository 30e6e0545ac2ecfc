"""The steps that every exact search shares: finding an itemset's extensions, and their bitsets.

Every itemset has one root: its rarest item. A root's partners are the commoner items that it often shares a basket
with. Each partner gets a bitset of those baskets, and longer itemsets are ANDs of those.
"""

from typing import NamedTuple

import numpy as np

from fifg_stream.mining.search.index import LENGTH_BITS, Index
from fifg_stream.model.arrays import Ids, Longs, Words
from fifg_stream.runtime.intrinsics import LINE_IDS, LINE_WORDS, copy_line, intersect, prefetch
from fifg_stream.runtime.jit import step, unsigned

_AHEAD = 24  # a root's baskets are scattered, so each is asked for this many baskets before it is read
ITEM, COUNT, BITS = range(3)  # of an extension: the item, the count with it, and where its bitset starts


class Room(NamedTuple):
    """One thread's working memory."""

    gathered: Ids  # a root's baskets: in each, the ranks of the commoner items and then the root's
    tally: Ids  # by rank; all zeros between uses
    extensions: Longs  # a stack of them, as is `bits`
    bits: Words


@step
def partners_of(index: Index, root: int, min_count: int, longest: int, room: Room) -> tuple[int, int]:
    """Stack them as extensions. Returns how many there are, or -1 if `room` is too small; and a bitset's words."""
    if longest < 2:
        return 0, 0
    if len(index.bits):
        return _partners_by_bits(index.bits, root, min_count, room.extensions, room.bits), index.bits.shape[1]
    words = (index.counts[root] + 511) // 512 * LINE_WORDS if longest > 2 else 0
    holders = index.holders[index.holder_offsets[root] : index.holder_offsets[root + 1]]
    return _partners_by_baskets(holders, index.ranks, root, min_count, words, room), words


@step
def _partners_by_bits(rows: Words, root: int, min_count: int, extensions: Longs, bits: Words) -> int:
    words, kept = rows.shape[1], 0
    if root * words > len(bits):
        return -1
    for other in range(root - 1, -1, -1):
        count = intersect(rows, (root + 1) * words, rows, (other + 1) * words, bits, kept * words, words)
        extensions[kept, ITEM], extensions[kept, COUNT], extensions[kept, BITS] = other, count, kept * words
        kept += count >= min_count
    return kept


@step
def _partners_by_baskets(holders: Longs, ranks: Ids, root: int, min_count: int, words: int, room: Room) -> int:
    """The bitsets are over just the root's baskets. No loop here has a branch that depends on a basket's length."""
    gathered, tally, extensions, bits = room
    size = 0
    for h in range(len(holders)):
        prefetch(ranks, holders[min(h + _AHEAD, len(holders) - 1)] >> LENGTH_BITS)
        start, commoner = holders[h] >> LENGTH_BITS, holders[h] & (1 << LENGTH_BITS) - 1
        if size + commoner + LINE_IDS > len(gathered):
            return -1
        for j in range(0, commoner + 1, LINE_IDS):
            copy_line(ranks, start + j, gathered, size + j)
        size += commoner + (commoner > 0)
    for j in range(size):
        tally[unsigned(gathered[j])] += 1
    tally[root] = kept = 0
    for j in range(min(root, size)):  # whichever is fewer: the ranks that there are, or those that were met
        other = root - 1 - j if root <= size else gathered[j]
        extensions[kept, ITEM], extensions[kept, COUNT] = other, tally[unsigned(other)]
        kept += tally[unsigned(other)] >= min_count
        tally[unsigned(other)] = 0
    if kept < 2 or not words:
        return kept
    if (kept + 1) * words > len(bits):
        return -1
    for w in range((kept + 1) * words):
        bits[w] = 0
    for p in range(kept):  # `tally` now says where a partner's bitset starts; the first takes the other items
        tally[extensions[p, ITEM]] = p + 1
        extensions[p, BITS] = (p + 1) * words
    h = 0
    for j in range(size):
        bits[unsigned(tally[unsigned(gathered[j])] * words + (h >> 6))] |= np.uint64(1) << np.uint64(h & 63)
        h += gathered[j] == root
    for p in range(kept):
        tally[extensions[p, ITEM]] = 0
    return kept


@step
def set_aside(
    extensions: Longs, first: int, top: int, count: int, free: Ids, n_free: int, sort: bool
) -> tuple[int, int]:
    """Move the extensions that have this count to `free`, and the rest down, rarest first. Returns where both end."""
    last = first
    for e in range(first, top):
        more, shared, start = extensions[e, ITEM], extensions[e, COUNT], extensions[e, BITS]
        if shared == count:
            free[n_free] = more
            n_free += 1
            continue
        to = last
        while sort and to > first and extensions[to - 1, COUNT] > shared:
            for field in range(3):
                extensions[to, field] = extensions[to - 1, field]
            to -= 1
        extensions[to, ITEM], extensions[to, COUNT], extensions[to, BITS] = more, shared, start
        last += 1
    return last, n_free


@step
def extend(
    e: int, last: int, bits_top: int, words: int, min_count: int, extensions: Longs, bits: Words
) -> tuple[int, int]:
    """Stack, after `last`, the later extensions that are frequent with e. Returns where the two stacks end, or -1."""
    top = last
    if e + 1 < last and (top + last - e > len(extensions) or bits_top + (last - e) * words > len(bits)):
        return -1, bits_top
    for other in range(e + 1, last):
        shared = intersect(bits, extensions[e, BITS], bits, extensions[other, BITS], bits, bits_top, words)
        if shared >= min_count:
            extensions[top, ITEM], extensions[top, COUNT], extensions[top, BITS] = (
                extensions[other, ITEM],
                shared,
                bits_top,
            )
            top, bits_top = top + 1, bits_top + words
    return top, bits_top
