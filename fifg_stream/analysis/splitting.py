"""The kernels that split each itemset into an antecedent and a consequent, in every way that makes a rule."""

from typing import NamedTuple

import numpy as np

from fifg_stream.analysis.lattice import Lattice
from fifg_stream.model.arrays import Ids, Longs
from fifg_stream.runtime.jit import kernel, step


class Wanted(NamedTuple):
    """Floats will do: a quotient of counts that equals a threshold rounds to the same float as it."""

    n_baskets: float
    min_confidence: float
    min_lift: float
    longest_consequent: int
    keep_redundant: bool
    consequent: Ids  # items that it must hold


@kernel
def split(lattice: Lattice, sources: Longs, wanted: Wanted, rules: Ids, most_redundant: int) -> tuple[int, int, int]:
    """Write each rule as the rows of its itemset, antecedent and consequent, with consequents in text order.

    Returns how many sources were done before `rules` filled or `most_redundant` was passed, how many rules they gave,
    and how many more were redundant.
    """
    counts, width = lattice.counts, lattice.items.shape[1]
    moved, antecedents = np.empty((2, width + 1), np.int64)  # places in the itemset, rising; and the row after each
    places, stack = np.empty(width, np.int64), np.empty((width + 1, 3), np.int64)
    n = redundant = 0
    for done in range(len(sources)):
        z, kept, dropped = sources[done], n, 0
        size, place, antecedents[0] = 0, 0, z
        while size or place < lattice.lengths[z]:
            if place == lattice.lengths[z] or size == min(wanted.longest_consequent, lattice.lengths[z] - 1):
                if not size:
                    break
                size, place = size - 1, moved[size - 1] + 1
                continue
            x = lattice.without[antecedents[size], place - size]
            if counts[z] / counts[x] >= wanted.min_confidence:  # moving more items can only lower it
                moved[size], antecedents[size + 1], size = place, x, size + 1
                y = _consequent(lattice, z, moved, size, places)
                lift = counts[z] * wanted.n_baskets / (float(counts[x]) * counts[y])
                if lift >= wanted.min_lift and _holds(lattice.items, y, size, wanted.consequent):
                    if not wanted.keep_redundant and _is_redundant(lattice, z, x, places, stack):
                        dropped += 1
                    elif kept == len(rules):
                        return done, n, redundant
                    else:
                        rules[kept, 0], rules[kept, 1], rules[kept, 2] = z, x, y
                        kept += 1
            place += 1
        n, redundant = kept, redundant + dropped
        if redundant > most_redundant:
            return done + 1, n, redundant
    return len(sources), n, redundant


@step
def _consequent(lattice: Lattice, z: int, moved: Longs, size: int, places: Longs) -> int:
    """Its row. `places` gets those of the antecedent's items in the itemset."""
    y, left = z, lattice.lengths[z] - size
    for place in range(lattice.lengths[z] - 1, -1, -1):
        if size and moved[size - 1] == place:
            size -= 1
        else:
            y, left = lattice.without[y, place], left - 1
            places[left] = place
    return y


@step
def _holds(items: Ids, row: int, length: int, wanted: Ids) -> bool:
    found = 0
    for item in wanted:
        for c in range(length):
            found += items[row, c] == item
    return found == len(wanted)


@step
def _is_redundant(lattice: Lattice, z: int, x: int, places: Longs, stack: Longs) -> bool:
    """Whether some of the antecedent is as sure of the consequent. Items go last first, so that places hold."""
    counts, without = lattice.counts, lattice.without
    depth, stack[0, 0], stack[0, 1], stack[0, 2] = 0, z, x, lattice.lengths[x]
    is_new = True
    while depth >= 0:
        both, part, left = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        if not left or lattice.lengths[part] == 1:
            depth, is_new = depth - 1, False
            continue
        for j in range(left if is_new else 0):  # the nearest are the likeliest, so all are tried before going deeper
            if counts[without[both, places[j]]] * counts[x] >= counts[z] * counts[without[part, j]]:
                return True
        stack[depth, 2], depth, is_new = left - 1, depth + 1, True
        stack[depth, 0], stack[depth, 1], stack[depth, 2] = (
            without[both, places[left - 1]],
            without[part, left - 1],
            left - 1,
        )
    return False
