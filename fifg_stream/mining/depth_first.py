"""The kernels of the exact search.

Every itemset has one root: its rarest item. A root's partners are the commoner items that it often shares a basket
with. Each partner gets a bitset over just the root's baskets, and longer itemsets are ANDs of those.
"""

from typing import NamedTuple

import numpy as np

from fifg_stream.arrays import Bytes, Floats, Ids, Longs, Words
from fifg_stream.jit import kernel
from fifg_stream.mining.intrinsics import popcount, prefetch
from fifg_stream.mining.itemsets import NO_ITEM

_PAST_EVERY_ITEM = 1 << 31
_AHEAD = 12  # a root's baskets are scattered, so each is asked for this many baskets before it is read


class Index(NamedTuple):
    holder_offsets: Longs
    holders: Ids  # for each item, the baskets that hold it
    basket_offsets: Longs
    items: Ids  # for each basket, its items, commonest first


class Goal(NamedTuple):
    min_count: int
    shortest: int
    longest: int
    longest_possible: int  # one longer itemset means that there are more than `most`
    most: int  # the search gives up once it has more itemsets than this to list
    bar_count: int  # itemsets must rank before this one; 0 lets all pass
    bar_items: Ids


class Tree(NamedTuple):
    """Itemsets in the order visited. Each is its item added to the latest one that is one shorter."""

    lengths: Bytes
    items: Ids
    counts: Longs


@kernel
def transpose(offsets: Longs, ids: Ids, order: Ids, new_offsets: Longs) -> Ids:
    """For each id, the rows that hold it, as they come in `order`."""
    rows = np.empty(len(ids), np.int32)
    cursor = new_offsets.copy()
    for row in order:
        for j in range(offsets[row], offsets[row + 1]):
            rows[cursor[ids[j]]] = row
            cursor[ids[j]] += 1
    return rows


