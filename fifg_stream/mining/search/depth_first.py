"""The kernels that search for all the frequent itemsets, or for the best K.

An item that is in every basket of an itemset (a perfect extension) needs no bitset below it: it can be added to
anything there, at no cost in count.
"""

from typing import NamedTuple

import numpy as np

from fifg_stream.mining.search.extensions import COUNT, ITEM, Room, extend, partners_of, set_aside
from fifg_stream.mining.search.index import Index
from fifg_stream.model.arrays import Bytes, Ids, Longs
from fifg_stream.runtime.jit import inner_kernel, kernel, signed, step

_PAST_EVERY_ITEM = 1 << 31
_MOST_LENGTH = 256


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
