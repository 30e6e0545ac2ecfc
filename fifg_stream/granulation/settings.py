"""How a source is granulated: the constants of the Col rule, and the other settings."""

import math
from dataclasses import dataclass, field

from fifg_stream.errors import InputError
from fifg_stream.model.times import DAY_MS

DEFAULT_SIZE = 1000
MIN_SIZE = 10
MAX_SIZE = 50_000
DEFAULT_MAX_AGE_S = 60.0
DEFAULT_ID_WINDOW_DAYS = 30
DEFAULT_ID_WINDOW_MS = DEFAULT_ID_WINDOW_DAYS * DAY_MS


@dataclass(frozen=True)
class ColRule:
    """The constants of the rule that closes a granule when Col stops growing.

    A granule closes at the first size n > lag for which (Col(n) - Col(n - lag)) / lag <= epsilon. `lag` is the paper's
    q. If `beta` is None, each granule works out its own from its first `lag` baskets.
    """

    alpha: float
    beta: float | None
    lag: int
    epsilon: float = 0.0

    def __post_init__(self) -> None:
        for name, value in (("alpha", self.alpha), ("beta", self.beta)):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"--{name} must be a number above 0, not {value}")
        if not math.isfinite(self.epsilon):
            raise InputError(f"--epsilon must be a finite number, not {self.epsilon}")
        shortest = 2 if self.beta is None else 1
        if not shortest <= self.lag <= MAX_SIZE:
            raise InputError(f"--lag must be from {shortest} to {MAX_SIZE:,}, not {self.lag}")

    @staticmethod
    def for_size(size: int = DEFAULT_SIZE) -> ColRule:
        """Return the self-calibrating rule, under which Col peaks near `size` baskets."""
        if not MIN_SIZE <= size <= MAX_SIZE:
            raise InputError(f"--granule-size must be from {MIN_SIZE} to {MAX_SIZE:,}, not {size}")
        return ColRule(alpha=math.log(2) / size, beta=None, lag=max(5, size // 8))


@dataclass(frozen=True)
class GranuleSettings:
    """When granules close, and whether they keep their baskets."""

    rule: ColRule = field(default_factory=ColRule.for_size)
    max_age_s: float = DEFAULT_MAX_AGE_S  # for live sources only, so that other boundaries depend on the data alone
    fuzzy_only: bool = False  # whether granules leave out their baskets
    id_window_ms: int = DEFAULT_ID_WINDOW_MS  # entries with one id are one receipt if they are this near
