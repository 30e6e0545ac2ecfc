"""What to mine, and the defaults for what the user left unsaid."""

import math
import re
from dataclasses import dataclass, replace
from enum import StrEnum
from fractions import Fraction

from fifg_stream.errors import InputError

DEFAULT_TOP = 100
DEFAULT_GSUP_LENGTH = 3
COUNT_FLOOR = 5  # with no threshold, the fewest baskets that a rule or a change may rest on
DEFAULT_MAX_RESULTS = 5_000_000
DEFAULT_SIGNIFICANCE = 0.05
DEFAULT_SUGGESTIONS = 10
SUGGESTION_FLOOR = 3
MAX_LENGTH_OPTION = 100
MAX_RESULTS_OPTION = 500_000_000
_STRICTNESS_STEPS = 1_000_000  # keeps Gsup's integer sums inside 64 bits


class Measure(StrEnum):
    EXACT = "exact"
    GSUP = "gsup"
    MIN = "min"
    PRODUCT = "product"


class Target(StrEnum):
    ALL = "all"
    CLOSED = "closed"  # no superset is as common
    MAXIMAL = "maximal"  # no superset is frequent


class Sort(StrEnum):
    SUPPORT = "support"
    CONFIDENCE = "confidence"
    LIFT = "lift"
    LEVERAGE = "leverage"
    P_VALUE = "p-value"


def parse_share(text: str, option: str) -> Fraction:
    """`0.07` or `7%` as exactly 7/100. In floats, 7 baskets of 100 would fall short of it."""
    if re.fullmatch(r"\d{1,30}/[1-9]\d{0,30}", text):
        return Fraction(text)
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
    target: Target = Target.ALL
    ignore: tuple[str, ...] = ()
    containing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "containing", tuple(dict.fromkeys(self.containing)))
        self._check_ranges()
        if self.target is not Target.ALL and (self.measure is not Measure.EXACT or self.gamma):
            raise InputError(f"--target {self.target} needs the exact measure, with no --gamma")
        if self.target is Target.MAXIMAL and not self.has_threshold:
            raise InputError("--target maximal needs --min-support or --min-count, to say what is frequent")
        if self.gamma and self.containing:
            raise InputError("give --gamma or --containing, not both")
        if both := set(self.ignore) & set(self.containing):
            raise InputError(f"{min(both)!r} cannot be both ignored and asked for")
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
        listing = Query(min_count=1, max_results=most, ignore=self.ignore, containing=self.containing)
        return listing.of_lengths(self.shortest, self.longest)

    def of_lengths(self, shortest: int, longest: int | None) -> "Query":
        return replace(self, length=None, min_length=shortest, max_length=longest)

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


@dataclass(frozen=True)
class RuleQuery:
    min_confidence: Fraction = Fraction(1, 10)
    min_lift: Fraction = Fraction(0)
    consequent: tuple[str, ...] = ()
    max_consequent: int | None = None
    keep_redundant: bool = False
    sort: Sort | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise InputError(
                f"--min-confidence must be from 0 to 1, or a percentage, not {float(self.min_confidence):g}"
            )
        if self.max_consequent is not None and not 1 <= self.max_consequent <= MAX_LENGTH_OPTION:
            raise InputError(f"--max-consequent must be from 1 to {MAX_LENGTH_OPTION}, not {self.max_consequent}")
