"""Gsup, the paper's measure.

    cover(g, X) = sum over i in X of min(mu_g(i), lambda) / (lambda * |X|)
    Gsup(X)     = sum over g of n_g * cover(g, X) / N

Swapping the sums shows that Gsup(X) is the mean of Gsup({i}) over X, so one pass over the fuzzy sets serves every X.
"""

import heapq
from fractions import Fraction

import numpy as np

from fifg_stream.arrays import Floats, Ids, Longs, Shorts
from fifg_stream.jit import kernel
from fifg_stream.mining.collection import Collection
from fifg_stream.mining.itemsets import NO_ITEM, Itemsets


class Gsup:
    """N * Gsup of itemsets. With lambda = p / q the sums are integers, divided once at the end."""

    def __init__(self, collection: Collection, strictness: Fraction) -> None:
        self._p = strictness.numerator
        members = collection.members
        self._mass = np.zeros(len(collection.labels) + 1, np.int64)  # the last stays 0, for NO_ITEM
        _add_mass(
            members.offsets,
            members.ids,
            collection.counts,
            collection.sizes,
            self._p,
            strictness.denominator,
            self._mass,
        )

    @property
    def of_items(self) -> Floats:
        return self._mass[:-1] / self._p

    def __call__(self, itemsets: Ids) -> Floats:
        mass = np.zeros(len(itemsets), np.int64)
        length = np.zeros(len(itemsets), np.int64)
        for column in itemsets.T:
            mass += self._mass[column]
            length += column != NO_ITEM
        return mass / (self._p * length)

    def best(self, k: int, length: int) -> Itemsets:
        """The k best itemsets of one length, in result order, without listing the others.

        With the items in result order, swapping one for the next can only rank an itemset later. Each itemset is
        reached once, by moving its last item into place, then the one before, and so on.
        """
        order: list[int] = np.argsort(-self._mass[:-1], kind="stable").tolist()
        mass: list[int] = self._mass.tolist()

        def entry(places: tuple[int, ...], moving: int) -> tuple[int, list[int], tuple[int, ...], int]:
            items = sorted(order[place] for place in places)
            return -sum(mass[item] for item in items), items, places, moving

        heap = [entry(tuple(range(length)), length - 1)] if length <= len(order) else []
        rows: list[list[int]] = []
        while heap and len(rows) < k:
            _, items, places, moving = heapq.heappop(heap)
            rows.append(items)
            limits = (*places[1:], len(order))
            for slot in range(max(moving - 1, 0), moving + 1):
                if places[slot] + 1 < limits[slot]:
                    heapq.heappush(heap, entry((*places[:slot], places[slot] + 1, *places[slot + 1 :]), slot))
        found = np.array(rows, np.int32).reshape(-1, length)
        return Itemsets(found, self(found))


@kernel
def _add_mass(offsets: Longs, items: Ids, counts: Shorts, sizes: Longs, p: int, q: int, mass: Longs) -> None:
    """For each item, q times the sum over granules of min(count, lambda * n)."""
    for g in range(len(sizes)):
        for j in range(offsets[g], offsets[g + 1]):
            mass[items[j]] += min(np.int64(counts[j]) * q, sizes[g] * p)
