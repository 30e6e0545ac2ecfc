"""The kernels that search depth first for closed or maximal itemsets.

Each root is searched with only the items that are commoner than it. A branch is left as soon as every itemset in it is
known to have a superset. The itemsets that come out are closed or maximal among those of their own root, and
`dominance.py` then removes those that have a superset under another root.
"""

from typing import NamedTuple

import numpy as np

from fifg_stream.mining.search.extensions import BITS, COUNT, ITEM, Workspace, extend, extend_root, set_aside_perfect
from fifg_stream.mining.search.index import BasketIndex
from fifg_stream.model.arrays import Bools, Ids, Longs, Words
from fifg_stream.runtime.jit import inner_kernel, kernel, signed, step


class ClosedLimits(NamedTuple):
    """Which itemsets `search_closed` stores."""

    min_count: int
    shortest: int
    longest: int
    only_maximal: bool


class ItemsetList(NamedTuple):
    """Itemsets laid end to end. Itemset x is `ranks[offsets[x]:offsets[x + 1]]`, and its count is `counts[x]`."""

    offsets: Longs
    ranks: Ids
    counts: Ids

    @staticmethod
    def empty(size: int) -> ItemsetList:
        """Return a list with space for `size` itemsets of 8 items each."""
        return ItemsetList(np.zeros(size + 1, np.int64), np.empty(8 * size, np.int32), np.empty(size, np.int32))

    def first(self, n: int) -> ItemsetList:
        """Return a view of the first `n` itemsets."""
        return ItemsetList(self.offsets[: n + 1], self.ranks[: self.offsets[n]], self.counts[:n])


class LocalMaximals(NamedTuple):
    """The maximal itemsets found so far under the current root, numbered from 0.

    A branch is compared only with those that contain its itemset, which the field calls progressive focusing.
    """

    masks: Words  # for each maximal itemset, a mask with a bit for each of the root's extensions
    supersets: Ids  # a stack: for each itemset on the search's path, the numbers of the maximal ones that contain it


@kernel
def search_closed(
    index: BasketIndex,
    roots: Ids,
    limits: ClosedLimits,
    has_twin: Bools,
    workspace: Workspace,
    maximals: LocalMaximals,
    found: ItemsetList,
    n_found: int,
) -> tuple[int, int]:
    """Add the closed or maximal itemsets of each root in turn to `found`, after its first `n_found` itemsets.

    `roots` are ranks. `has_twin` marks each rank that is seen to be in exactly the same baskets as a later rank. No
    closed itemset has such an item without its twin, so the item is skipped as a root.

    Return how many roots were finished before any array was too small, and the new `n_found`.
    """
    for n_done in range(len(roots)):
        root = signed(roots[n_done])
        if has_twin[root]:
            continue
        n_extensions, n_words = extend_root(index, root, limits.min_count, limits.longest + 1, workspace)
        if n_extensions < 0:
            return n_done, n_found
        for e in range(n_extensions):
            if workspace.extensions[e, COUNT] == index.counts[workspace.extensions[e, ITEM]]:
                has_twin[workspace.extensions[e, ITEM]] = True
        found_after = _search_root(
            root, index.counts[root], n_extensions, n_words, limits, workspace, maximals, found, n_found
        )
        if found_after < 0:
            return n_done, n_found
        n_found = found_after
    return len(roots), n_found


@inner_kernel
def _search_root(
    root: int,
    count: int,
    n_extensions: int,
    n_words: int,
    limits: ClosedLimits,
    workspace: Workspace,
    maximals: LocalMaximals,
    found: ItemsetList,
    n_found: int,
) -> int:
    """Add the closed or maximal itemsets of one root, which has this `count`, to `found`.

    The workspace's stacks hold the root's `n_extensions` extensions, with bitsets of `n_words` words. Return the new
    `n_found`, or -1 if any array is too small.
    """
    extensions, bits = workspace.extensions, workspace.bits
    ranks = np.empty(n_extensions, np.int32)  # the extensions are renumbered from 0, and this has the rank of each
    for e in range(n_extensions):
        ranks[e], extensions[e, ITEM] = extensions[e, ITEM], e
    itemset = np.empty(n_extensions + 1, np.int32)  # its first `length` entries are the current itemset, less the root
    # These stand in for recursion. For the itemset at each depth of the path, they have the next extension to try,
    # where its part of `extensions`, `bits`, `itemset` and `maximals.supersets` ends, and `n_found` after its visit.
    cursor, end, bits_end, itemset_end, supersets_end, found_end = np.zeros((6, n_extensions + 2), np.int64)
    mask_words = (n_extensions + 63) // 64
    first_found = n_found
    depth, length = 1, 0
    top, bits_top = n_extensions, (n_extensions + 1) * n_words
    while True:
        # 1. Close the itemset by adding its perfect extensions, and decide whether its branch can give anything.
        first = end[depth - 1]
        last, length = set_aside_perfect(extensions, first, top, count, itemset, length, True)
        is_open = length < limits.longest and length + 1 + last - first >= limits.shortest
        supersets_top = supersets_end[depth - 1]
        if is_open and limits.only_maximal and depth > 1:
            of_parent = (supersets_end[depth - 2], supersets_top)
            since_parent = (found_end[depth - 1] - first_found, n_found - first_found)
            added_item = itemset[itemset_end[depth - 1]]
            supersets_top = _push_supersets(maximals, mask_words, added_item, of_parent, since_parent)
            if supersets_top < 0:
                return -1
            is_open = not _is_within_known_maximal(
                maximals, mask_words, of_parent[1], supersets_top, extensions, first, last
            )
        # 2. Store the itemset. It is maximal only if it has no extensions left.
        if is_open and length + 1 >= limits.shortest and (first == last or not limits.only_maximal):
            if not _store(root, itemset, length, ranks, count, found, n_found):
                return -1
            if limits.only_maximal and not _store_mask(
                itemset, length, maximals.masks, mask_words, n_found - first_found
            ):
                return -1
            n_found += 1
        cursor[depth] = first if is_open else last
        end[depth], bits_end[depth], itemset_end[depth] = last, bits_top, length
        supersets_end[depth], found_end[depth] = supersets_top, n_found
        # 3. Choose the next extension, going back up the path while none is left.
        while True:
            if not depth:
                return n_found
            e = cursor[depth]
            if e == end[depth]:
                depth -= 1
                continue
            cursor[depth] += 1
            if not _is_subsumed(e, depth, cursor, end, extensions, bits, n_words):
                break
        # 4. Add that extension to the itemset, and find the extensions of the result.
        count, length = extensions[e, COUNT], itemset_end[depth] + 1
        itemset[length - 1] = extensions[e, ITEM]
        top, bits_top = extend(e, end[depth], bits_end[depth], n_words, limits.min_count, extensions, bits)
        if top < 0:
            return -1
        depth += 1


