"""What a search for itemsets is to find. This must not import numpy."""

import math
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

DEFAULT_TOP = 100
DEFAULT_MAX_RESULTS = 5_000_000
MOST_RESULTS = 500_000_000


class Measure(StrEnum):
    """How an itemset's support is measured. All but `EXACT` are fuzzy: they read fuzzy sets, and no baskets."""

    EXACT = "exact"
    GSUP = "gsup"
    MIN = "min"
    PRODUCT = "product"


class Target(StrEnum):
    """Which of the frequent itemsets are listed."""

    ALL = "all"
    CLOSED = "closed"  # no superset is as common
    MAXIMAL = "maximal"  # no superset is frequent


@dataclass(frozen=True)
class Query:
    """What a search for itemsets is to find. `options/mining.py` makes one from a user's options, and checks it."""

    measure: Measure = Measure.EXACT
    target: Target = Target.ALL
    min_support: Fraction | None = None
    min_count: int | None = None
    top: int | None = None
    shortest: int = 1  # the fewest items in an itemset that is listed
    longest: int | None = None
    ignore: tuple[str, ...] = ()
    containing: tuple[str, ...] = ()
    strictness: Fraction = Fraction(1)  # the paper's lambda
    gamma: float = 0.0
    max_results: int = DEFAULT_MAX_RESULTS  # the budget: a search that finds more is refused

    @property
    def has_threshold(self) -> bool:
        """Whether the query gives a minimum support or a minimum count."""
        return self.min_support is not None or self.min_count is not None

    @property
    def top_k(self) -> int | None:
        """How many of the best itemsets to return, or None for all that are frequent."""
        return self.top or (None if self.has_threshold else min(DEFAULT_TOP, self.max_results))

    def listing(self, most: int) -> Query:
        """Return a query that lists all the itemsets of the same lengths and items, within a budget of `most`.

        It has no threshold of its own, so the caller gives the search a minimum count.
        """
        return Query(
            min_count=1,
            shortest=self.shortest,
            longest=self.longest,
            ignore=self.ignore,
            containing=self.containing,
            max_results=min(most, MOST_RESULTS),
        )

    def min_value(self, n_baskets: int, level: int) -> float:
        """Return the least value, in baskets, that an itemset of `level` items needs. It is always above 0."""
        n_baskets = max(n_baskets, 1)
        needed = self.dmin_sup(n_baskets, level) * n_baskets
        if self.measure in (Measure.EXACT, Measure.MIN):
            return max(1, math.ceil(needed))
        return max(float(needed), math.ulp(0.0))

    def dmin_sup(self, n_baskets: int, level: int) -> Fraction:
        """Return the paper's dynamic minimum support for itemsets of `level` items. It is constant if gamma is 0."""
        min_sup = self.min_support or Fraction(self.min_count or 0, n_baskets)
        if not self.gamma or level == self.shortest:
            return min_sup
        power = float(min_sup) ** ((level / self.shortest) ** self.gamma)
        return Fraction(f"{power:.12g}")  # so that 0.01 ** 0.5 is 1/10, and not the float just above it
