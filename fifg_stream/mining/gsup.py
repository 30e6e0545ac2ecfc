"""Gsup, the paper's measure of support.

    cover(g, X) = sum over i in X of min(mu_g(i), lambda) / (lambda * |X|)
    Gsup(X)     = sum over g of n_g * cover(g, X) / N

X is an itemset. Granule g has n_g of the N baskets, and mu_g(i) is the share of its baskets that hold item i. Lambda is
the strictness. Swapping the sums shows that Gsup(X) is the mean of Gsup({i}) over X, so one pass over the fuzzy sets
serves every X.
"""

import heapq
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from fifg_stream.mining.itemsets import NO_ITEM
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.model.granule_set import GranuleSet


@dataclass(frozen=True, eq=False)
class Gsup:
    """The sums over some granules from which the Gsup of any itemset follows. `Gsup(strictness)` has no granules yet.

    With lambda = p / q, an item's *mass* is p * N * Gsup({i}). That is an integer, so sums are exact, and are divided
    only once, at the end.
    """

    strictness: Fraction
    masses: Longs = field(default_factory=lambda: np.zeros(0, np.int64))  # by item id
    item_counts: Longs = field(default_factory=lambda: np.zeros(0, np.int64))  # by item id: the baskets that hold it

    @staticmethod
    def of(granules: GranuleSet, strictness: Fraction) -> Gsup:
        """Return the sums over some granules."""
        counts = granules.item_counts
        masses = counts if strictness == 1 else granules.capped_counts(*strictness.as_integer_ratio())
        return Gsup(strictness, masses, counts)

    def plus(self, other: Gsup, sign: int = 1) -> Gsup:
        """Return the sums with the granules of `other` added, or with a `sign` of -1 taken away."""
        masses = _added(self.masses, sign * other.masses)
        return Gsup(self.strictness, masses, _added(self.item_counts, sign * other.item_counts))

    def restricted(self, items: Ids) -> Gsup:
        """Return the sums for only these items, which are renumbered from 0 in the order given."""
        return Gsup(self.strictness, self.masses[items], self.item_counts[items])

    def __call__(self, itemsets: Ids) -> Floats:
        """Return N times the Gsup of each itemset. Each is a row of item ids, padded with NO_ITEM."""
        masses = np.append(self.masses, 0)  # NO_ITEM picks the 0
        totals, lengths = np.zeros((2, len(itemsets)), np.int64)
        for column in itemsets.T:
            totals += masses[column]
            lengths += column != NO_ITEM
        return np.divide(totals, self.strictness.numerator * lengths, dtype=np.float64)

    def best(self, k: int, length: int) -> Ids:
        """Return the k best itemsets of one length, in result order, without listing the others.

        With the items sorted best first, an itemset is a rising tuple of places in that list, and moving one of its
        items to the next place can only rank it later. So a heap that starts from the first places gives the itemsets
        in order. Each is reached just once: by moving its last item into place, then the one before, and so on.
        """
        best_first: list[int] = np.argsort(-self.masses, kind="stable").tolist()
        masses: list[int] = self.masses.tolist()

        def heap_entry(places: tuple[int, ...], moving: int) -> tuple[int, list[int], tuple[int, ...], int]:
            items = sorted(best_first[place] for place in places)
            return -sum(masses[item] for item in items), items, places, moving

        heap = [heap_entry(tuple(range(length)), length - 1)] if length <= len(best_first) else []
        rows: list[list[int]] = []
        while heap and len(rows) < k:
            _, items, places, moving = heapq.heappop(heap)
            rows.append(items)
            next_taken = (*places[1:], len(best_first))
            for i in range(max(moving - 1, 0), moving + 1):  # move the same item on, or start on the one before it
                if places[i] + 1 < next_taken[i]:
                    heapq.heappush(heap, heap_entry((*places[:i], places[i] + 1, *places[i + 1 :]), i))
        return np.array(rows, np.int32).reshape(-1, length)


def _added(first: Longs, second: Longs) -> Longs:
    """Return the sum of two arrays, with the shorter one taken to end in zeros."""
    totals = np.append(first, np.zeros(max(len(second) - len(first), 0), np.int64))
    totals[: len(second)] += second
    return totals
