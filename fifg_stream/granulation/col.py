"""Col = coverage x specificity, and the basket at which it stops growing."""

import math

import numpy as np

from fifg_stream.arrays import Ids, Longs
from fifg_stream.granulation.baskets import Baskets
from fifg_stream.granulation.rule import ColRule
from fifg_stream.jit import kernel, step, unsigned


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
        beta = rule.beta or rule.alpha / (int(travelled[rule.lag - 1] - travelled[0]) / (rule.lag - 1))
        return _first_stall(travelled, float(rule.alpha), float(beta), rule.lag, float(rule.epsilon)) or None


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
def _col(n: int, distance: int, alpha: float, beta: float) -> float:
    coverage = 1.0 - math.exp(-alpha * n)
    specificity = math.exp(-beta * distance)
    return coverage * specificity


@kernel
def _first_stall(travelled: Longs, alpha: float, beta: float, lag: int, epsilon: float) -> int:
    """The first n at which Col's growth rate is at most epsilon, or 0. D(n) is `travelled[n - 1] - travelled[0]`."""
    col = np.empty(len(travelled) + 1)
    for n in range(1, len(travelled) + 1):
        col[n] = _col(n, travelled[n - 1] - travelled[0], alpha, beta)
        if n > lag and (col[n] - col[n - lag]) / lag <= epsilon:
            return n
    return 0
