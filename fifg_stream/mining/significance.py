"""How surprising counts are."""

import math

import numpy as np

from fifg_stream.arrays import Floats, Longs
from fifg_stream.jit import kernel, step

_NEGLIGIBLE = 1e-13


@kernel
def fisher(both: Longs, first: Longs, second: Longs, n: int) -> Floats:
    """Fisher's exact test, one-sided: the chance that two sets of those sizes, out of n, share that many or more."""
    chances = np.empty(len(both))
    for r in range(len(both)):
        k, a, b = both[r], first[r], second[r]
        if k <= max(a + b - n, 0):
            chances[r] = 1
        elif float(k) * n >= float(a) * b:
            chances[r] = min(_tail(k, a, b, n), 1.0)
        else:  # from the other side, where the terms fall away
            chances[r] = max(1 - _tail(a - k + 1, a, n - b, n), 0.0)
    return chances


def two_sided(both: Longs, first: Longs, second: Longs, n: int) -> Floats:
    return np.minimum(2 * np.minimum(fisher(both, first, second, n), fisher(first - both, first, n - second, n)), 1)


def normal_two_sided(z: Floats) -> Floats:
    return np.array([math.erfc(abs(one) / math.sqrt(2)) for one in z.tolist()])


def benjamini_hochberg(chances: Floats) -> Floats:
    """Corrected so that, of those at or under any level, no more than that share are expected to be false alarms."""
    order, corrected = np.argsort(-chances), np.empty(len(chances))
    corrected[order] = np.minimum.accumulate(chances[order] * len(chances) / np.arange(len(chances), 0, -1))
    return corrected


@step
def _tail(k: int, a: int, b: int, n: int) -> float:
    first = math.exp(_log_choose(a, k) + _log_choose(n - a, b - k) - _log_choose(n, b))
    total = term = 1.0
    while first and term > _NEGLIGIBLE:
        term *= float(a - k) * (b - k) / (float(k + 1) * (n - a - b + k + 1))
        total, k = total + term, k + 1
    return first * total


@step
def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