@step
def _is_subsumed(e: int, depth: int, cursor: Longs, end: Longs, extensions: Longs, bits: Words, n_words: int) -> bool:
    """Return whether an extension that was tried earlier is in all the baskets of extension `e`.

    Nothing under `e` is then closed, since that item cannot be added there. `extensions` and `bits` are the workspace's
    stacks. At each level of the path, the extensions tried earlier are the rows from `end[level - 1]` up to the current
    one, which is `cursor[level] - 1`.
    """
    start = extensions[e, BITS]
    for level in range(1, depth + 1):
        for other in range(cursor[level] - 2, end[level - 1] - 1, -1):
            if extensions[other, COUNT] < extensions[e, COUNT]:  # the rows before this one are no commoner
                break
            word = 0
            while word < n_words and not bits[start + word] & ~bits[extensions[other, BITS] + word]:
                word += 1
            if word == n_words:
                return True
    return False


@step
def _push_supersets(
    maximals: LocalMaximals, mask_words: int, item: int, of_parent: tuple[int, int], since_parent: tuple[int, int]
) -> int:
    """Push the maximal itemsets that contain both the parent itemset and `item` onto `maximals.supersets`.

    Two groups contain the parent: the range `of_parent` at the top of that stack, and those with numbers in the range
    `since_parent`, which were found under it. Return the stack's new end, or -1 if the stack is too small.
    """
    start, stop = of_parent
    first_new, last_new = since_parent
    top = stop
    if top + stop - start + last_new - first_new > len(maximals.supersets):
        return -1
    for j in range(start, stop + last_new - first_new):
        number = maximals.supersets[j] if j < stop else first_new + j - stop
        maximals.supersets[top] = number
        top += _bit_at(maximals.masks, number * mask_words, item)  # without a branch: a miss is overwritten
    return top


@step
def _is_within_known_maximal(
    maximals: LocalMaximals, mask_words: int, start: int, stop: int, extensions: Longs, first: int, last: int
) -> bool:
    """Return whether one of `maximals.supersets[start:stop]` has all the items of `extensions[first:last]`.

    The branch can then give no new maximal itemset. Here an item is its number among the root's extensions, which is
    also its bit in a mask.
    """
    for j in range(start, stop):
        e = first
        while e < last and _bit_at(maximals.masks, maximals.supersets[j] * mask_words, extensions[e, ITEM]):
            e += 1
        if e == last:
            return True
    return False


@step
def _bit_at(masks: Words, start: int, item: int) -> int:
    """Return the item's bit, 0 or 1, in the mask that begins at `masks[start]`."""
    return int(signed(masks[start + (item >> 6)] >> np.uint64(item & 63)) & 1)


@step
def _store_mask(itemset: Ids, length: int, masks: Words, mask_words: int, number: int) -> bool:
    """Write `itemset[:length]` into `masks` as the mask with this number. Return False if it does not fit."""
    if (number + 1) * mask_words > len(masks):
        return False
    for word in range(mask_words):
        masks[number * mask_words + word] = 0
    for j in range(length):
        masks[number * mask_words + (itemset[j] >> 6)] |= np.uint64(1) << np.uint64(itemset[j] & 63)
    return True


@step
def _store(root: int, itemset: Ids, length: int, ranks: Ids, count: int, found: ItemsetList, n_found: int) -> bool:
    """Add the root with `itemset[:length]` to `found`, after `n_found` others. Return False if it does not fit.

    `itemset` has the numbers of the root's extensions, and `ranks` has the rank of each number.
    """
    start = found.offsets[n_found]
    if n_found == len(found.counts) or start + length >= len(found.ranks):
        return False
    found.ranks[start], found.offsets[n_found + 1], found.counts[n_found] = root, start + length + 1, count
    for j in range(length):
        found.ranks[start + 1 + j] = ranks[itemset[j]]
    return True
