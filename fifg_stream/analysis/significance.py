"""Statistical tests, which say how likely it is that chance alone would give some counts."""

import math

import numpy as np

from fifg_stream.model.arrays import Floats, Longs
from fifg_stream.runtime.jit import kernel, step, unsigned

_NEGLIGIBLE = 1e-10  # a tail's sum stops at a term that is this small beside its first
_LEAST_LOGARITHM = -700  # a float with a smaller logarithm starts to lose digits
_CACHE_SIZE = 1 << 12


@kernel
def fisher(both: Longs, first: Longs, second: Longs, n: int) -> Floats:
    """Return the p-value of Fisher's exact test, one-sided, for each entry of the three arrays of counts.

    That is the chance that two random sets of `first` and `second` things, out of `n`, share `both` or more.
    """
    p_values = np.empty(len(both))
    cache = np.zeros((_CACHE_SIZE, 2))
    for i in range(len(both)):
        k, a, b = both[i], first[i], second[i]
        if k <= max(a + b - n, 0):
            p_values[i] = 1
        elif float(k) * n >= float(a) * b:
            p_values[i] = min(_hypergeometric_tail(k, a, b, n, cache), 1.0)
        else:  # below the mean, the other tail is the one whose terms fall away
            p_values[i] = max(1 - _hypergeometric_tail(a - k + 1, a, n - b, n, cache), 0.0)
    return p_values


def fisher_two_sided(both: Longs, first: Longs, second: Longs, n: int) -> Floats:
    """Return the two-sided p-values for the same counts as `fisher`: twice the smaller tail, and at most 1."""
    return (2 * np.minimum(fisher(both, first, second, n), fisher(first - both, first, n - second, n))).clip(max=1)


def normal_two_sided(z_scores: Floats) -> Floats:
    """Return the two-sided p-value of each z-score."""
    return np.array([math.erfc(abs(z) / math.sqrt(2)) for z in z_scores.tolist()])


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Return the p-values corrected for the false discovery rate.

    Of the corrected values at or under any level, no more than that share are expected to be false alarms.
    """
    falling = np.argsort(-p_values)
    corrected = np.empty(len(p_values))
    corrected[falling] = np.minimum.accumulate(p_values[falling] * len(p_values) / np.arange(len(p_values), 0, -1))
    return corrected


@step
def _hypergeometric_tail(k: int, a: int, b: int, n: int, cache: Floats) -> float:
    """Return the chance that random sets of a and b things, out of n, share k or more. k must not be below the mean.

    Each term of the sum is worked out from the one before. `cache` is for `_log_factorial`.
    """
    logarithm = _log_choose(a, k, cache) + _log_choose(n - a, b - k, cache) - _log_choose(n, b, cache)
    first_term = math.exp(logarithm) if logarithm > _LEAST_LOGARITHM else 0.0
    total = term = 1.0  # in units of the first term
    while first_term and term > _NEGLIGIBLE:
        term *= float(a - k) * (b - k) / (float(k + 1) * (n - a - b + k + 1))
        total += term
        k += 1
    return first_term * total


@step
def _log_choose(n: int, k: int, cache: Floats) -> float:
    """Return the logarithm of the number of ways to choose k things out of n. `cache` is for `_log_factorial`."""
    return _log_factorial(n, cache) - _log_factorial(k, cache) - _log_factorial(n - k, cache)


@step
def _log_factorial(n: int, cache: Floats) -> float:
    """Return the logarithm of n factorial. The same counts recur, so each row of `cache` keeps an n and its answer."""
    slot = unsigned(n & (_CACHE_SIZE - 1))
    if cache[slot, 0] != n:
        cache[slot, 0], cache[slot, 1] = n, math.lgamma(n + 1)
    return float(cache[slot, 1])
