"""The kernels that search depth first for all the frequent itemsets, or for the top K.

A perfect extension of an itemset is an item that is in all of its baskets. Such an item needs no bitset further down:
it can be added to any itemset there without changing the count.
"""

from typing import NamedTuple

import numpy as np

from fifg_stream.mining.itemsets import NO_ITEM
from fifg_stream.mining.search.extensions import COUNT, ITEM, Workspace, extend, extend_root, set_aside_perfect
from fifg_stream.mining.search.index import BasketIndex
from fifg_stream.model.arrays import Bytes, Floats, Ids, Longs
from fifg_stream.runtime.jit import inner_kernel, kernel, signed, step, unsigned

NEVER_CUT = -1  # the `cutoff_count` of a search that is not for a top K
_PAST_EVERY_ITEM = 1 << 31
_MAX_DEPTH = 256


class FrequentLimits(NamedTuple):
    """Which itemsets `search_frequent` stores, and when it stops. It *lists* those of `shortest` or more items."""

    min_count: int
    shortest: int
    longest: int
    longest_in_budget: int  # a longer frequent itemset has so many subsets that they alone pass the budget
    budget: int  # the search gives up once it has listed more itemsets than this
    pause_at: int  # the search starts no further root once it has listed this many
    cutoff_count: int  # for a top K, the count of the K-th best itemset so far, or 0 until there are K


class PrefixTree(NamedTuple):
    """Itemsets in depth-first order. Node n is `items[n]` added to the latest earlier node that is one item shorter."""

    lengths: Bytes
    items: Ids
    counts: Ids

    @staticmethod
    def empty(size: int) -> PrefixTree:
        """Return a tree with space for `size` nodes."""
        return PrefixTree(np.empty(size, np.uint8), *np.empty((2, size), np.int32))

    def first(self, n: int) -> PrefixTree:
        """Return a view of the first `n` nodes."""
        return PrefixTree(self.lengths[:n], self.items[:n], self.counts[:n])


@kernel
def search_frequent(
    index: BasketIndex,
    id_by_rank: Ids,
    roots: Ids,
    limits: FrequentLimits,
    cutoff: Ids,
    workspace: Workspace,
    tree: PrefixTree,
    n_nodes: int,
) -> tuple[int, int, int, bool]:
    """Add the frequent itemsets of each root in turn to `tree`, after its first `n_nodes` nodes.

    `roots` are ranks, and the tree gets items as `id_by_rank` numbers them. For a top K, `cutoff` has the items of the
    K-th best itemset so far, and branches that cannot beat it are skipped.

    The search stops early at a root for which the tree or the workspace is too small. Return how many roots were
    finished, the new `n_nodes`, how many of the new nodes are to be listed, and whether the tree was full.
    """
    n_done = n_listed = signed(0)
    extensions = workspace.extensions
    while n_done < len(roots) and n_listed < limits.pause_at and n_listed <= limits.budget:
        root = signed(roots[n_done])
        n_extensions, n_words = extend_root(index, root, limits.min_count, limits.longest, workspace)
        if n_extensions < 0:
            break
        for e in range(n_extensions):
            extensions[e, ITEM] = id_by_rank[extensions[e, ITEM]]
        nodes_after, listed_after = _search_root(
            id_by_rank[root],
            index.counts[root],
            n_extensions,
            n_words,
            limits,
            cutoff,
            workspace,
            tree,
            n_nodes,
            n_listed,
        )
        if nodes_after < 0 or (nodes_after == len(tree.items) and listed_after <= limits.budget):
            return n_done, n_nodes, n_listed, nodes_after >= 0
        n_done, n_nodes, n_listed = n_done + 1, nodes_after, listed_after
    return n_done, n_nodes, n_listed, False


