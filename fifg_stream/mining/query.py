"""What to mine, and the defaults for what the user left unsaid."""

import math
import re
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

from fifg_stream.errors import InputError

DEFAULT_TOP = 100
DEFAULT_GSUP_LENGTH = 3
DEFAULT_MAX_RESULTS = 5_000_000
MAX_LENGTH_OPTION = 100
MAX_RESULTS_OPTION = 500_000_000
_STRICTNESS_STEPS = 1_000_000  # keeps Gsup's integer sums inside 64 bits


class Measure(StrEnum):
    EXACT = "exact"
    GSUP = "gsup"
    MIN = "min"
    PRODUCT = "product"


def parse_share(text: str, option: str) -> Fraction:
    """`0.07` or `7%` as exactly 7/100. In floats, 7 baskets of 100 would fall short of it."""
    match = re.fullmatch(r"\s*(\d{0,30}\.?\d{1,30}(?:[eE][-+]?\d{1,2})?)\s*(%?)\s*", text)
    if not match:
        raise InputError(f"{option} must be a share such as 0.01 or 1%, not {text!r}")
    return Fraction(match[1]) / (100 if match[2] else 1)


@dataclass(frozen=True)
class Query:
    """The fields are the command line's mining options; the properties are what they come to."""

    measure: Measure = Measure.EXACT
    min_support: Fraction | None = None
    min_count: int | None = None
    top: int | None = None
    min_length: int | None = None
    max_length: int | None = None
    length: int | None = None
    strictness: Fraction = Fraction(1)
    gamma: float = 0.0
    max_results: int = DEFAULT_MAX_RESULTS

    def __post_init__(self) -> None:
        self._check_ranges()
        if self.min_support is not None and self.min_count is not None:
            raise InputError("give --min-support or --min-count, not both")
        if self.length is not None and (self.min_length is not None or self.max_length is not None):
            raise InputError("--length sets both --min-length and --max-length: give it alone")
        if self.longest is not None and self.shortest > self.longest:
            raise InputError(f"--min-length {self.shortest} is above --max-length {self.longest}")
        if self.gamma and (self.shortest != self.longest or not self.has_threshold):
            raise InputError("--gamma needs --length, and --min-support or --min-count")

    def _check_ranges(self) -> None:
        for option, number, most in (
            ("--min-count", self.min_count, 1 << 53),
            ("--max-results", self.max_results, MAX_RESULTS_OPTION),
            ("--top", self.top, self.max_results),
            ("--min-length", self.min_length, MAX_LENGTH_OPTION),
            ("--max-length", self.max_length, MAX_LENGTH_OPTION),
            ("--length", self.length, MAX_LENGTH_OPTION),
        ):
            if number is not None and not 1 <= number <= most:
                raise InputError(f"{option} must be from 1 to {most:,}, not {number}")
        if self.min_support is not None and not 0 < self.min_support <= 1:
            raise InputError(
                f"--min-support must be above 0 and at most 1, not {float(self.min_support):g}: "
                "write a percentage as 5%, and a number of baskets as --min-count 5"
            )
        if not 0 < self.strictness <= 1 or self.strictness.denominator > _STRICTNESS_STEPS:
            raise InputError("--strictness must be above 0 and at most 1, with at most six decimal places")
        if not 0 <= self.gamma < math.inf:
            raise InputError(f"--gamma must be a number from 0 up, not {self.gamma}")

    @property
    def has_threshold(self) -> bool:
        return self.min_support is not None or self.min_count is not None

    @property
    def best(self) -> int | None:
        """How many of the best itemsets to return, or None for all that are frequent."""
        return self.top or (None if self.has_threshold else min(DEFAULT_TOP, self.max_results))

    @property
    def shortest(self) -> int:
        if given := self.length or self.min_length:
            return given
        if self.measure is Measure.GSUP and self.max_length is None:
            return DEFAULT_GSUP_LENGTH
        return 1 if self.has_threshold or self.max_length == 1 else 2

    @property
    def longest(self) -> int | None:
        if given := self.length or self.max_length:
            return given
        # Gsup passes every combination of frequent items, so it cannot be left without a limit.
        return max(self.shortest, DEFAULT_GSUP_LENGTH) if self.measure is Measure.GSUP else None

    def listing(self, most: int) -> "Query":
        """For every itemset of these lengths at a threshold yet to be given, if there are no more than `most`."""
        most = min(most, MAX_RESULTS_OPTION)
        return Query(min_count=1, min_length=self.shortest, max_length=self.longest, max_results=most)

    def floor(self, n_baskets: int, level: int) -> float:
        """The least value, in baskets, that an itemset of `level` items needs. Nothing with a value of 0 is listed."""
        n_baskets = max(n_baskets, 1)
        needed = self.dmin_sup(n_baskets, level) * n_baskets
        if self.measure in (Measure.EXACT, Measure.MIN):
            return max(1, math.ceil(needed))
        return max(float(needed), math.ulp(0.0))

    def dmin_sup(self, n_baskets: int, level: int) -> Fraction:
        """The support that an itemset of `level` items needs: the paper's dynamic minimum, constant at gamma 0."""
        min_sup = self.min_support or Fraction(self.min_count or 0, n_baskets)
        if not self.gamma or level == self.shortest:
            return min_sup
        power = float(min_sup) ** ((level / self.shortest) ** self.gamma)
        return Fraction(f"{power:.12g}")  # so that 0.01 ** 0.5 is 1/10, and not the float just above it
