"""The paper's Col rule, which closes a granule when Col stops growing.

Col is coverage times specificity. Coverage grows with the number of baskets. Specificity falls with D, the sum of the
distances between neighbouring baskets.
"""

import math

import numpy as np

from fifg_stream.granulation.settings import ColRule
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.receipts import are_all_baskets, is_sold, sold
from fifg_stream.runtime.jit import kernel, step, unsigned


class ColScan:
    """The Col rule applied to one batch of entries, for granules that open anywhere in the batch.

    The rule sees only what was sold, so voids, returns and records that are passed over do not move it.
    """

    def __init__(self, rule: ColRule, entries: Baskets) -> None:
        self._rule = rule
        self._sold_rows = np.arange(len(entries)) if are_all_baskets(entries) else np.flatnonzero(is_sold(entries))
        baskets = sold(entries)
        distances = _neighbour_distances(baskets.offsets, baskets.items.ids, len(baskets.items.names))
        if rule.beta is None:
            np.maximum(distances, 1, out=distances)  # otherwise a run of identical baskets would never close
        self._distance_sums = np.cumsum(distances)

    def closing_size(self, start: int, most: int) -> int | None:
        """Return the size at which the rule closes a granule that opens at entry `start`, or None if past `most`."""
        rule = self._rule
        first, stop = self._sold_rows.searchsorted((start, start + most))
        distance_sums = self._distance_sums[first:stop]
        if len(distance_sums) <= rule.lag:
            return None
        size = _first_stall(distance_sums, float(rule.alpha), self._beta(distance_sums), rule.lag, float(rule.epsilon))
        return int(self._sold_rows[first + size - 1]) + 1 - start if size else None

    def curves(self, most: int) -> dict[str, Floats]:
        """Return coverage, specificity and Col as the first granule grows to `most` baskets, even if it would close."""
        distance_sums = self._distance_sums[:most]
        cov, sp = _curves(distance_sums, float(self._rule.alpha), self._beta(distance_sums))
        return {"cov": cov, "sp": sp, "Col": cov * sp}

    def _beta(self, distance_sums: Longs) -> float:
        """Return the rule's beta or, if it has none, alpha over the mean distance between the first `lag` baskets."""
        steps = min(self._rule.lag, len(distance_sums)) - 1
        mean_distance = int(distance_sums[steps] - distance_sums[0]) / steps if steps else 1
        return float(self._rule.beta or self._rule.alpha / mean_distance)


@kernel
def _neighbour_distances(offsets: Longs, items: Ids, n_items: int) -> Longs:
    """Return the Hamming distance from each basket to the one before it, and 0 for the first.

    Basket b holds the item ids `items[offsets[b]:offsets[b + 1]]`, which are all below `n_items`.
    """
    distances = np.zeros(len(offsets) - 1, np.int64)
    last_basket = np.full(n_items, -1, np.int64)  # the last basket that held each item
    for b in range(len(distances)):
        shared = 0
        for j in range(unsigned(offsets[b]), unsigned(offsets[b + 1])):
            item = unsigned(items[j])
            shared += last_basket[item] == b - 1
            last_basket[item] = b
        if b:
            distances[b] = offsets[b + 1] - offsets[b - 1] - 2 * shared
    return distances


@step
def _coverage(n: int, alpha: float) -> float:
    """Return the coverage of a granule of `n` baskets."""
    return 1.0 - math.exp(-alpha * n)


@step
def _specificity(distance: int, beta: float) -> float:
    """Return the specificity of a granule whose D is `distance`."""
    return math.exp(-beta * distance)


@kernel
def _curves(distance_sums: Longs, alpha: float, beta: float) -> tuple[Floats, Floats]:
    """Return the coverage and the specificity after each basket, given the running sum of the distances."""
    cov, sp = np.empty(len(distance_sums)), np.empty(len(distance_sums))
    for b in range(len(distance_sums)):
        cov[b], sp[b] = _coverage(b + 1, alpha), _specificity(distance_sums[b] - distance_sums[0], beta)
    return cov, sp


@kernel
def _first_stall(distance_sums: Longs, alpha: float, beta: float, lag: int, epsilon: float) -> int:
    """Return the first size n at which Col's growth rate is at most epsilon, or 0 if there is none.

    `distance_sums` is the running sum of the distances, so D(n) is `distance_sums[n - 1] - distance_sums[0]`.
    """
    col = np.empty(len(distance_sums) + 1)
    for n in range(1, len(distance_sums) + 1):
        col[n] = _coverage(n, alpha) * _specificity(distance_sums[n - 1] - distance_sums[0], beta)
        if n > lag and (col[n] - col[n - lag]) / lag <= epsilon:
            return n
    return 0
