"""Itemsets with all of their subsets, each linked to those that are one item shorter."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fifg_stream.errors import TooManySubsets
from fifg_stream.mining.itemsets import NO_ITEM, ItemsetArray
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.runtime.jit import kernel, signed, step, unsigned

_ODD = np.uint64(0x9E3779B97F4A7C15)


class Lattice(NamedTuple):
    """The given itemsets come first, in their order."""

    items: Ids
    lengths: Ids
    counts: Longs
    without: Ids  # the row of each itemset less each of its items


def lattice_of(itemsets: ItemsetArray, count: Callable[[Ids], Floats], most: int) -> Lattice:
    """Each row's ids must rise. `count` is asked for the subsets that are not among them."""
    (given, width), size = itemsets.items.shape, len(itemsets) + 4096
    while True:
        items, without = np.empty((2, size, width), np.int32)
        items[:given], lengths = itemsets.items, np.empty(size, np.int32)
        table = np.full(1 << (2 * size).bit_length(), -1, np.int32)
        if (n := _link(items, given, table, lengths, without)) >= 0:
            counts = np.concatenate([itemsets.values, count(items[given:n])]).astype(np.int64)
            return Lattice(items[:n], lengths[:n], counts, without[:n])
        if size > most or width > most.bit_length():
            raise TooManySubsets("these itemsets have too many parts to make rules of")
        size *= 4


@kernel
def _link(items: Ids, n: int, table: Ids, lengths: Ids, without: Ids) -> int:
    """Add the missing subsets after the `n` rows. Returns how many rows there then are, or -1 if they do not fit."""
    for x in range(n):
        lengths[x] = 0
        while lengths[x] < items.shape[1] and items[x, lengths[x]] != NO_ITEM:
            lengths[x] += 1
        table[_slot(items, lengths, table, x, lengths[x], _code(items, x, lengths[x]))] = x
    x = 0
    while x < n:
        code = _code(items, x, lengths[x])
        for j in range(lengths[x] if lengths[x] > 1 else 0):
            slot = _slot(items, lengths, table, x, j, code - _mixed(items[x, j]))
            if table[slot] < 0:
                if n == len(items):
                    return -1
                for c in range(items.shape[1]):
                    items[n, c] = items[x, c + (c >= j)] if c < lengths[x] - 1 else NO_ITEM
                table[slot], lengths[n] = n, lengths[x] - 1
                n += 1
            without[x, j] = table[slot]
        x += 1
    return n


@step
def _slot(items: Ids, lengths: Ids, table: Ids, x: int, left_out: int, code: np.uint64) -> int:
    """Where row x, less the item in one place, is or belongs in the table."""
    slot, length = signed(code * _ODD >> np.uint64(32)) & len(table) - 1, lengths[x] - (left_out < lengths[x])
    while table[unsigned(slot)] >= 0:
        other, c = table[unsigned(slot)], 0
        while c < length and items[other, c] == items[x, c + (c >= left_out)]:
            c += 1
        if c == length == lengths[other]:
            break
        slot = slot + 1 & len(table) - 1
    return int(slot)


@step
def _code(items: Ids, x: int, length: int) -> np.uint64:
    """A sum, so that a subset's is found by taking one term away."""
    code = np.uint64(0)
    for c in range(length):
        code += _mixed(items[x, c])
    return code


@step
def _mixed(item: int) -> np.uint64:
    spread = np.uint64(item + 1) * _ODD
    spread = (spread ^ spread >> np.uint64(32)) * _ODD
    return spread ^ spread >> np.uint64(29)
