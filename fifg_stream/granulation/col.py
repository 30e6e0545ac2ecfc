"""Col = coverage x specificity, and the basket at which it stops growing."""

import math

import numpy as np

from fifg_stream.granulation.settings import ColRule
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.model.baskets import Baskets
from fifg_stream.runtime.jit import kernel, step, unsigned


class ColScan:
    """The rule applied to one run of baskets, for collections that open anywhere in it."""

    def __init__(self, rule: ColRule, baskets: Baskets) -> None:
        self._rule = rule
        distances = _neighbour_distances(baskets.offsets, baskets.items.ids, len(baskets.items.names))
        if rule.beta is None:
            np.maximum(distances, 1, out=distances)  # or a run of identical baskets would never close
        self._travelled = np.cumsum(distances)

    def closing_size(self, start: int, most: int) -> int | None:
        """How many baskets the collection that opens at `start` holds when the rule fires, if within `most`."""
        rule = self._rule
        travelled = self._travelled[start : start + most]
        if len(travelled) <= rule.lag:
            return None
        return _first_stall(travelled, float(rule.alpha), self._beta(travelled), rule.lag, float(rule.epsilon)) or None

    def curves(self, most: int) -> dict[str, Floats]:
        """As the first collection grows to `most` baskets, whether or not the rule fires on the way."""
        travelled = self._travelled[:most]
        cov, sp = _curves(travelled, float(self._rule.alpha), self._beta(travelled))
        return {"cov": cov, "sp": sp, "Col": cov * sp}

    def _beta(self, travelled: Longs) -> float:
        steps = min(self._rule.lag, len(travelled)) - 1
        return float(
            self._rule.beta or self._rule.alpha / (int(travelled[steps] - travelled[0]) / steps if steps else 1)
        )


@kernel
def _neighbour_distances(offsets: Longs, items: Ids, n_items: int) -> Longs:
    """The Hamming distance from each basket to the one before it."""
    distances = np.zeros(len(offsets) - 1, np.int64)
    next_after = np.zeros(n_items, np.int64)  # one past the last basket that held the item
    for b in range(len(distances)):
        shared = 0
        for j in range(unsigned(offsets[b]), unsigned(offsets[b + 1])):
            item = unsigned(items[j])
            shared += next_after[item] == b
            next_after[item] = b + 1
        if b:
            distances[b] = offsets[b + 1] - offsets[b - 1] - 2 * shared
    return distances


@step
def _coverage(n: int, alpha: float) -> float:
    return 1.0 - math.exp(-alpha * n)


@step
def _specificity(distance: int, beta: float) -> float:
    return math.exp(-beta * distance)


@kernel
def _curves(travelled: Longs, alpha: float, beta: float) -> tuple[Floats, Floats]:
    cov, sp = np.empty(len(travelled)), np.empty(len(travelled))
    for b in range(len(travelled)):
        cov[b], sp[b] = _coverage(b + 1, alpha), _specificity(travelled[b] - travelled[0], beta)
    return cov, sp


@kernel
def _first_stall(travelled: Longs, alpha: float, beta: float, lag: int, epsilon: float) -> int:
    """The first n at which Col's growth rate is at most epsilon, or 0. D(n) is `travelled[n - 1] - travelled[0]`."""
    col = np.empty(len(travelled) + 1)
    for n in range(1, len(travelled) + 1):
        col[n] = _coverage(n, alpha) * _specificity(travelled[n - 1] - travelled[0], beta)
        if n > lag and (col[n] - col[n - lag]) / lag <= epsilon:
            return n
    return 0
