"""The kernels of the exact search.

Every itemset has one root: its rarest item. A root's partners are the commoner items that it often shares a basket
with. Each partner gets a bitset of those baskets, and longer itemsets are ANDs of those. An item that is in every
basket of an itemset (a perfect extension) needs no bitset below it: it can be added to anything there, at no cost in
count.
"""

from typing import NamedTuple

import numpy as np

from fifg_stream.arrays import Bytes, Ids, Longs, Words
from fifg_stream.intrinsics import LINE_IDS, LINE_WORDS, copy_line, intersect, prefetch
from fifg_stream.jit import inner_kernel, kernel, signed, step, unsigned
from fifg_stream.mining.index import LENGTH_BITS, Index

_PAST_EVERY_ITEM = 1 << 31
_AHEAD = 24  # a root's baskets are scattered, so each is asked for this many baskets before it is read
_MOST_LENGTH = 256
ITEM, COUNT, BITS = range(3)  # of an extension: the item, the count with it, and where its bitset starts


class Goal(NamedTuple):
    min_count: int
    shortest: int
    longest: int
    longest_possible: int  # one longer itemset means that there are more than `most`
    most: int  # the search gives up once it has more itemsets than this to list
    enough: int  # with this many to list, it starts no other root
    bar_count: int  # itemsets must rank before the bar; 0 lets all pass, and -1 says that there will never be one


class Tree(NamedTuple):
    """Itemsets in the order visited. Each is its item added to the latest one that is one shorter."""

    lengths: Bytes
    items: Ids
    counts: Ids


class Room(NamedTuple):
    """One thread's working memory."""

    gathered: Ids  # a root's baskets: in each, the ranks of the commoner items and then the root's
    tally: Ids  # by rank; all zeros between uses
    extensions: Longs  # a stack of them, as is `bits`
    bits: Words


@kernel
def search(
    index: Index, names: Ids, roots: Ids, goal: Goal, bar: Ids, room: Room, tree: Tree, nodes: int
) -> tuple[int, int, int, bool]:
    """Add to `tree` from `nodes` on, with items as `names` has them by rank.

    Returns how many roots were searched, how many nodes the tree then has, how many of the new ones to list, and
    whether the tree was full. It stops short at a root for which that or `room` is too small.
    """
    searched = listed = signed(0)
    extensions = room.extensions
    while searched < len(roots) and listed < goal.enough and listed <= goal.most:
        root = signed(roots[searched])
        partners, words = partners_of(index, root, goal.min_count, goal.longest, room)
        if partners < 0:
            break
        for p in range(partners):
            extensions[p, ITEM] = names[extensions[p, ITEM]]
        end, more = _descend(names[root], index.counts[root], partners, words, goal, bar, room, tree, nodes, listed)
        if end < 0 or (end == len(tree.items) and more <= goal.most):
            return searched, nodes, listed, end >= 0
        searched, nodes, listed = searched + 1, end, more
    return searched, nodes, listed, False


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


@inner_kernel
def _descend(
    item: int, count: int, size: int, words: int, goal: Goal, bar: Ids, room: Room, tree: Tree, nodes: int, listed: int
) -> tuple[int, int]:
    """Visit a root, whose `size` partners are on the stack, and all below it. Gives -1 nodes if `room` is too small."""
    extensions, bits = room.extensions, room.bits
    # For each itemset on the path: its next extension, and where the three stacks end while it is current.
    cursor, end, bits_end, free_end = np.zeros((4, _MOST_LENGTH), np.int64)
    path, free = np.empty(_MOST_LENGTH, np.int32), np.empty(size + _MOST_LENGTH, np.int32)
    length, top, bits_top = 1, size, (size + 1) * words
    while True:
        path[length - 1], first, n_free = item, end[length - 1], free_end[length - 1]
        perfect = count if goal.bar_count < 0 else -1
        last, n_free = set_aside(extensions, first, top, perfect, free, n_free, length < goal.longest - 1)
        cursor[length], end[length], bits_end[length], free_end[length] = first, last, bits_top, n_free
        if length > 1 or _may_pass_bar(count, path, length, extensions, first, last, goal, bar):
            nodes, listed = _add(item, count, length, free, n_free, goal, tree, nodes, listed)
        else:
            cursor[length] = last
        while True:  # on to the next itemset
            if not length or listed > goal.most or nodes == len(tree.items):
                return nodes, listed
            e, last = cursor[length], end[length]
            if e == last or length + last - e + free_end[length] < goal.shortest:
                length -= 1
                continue
            cursor[length] += 1
            item, count = extensions[e, ITEM], extensions[e, COUNT]
            path[length] = item
            if count != goal.bar_count or _may_pass_bar(count, path, length + 1, extensions, e + 1, last, goal, bar):
                break
        top, bits_top = last, bits_end[length]
        length += 1
        if length < goal.longest:
            top, bits_top = extend(e, last, bits_top, words, goal.min_count, extensions, bits)
            if top < 0:
                return -1, listed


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


@step
def _add(
    item: int, count: int, length: int, free: Ids, n_free: int, goal: Goal, tree: Tree, nodes: int, listed: int
) -> tuple[int, int]:
    """Add an itemset, and then it with each choice of the free items. The choice so far is a stack after them."""
    chosen = following = 0
    while listed <= goal.most and nodes < len(tree.items):
        now = length + chosen
        tree.lengths[nodes], tree.items[nodes], tree.counts[nodes] = now, item, count
        nodes += 1
        listed += goal.most + 1 if now > goal.longest_possible else now >= goal.shortest
        while following == n_free or now == goal.longest or now + n_free - following < goal.shortest:
            if not chosen:
                return nodes, listed
            chosen, now = chosen - 1, now - 1
            following = free[n_free + chosen] + 1
        item, free[n_free + chosen] = free[following], following
        chosen, following = chosen + 1, following + 1
    return nodes, listed


@step
def _may_pass_bar(
    count: int, path: Ids, length: int, extensions: Longs, first: int, last: int, goal: Goal, bar: Ids
) -> bool:
    """Whether the path, or the path with some of those extensions, could be listed and rank before the bar."""
    spare = max(goal.shortest - length, 0)
    if count != goal.bar_count or length + spare != len(bar):
        return count > goal.bar_count or (count == goal.bar_count and length + spare < len(bar))
    previous = -1
    for rival in bar:  # a tie so far: spell out the earliest itemset in text order, and compare
        item = other = _PAST_EVERY_ITEM
        for p in range(length):
            item = path[p] if previous < path[p] < item else item
        for e in range(first, last if spare else first):
            other = extensions[e, ITEM] if previous < extensions[e, ITEM] < other else other
        if other < item:
            item, spare = other, spare - 1
        if item != rival:
            return bool(item < rival)
        previous = item
    return False
