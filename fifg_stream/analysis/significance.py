"""How surprising counts are."""

import math

import numpy as np

from fifg_stream.model.arrays import Floats, Longs
from fifg_stream.runtime.jit import kernel, step, unsigned

_NEGLIGIBLE = 1e-10
_LEAST_LOGARITHM = -700  # of a float that has all its digits
_REMEMBERED = 1 << 12


@kernel
def fisher(both: Longs, first: Longs, second: Longs, n: int) -> Floats:
    """Fisher's exact test, one-sided: the chance that two sets of those sizes, out of n, share that many or more."""
    chances, known = np.empty(len(both)), np.zeros((_REMEMBERED, 2))
    for r in range(len(both)):
        k, a, b = both[r], first[r], second[r]
        if k <= max(a + b - n, 0):
            chances[r] = 1
        elif float(k) * n >= float(a) * b:
            chances[r] = min(_tail(k, a, b, n, known), 1.0)
        else:  # from the other side, where the terms fall away
            chances[r] = max(1 - _tail(a - k + 1, a, n - b, n, known), 0.0)
    return chances


def two_sided(both: Longs, first: Longs, second: Longs, n: int) -> Floats:
    least: Floats = np.minimum(fisher(both, first, second, n), fisher(first - both, first, n - second, n))
    return np.minimum(2 * least, 1)


def normal_two_sided(z: Floats) -> Floats:
    return np.array([math.erfc(abs(one) / math.sqrt(2)) for one in z.tolist()])


def benjamini_hochberg(chances: Floats) -> Floats:
    """Corrected so that, of those at or under any level, no more than that share are expected to be false alarms."""
    order, corrected = np.argsort(-chances), np.empty(len(chances))
    corrected[order] = np.minimum.accumulate(chances[order] * len(chances) / np.arange(len(chances), 0, -1))
    return corrected


@step
def _tail(k: int, a: int, b: int, n: int, known: Floats) -> float:
    logarithm = _log_choose(a, k, known) + _log_choose(n - a, b - k, known) - _log_choose(n, b, known)
    first = math.exp(logarithm) if logarithm > _LEAST_LOGARITHM else 0.0
    total = term = 1.0
    while first and term > _NEGLIGIBLE:
        term *= float(a - k) * (b - k) / (float(k + 1) * (n - a - b + k + 1))
        total, k = total + term, k + 1
    return first * total


@step
def _log_choose(n: int, k: int, known: Floats) -> float:
    return _log_factorial(n, known) - _log_factorial(k, known) - _log_factorial(n - k, known)


@step
def _log_factorial(n: int, known: Floats) -> float:
    """`known` has recent ones, each beside its argument. The same counts come again and again."""
    slot = unsigned(n & _REMEMBERED - 1)
    if known[slot, 0] != n:
        known[slot, 0], known[slot, 1] = n, math.lgamma(n + 1)
    return float(known[slot, 1])
