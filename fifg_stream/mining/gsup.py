"""Gsup, the paper's measure.

    cover(g, X) = sum over i in X of min(mu_g(i), lambda) / (lambda * |X|)
    Gsup(X)     = sum over g of n_g * cover(g, X) / N

Swapping the sums shows that Gsup(X) is the mean of Gsup({i}) over X, so one pass over the fuzzy sets serves every X.
"""

import heapq
from fractions import Fraction

import numpy as np

from fifg_stream.mining.itemsets import NO_ITEM
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.model.granule_set import GranuleSet


class Gsup:
    """N * Gsup of itemsets. With lambda = p / q the sums are integers, divided once at the end."""

    def __init__(self, strictness: Fraction) -> None:
        self._strictness = strictness
        self._p = strictness.numerator
        self._mass = np.zeros(1, np.int64)  # for each item, and then a 0 for NO_ITEM
        self.item_counts: Longs = np.zeros(0, np.int64)

    @staticmethod
    def of(granules: GranuleSet, strictness: Fraction) -> "Gsup":
        """Return the measure over some granules."""
        gsup = Gsup(strictness)
        gsup.item_counts = mass = granules.item_counts
        if strictness != 1:
            mass = granules.capped_counts(strictness.numerator, strictness.denominator)
        gsup._mass = np.append(mass, 0)
        return gsup

    def plus(self, other: "Gsup", sign: int = 1) -> "Gsup":
        """Return the measure with the granules of `other` added, or with a sign of -1 taken out again."""

        def added(totals: Longs, more: Longs) -> Longs:
            totals = np.pad(totals, (0, max(len(more) - len(totals), 0)))  # `other` may know of more items
            totals[: len(more)] += sign * more
            return totals

        total = Gsup(self._strictness)
        total._mass, total.item_counts = added(self._mass, other._mass), added(self.item_counts, other.item_counts)
        return total

    def restricted(self, items: Ids) -> "Gsup":
        """For just these items, numbered in the order given."""
        other = Gsup(self._strictness)
        other._mass = np.append(self._mass[items], 0)
        return other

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

    def best(self, k: int, length: int) -> Ids:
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
        return np.array(rows, np.int32).reshape(-1, length)