@kernel
def search(index: Index, roots: Ids, goal: Goal, enough: int, tree: Tree) -> tuple[int, int, int]:
    """Fill `tree` root by root until it has `enough` to list. Returns the roots searched, nodes, and nodes to list."""
    scratch = np.zeros(len(index.holder_offsets), np.int64)
    searched = nodes = listed = int(scratch[0])  # a literal 0 would have `_descend` compiled twice
    while searched < len(roots) and listed < enough and listed <= goal.most and nodes < len(tree.items):
        path = roots[searched : searched + 1]
        searched += 1
        root = path[0]
        holders = index.holders[index.holder_offsets[root] : index.holder_offsets[root + 1]]
        starts = np.empty(len(holders) if goal.longest > 1 else 0, np.int64)
        for h in range(len(starts)):
            starts[h] = index.basket_offsets[holders[h]]
        partners, counts = _partners(index.items, root, starts, goal.min_count, scratch)
        if len(partners) + 1 < goal.shortest or not _may_pass_bar(len(holders), path, partners, goal):
            continue
        tree.lengths[nodes], tree.items[nodes], tree.counts[nodes] = 1, root, len(holders)
        nodes += 1
        listed += goal.shortest == 1
        levels = min(goal.longest - 1, len(partners))
        bits = np.empty((levels, len(partners), (len(holders) + 63) // 64 if levels > 1 else 0), np.uint64)
        if levels > 1:
            _sort_rarest_first(partners, counts)
            _project(index.items, root, starts, partners, scratch, bits[0])
        if levels:
            nodes, listed = _descend(root, partners, counts, bits, goal, tree, nodes, listed)
    return searched, nodes, listed


@kernel
def _partners(items: Ids, root: int, starts: Longs, min_count: int, tally: Longs) -> tuple[Ids, Longs]:
    """The frequent partners in the baskets at `starts`, with their counts. `tally` is all zeros before and after."""
    seen = np.empty(len(tally), np.int32)
    n_seen = 0
    for h in range(len(starts)):
        prefetch(items, starts[min(h + _AHEAD, len(starts) - 1)])
        for j in range(starts[h], len(items)):
            item = items[j]
            if item == root:
                break
            seen[n_seen] = item
            n_seen += tally[item] == 0
            tally[item] += 1
    counts = np.empty(n_seen, np.int64)
    kept = 0
    for s in range(n_seen):
        item = seen[s]
        seen[kept], counts[kept] = item, tally[item]
        kept += tally[item] >= min_count
        tally[item] = 0
    return seen[:kept], counts[:kept]


@kernel
def _sort_rarest_first(partners: Ids, counts: Longs) -> None:
    """Rare items first keep the subtrees small. An insertion sort costs less than the pairwise ANDs that follow."""
    for i in range(1, len(partners)):
        partner, count, j = partners[i], counts[i], i
        while j and counts[j - 1] > count:
            partners[j], counts[j] = partners[j - 1], counts[j - 1]
            j -= 1
        partners[j], counts[j] = partner, count


@kernel
def _project(items: Ids, root: int, starts: Longs, partners: Ids, slot: Longs, bits: Words) -> None:
    """Set bit h of row p where the root's h-th basket holds partner p. `slot` is all zeros before and after."""
    for p in range(len(partners)):
        slot[partners[p]] = p + 1
    word = np.zeros(len(partners) + 1, np.uint64)  # entry 0 takes the items that are not partners
    for w in range(bits.shape[1]):
        for h in range(64 * w, min(64 * w + 64, len(starts))):
            prefetch(items, starts[min(h + _AHEAD, len(starts) - 1)])
            for j in range(starts[h], len(items)):
                if items[j] == root:
                    break
                word[slot[items[j]]] |= np.uint64(1) << np.uint64(h & 63)
        for p in range(len(partners)):
            bits[p, w], word[p + 1] = word[p + 1], 0
    for partner in partners:
        slot[partner] = 0


@kernel
def _descend(
    root: int, partners: Ids, pair_counts: Longs, bits: Words, goal: Goal, tree: Tree, nodes: int, listed: int
) -> tuple[int, int]:
    """Visit the root's itemsets of two or more. Level v holds the items that extend the path's first v + 1."""
    levels, width = bits.shape[:2]
    items, counts = np.empty((levels, width), np.int32), np.empty((levels, width), np.int64)
    size, cursor, path = np.zeros(levels, np.int64), np.zeros(levels, np.int64), np.empty(levels + 1, np.int32)
    for p in range(width):
        items[0, p], counts[0, p] = partners[p], pair_counts[p]
    size[0], path[0], v = width, root, 0
    while v >= 0 and listed <= goal.most and nodes < len(tree.items):
        i, length = cursor[v], v + 2
        if i == size[v] or length + size[v] - i - 1 < goal.shortest:
            v -= 1
            continue
        cursor[v] += 1
        path[v + 1], count = items[v, i], counts[v, i]
        if count == goal.bar_count and not _may_pass_bar(count, path[:length], items[v, i + 1 : size[v]], goal):
            continue
        tree.lengths[nodes], tree.items[nodes], tree.counts[nodes] = length, items[v, i], count
        nodes += 1
        listed += goal.most + 1 if length > goal.longest_possible else length >= goal.shortest
        if v + 1 < levels:
            kept = 0
            for j in range(i + 1, size[v]):
                items[v + 1, kept], counts[v + 1, kept] = items[v, j], _intersect(bits, v, i, j, kept)
                kept += counts[v + 1, kept] >= goal.min_count
            v += 1
            size[v], cursor[v] = kept, 0
    return nodes, listed


@kernel
def _intersect(bits: Words, level: int, a: int, b: int, into: int) -> int:
    """AND two rows of a level into a row of the next, and count the bits."""
    count = 0
    for w in range(bits.shape[2]):
        word = bits[level, a, w] & bits[level, b, w]
        bits[level + 1, into, w] = word
        count += popcount(word)
    return count


@kernel
def _may_pass_bar(count: int, path: Ids, pool: Ids, goal: Goal) -> bool:
    """Whether the path, or the path with items from the pool, could be listed and rank before the bar."""
    length = max(len(path), goal.shortest)
    if count != goal.bar_count or length != len(goal.bar_items):
        return count > goal.bar_count or (count == goal.bar_count and length < len(goal.bar_items))
    spare, previous = length - len(path), np.int64(-1)
    for rival in goal.bar_items:  # a tie so far: spell out the earliest itemset in text order, and compare
        item = _least_above(path, previous)
        other = _least_above(pool, previous) if spare else item
        if other < item:
            item, spare = other, spare - 1
        if item != rival:
            return bool(item < rival)
        previous = item
    return False


@kernel
def _least_above(items: Ids, low: np.int64) -> np.int64:
    least = np.int64(_PAST_EVERY_ITEM)
    for item in items:
        if low < item < least:
            least = np.int64(item)
    return least


@kernel
def list_itemsets(tree: Tree, nodes: int, shortest: int, listed: int, width: int) -> tuple[Ids, Floats]:
    """The tree's itemsets of `shortest` items or more, as padded rows of rising ids, and their counts."""
    rows, counts = np.empty((listed, width), np.int32), np.empty(listed)
    latest = np.full((width + 1, width), NO_ITEM, np.int32)  # by length
    row = 0
    for node in range(nodes):
        length, item = np.int64(tree.lengths[node]), tree.items[node]
        for c in range(length - 1):
            latest[length, c], item = min(latest[length - 1, c], item), max(latest[length - 1, c], item)
        latest[length, length - 1] = item
        if length >= shortest:
            for c in range(width):
                rows[row, c] = latest[length, c]
            counts[row] = tree.counts[node]
            row += 1
    return rows, counts
