"""What the analyses are asked to find, and their defaults. This must not import numpy."""

from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

COUNT_FLOOR = 5  # with no threshold, the fewest baskets that a rule or a change may rest on


class Sort(StrEnum):
    """The measure that rules are ranked by."""

    SUPPORT = "support"
    CONFIDENCE = "confidence"
    LIFT = "lift"
    LEVERAGE = "leverage"
    P_VALUE = "p-value"


@dataclass(frozen=True)
class RuleQuery:
    """Which rules to make from some itemsets. `options/mining.py` makes one from a user's options."""

    min_confidence: Fraction
    min_lift: Fraction = Fraction(0)
    consequent: tuple[str, ...] = ()
    max_consequent: int | None = None
    keep_redundant: bool = False
    sort: Sort | None = None