@inner_kernel
def _search_root(
    item: int,
    count: int,
    n_extensions: int,
    n_words: int,
    limits: FrequentLimits,
    cutoff: Ids,
    workspace: Workspace,
    tree: PrefixTree,
    n_nodes: int,
    n_listed: int,
) -> tuple[int, int]:
    """Add a root, with this `item` and `count`, and all the frequent itemsets under it to `tree`.

    The workspace's stacks hold the root's `n_extensions` extensions, with bitsets of `n_words` words. Return the new
    `n_nodes`, or -1 if the workspace is too small, and the new `n_listed`.
    """
    extensions, bits = workspace.extensions, workspace.bits
    path = np.empty(_MAX_DEPTH, np.int32)  # the items of the current itemset
    perfect = np.empty(n_extensions + _MAX_DEPTH, np.int32)  # a stack of the perfect extensions met along the path
    # These stand in for recursion. For the path's itemset of each length, they have the next extension to try, and
    # where its part of `extensions`, `bits` and `perfect` ends.
    cursor, end, bits_end, perfect_end = np.zeros((4, _MAX_DEPTH), np.int64)
    length = 1
    top, bits_top = n_extensions, (n_extensions + 1) * n_words
    while True:
        # 1. Store the current itemset, whose extensions are `extensions[first:top]`.
        path[length - 1] = item
        first = end[length - 1]
        perfect_count = count if limits.cutoff_count == NEVER_CUT else -1  # a top K must test each itemset by itself
        last, n_perfect = set_aside_perfect(
            extensions, first, top, perfect_count, perfect, perfect_end[length - 1], length < limits.longest - 1
        )
        cursor[length], end[length], bits_end[length], perfect_end[length] = first, last, bits_top, n_perfect
        if length > 1 or _may_beat_cutoff(count, path, length, extensions, first, last, limits, cutoff):
            n_nodes, n_listed = _store(item, count, length, perfect, n_perfect, limits, tree, n_nodes, n_listed)
        else:
            cursor[length] = last
        # 2. Choose the next extension, going back up the path while none is left that could reach `shortest` items.
        while True:
            if not length or n_listed > limits.budget or n_nodes == len(tree.items):
                return n_nodes, n_listed
            e, last = cursor[length], end[length]
            if e == last or length + last - e + perfect_end[length] < limits.shortest:
                length -= 1
                continue
            cursor[length] += 1
            item, count = extensions[e, ITEM], extensions[e, COUNT]
            path[length] = item
            if count != limits.cutoff_count or _may_beat_cutoff(
                count, path, length + 1, extensions, e + 1, last, limits, cutoff
            ):
                break
        # 3. Add that extension to the itemset, and find the extensions of the result.
        top, bits_top = last, bits_end[length]
        length += 1
        if length < limits.longest:
            top, bits_top = extend(e, last, bits_top, n_words, limits.min_count, extensions, bits)
            if top < 0:
                return -1, n_listed


@step
def _store(
    item: int,
    count: int,
    length: int,
    perfect: Ids,
    n_perfect: int,
    limits: FrequentLimits,
    tree: PrefixTree,
    n_nodes: int,
    n_listed: int,
) -> tuple[int, int]:
    """Add to `tree` the itemset of this `length` that ends in `item`, and then that with each subset of `perfect`.

    `perfect[:n_perfect]` has the items of the perfect extensions. The entries after them serve as a stack of the places
    of those that are in the current subset. Return the new `n_nodes` and `n_listed`.
    """
    n_chosen = next_place = 0
    while n_listed <= limits.budget and n_nodes < len(tree.items):
        size = length + n_chosen
        tree.lengths[n_nodes], tree.items[n_nodes], tree.counts[n_nodes] = size, item, count
        n_nodes += 1
        # An itemset that proves that the budget will be passed is counted as passing it at once.
        n_listed += limits.budget + 1 if size > limits.longest_in_budget else size >= limits.shortest
        while next_place == n_perfect or size == limits.longest or size + n_perfect - next_place < limits.shortest:
            if not n_chosen:
                return n_nodes, n_listed
            n_chosen, size = n_chosen - 1, size - 1
            next_place = perfect[n_perfect + n_chosen] + 1
        item, perfect[n_perfect + n_chosen] = perfect[next_place], next_place
        n_chosen, next_place = n_chosen + 1, next_place + 1
    return n_nodes, n_listed


@step
def _may_beat_cutoff(
    count: int, path: Ids, length: int, extensions: Longs, first: int, last: int, limits: FrequentLimits, cutoff: Ids
) -> bool:
    """Return whether `path[:length]`, alone or with some of `extensions[first:last]`, could enter the top K.

    To do so it must be long enough to list, and rank before `cutoff`, the items of the K-th best itemset so far.
    Itemsets rank by falling count, then shorter first, then by their ids, which are in text order.
    """
    n_missing = max(limits.shortest - length, 0)
    if count != limits.cutoff_count or length + n_missing != len(cutoff):
        return count > limits.cutoff_count or (count == limits.cutoff_count and length + n_missing < len(cutoff))
    # The count and the length tie. Spell out the earliest itemset that the branch could give, one item at a time.
    previous = -1
    for cutoff_item in cutoff:
        item = added_item = _PAST_EVERY_ITEM
        for p in range(length):
            item = path[p] if previous < path[p] < item else item
        if n_missing:
            for e in range(first, last):
                added_item = extensions[e, ITEM] if previous < extensions[e, ITEM] < added_item else added_item
        if added_item < item:
            item, n_missing = added_item, n_missing - 1
        if item != cutoff_item:
            return bool(item < cutoff_item)
        previous = item
    return False


@kernel
def write_rows(tree: PrefixTree, shortest: int, width: int, items: Ids, counts: Floats) -> None:
    """Write out the tree's itemsets of `shortest` or more items.

    `items` is a flattened matrix that gets a row of `width` ids for each itemset, padded with NO_ITEM. `counts` gets
    each row's count.
    """
    path = np.empty(width, np.int32)
    row = 0
    for node in range(len(tree.items)):
        length = np.int64(tree.lengths[node])
        path[length - 1] = tree.items[node]
        if length >= shortest:
            for column in range(unsigned(width)):
                items[unsigned(row * width) + column] = path[column] if column < unsigned(length) else NO_ITEM
            counts[row] = tree.counts[node]
            row += 1
