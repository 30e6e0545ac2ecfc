"""How a source is granulated."""

from dataclasses import dataclass, field

from fifg_stream.granulation.rule import ColRule

DEFAULT_MAX_AGE_S = 60.0


@dataclass(frozen=True)
class GranuleSettings:
    rule: ColRule = field(default_factory=ColRule.for_size)
    max_age_s: float = DEFAULT_MAX_AGE_S  # for live sources only, so that other boundaries depend on the data alone
    fuzzy_only: bool = False
