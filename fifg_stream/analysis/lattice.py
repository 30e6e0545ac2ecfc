"""Links itemsets to their subsets, so that a rule's counts are found by following links and not by searching."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fifg_stream.errors import TooManySubsets
from fifg_stream.mining.itemsets import NO_ITEM, ItemsetArray
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.runtime.jit import kernel, signed, step, unsigned

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Lattice(NamedTuple):
    """Some itemsets, in their given order, and after them all of their other subsets. Each has a row in every array."""

    items: Ids  # rising, and padded with NO_ITEM
    lengths: Ids
    counts: Longs
    without: Ids  # `without[x, j]` is the row of itemset x without its j-th item


def lattice_of(itemsets: ItemsetArray, count: Callable[[Ids], Floats], max_rows: int) -> Lattice:
    """Return the lattice of some itemsets, whose ids must rise within each row.

    `count` is asked for the counts of the subsets that are not among the itemsets. Raise `TooManySubsets` if the
    lattice needs far more than `max_rows` rows.
    """
    n_given, width = itemsets.items.shape
    size = n_given + 4096
    while True:
        items, without = np.empty((2, size, width), np.int32)
        items[:n_given] = itemsets.items
        lengths = np.empty(size, np.int32)
        n_rows = _link_subsets(items, n_given, np.full(1 << (2 * size).bit_length(), -1, np.int32), lengths, without)
        if n_rows >= 0:
            counts = np.concatenate([itemsets.values, count(items[n_given:n_rows])]).astype(np.int64)
            return Lattice(items[:n_rows], lengths[:n_rows], counts, without[:n_rows])
        if size > max_rows or width > max_rows.bit_length():  # one itemset alone has 2 ** width subsets
            raise TooManySubsets("these itemsets have too many parts to make rules of")
        size *= 4


@kernel
def _link_subsets(items: Ids, n_rows: int, table: Ids, lengths: Ids, without: Ids) -> int:
    """Append the missing subsets of the first `n_rows` rows of `items`, and fill `lengths` and `without` for all rows.

    Those three arrays are as in `Lattice`. `table` is an empty hash table of row numbers: all -1, with a size that is a
    power of two. Return the new number of rows, or -1 if they do not fit.
    """
    for row in range(n_rows):
        lengths[row] = 0
        while lengths[row] < items.shape[1] and items[row, lengths[row]] != NO_ITEM:
            lengths[row] += 1
        table[_find_slot(items, lengths, table, row, lengths[row], _itemset_hash(items, row, lengths[row]))] = row
    row = 0
    while row < n_rows:  # which rises as subsets are appended, so that they are linked in their turn
        whole_hash = _itemset_hash(items, row, lengths[row])
        if lengths[row] > 1:
            for j in range(lengths[row]):
                slot = _find_slot(items, lengths, table, row, j, whole_hash - _item_hash(items[row, j]))
                if table[slot] < 0:
                    if n_rows == len(items):
                        return -1
                    for c in range(items.shape[1]):  # copy the row, stepping over column j
                        items[n_rows, c] = items[row, c + (c >= j)] if c < lengths[row] - 1 else NO_ITEM
                    table[slot], lengths[n_rows] = n_rows, lengths[row] - 1
                    n_rows += 1
                without[row, j] = table[slot]
        row += 1
    return n_rows


@step
def _find_slot(items: Ids, lengths: Ids, table: Ids, row: int, left_out: int, itemset_hash: np.uint64) -> int:
    """Return the slot of the hash `table` that has an itemset's row number, or else the empty slot where it belongs.

    The itemset is `items[row, :lengths[row]]` without the item at place `left_out`, which may be past the end to leave
    nothing out. Collisions are settled by linear probing.
    """
    slot = signed(itemset_hash * _HASH_MULTIPLIER >> np.uint64(32)) & (len(table) - 1)
    length = lengths[row] - (left_out < lengths[row])
    while table[unsigned(slot)] >= 0:
        other = table[unsigned(slot)]
        c = 0
        while c < length and items[other, c] == items[row, c + (c >= left_out)]:
            c += 1
        if c == length == lengths[other]:
            break
        slot = (slot + 1) & (len(table) - 1)
    return int(slot)


@step
def _itemset_hash(items: Ids, row: int, length: int) -> np.uint64:
    """Return the hash of `items[row, :length]`. It is a sum, so a subset's hash is found by taking one term away."""
    total = np.uint64(0)
    for c in range(length):
        total += _item_hash(items[row, c])
    return total


@step
def _item_hash(item: int) -> np.uint64:
    """Return the item's id, scrambled over all 64 bits."""
    mixed = np.uint64(item + 1) * _HASH_MULTIPLIER
    mixed = (mixed ^ mixed >> np.uint64(32)) * _HASH_MULTIPLIER
    return mixed ^ mixed >> np.uint64(29)
