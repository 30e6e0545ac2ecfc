"""What the user says about how times are written and where a record has its values. This must not import numpy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, tzinfo

from fifg_stream.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
EPOCH_SECONDS = "seconds"


@dataclass(frozen=True)
class TimeFormat:
    """How times are written, and the zone of a time that names none."""

    zone: tzinfo = UTC
    format: str | None = None  # one of DATE_ORDERS, EPOCH_SECONDS, or a strptime pattern

    def __post_init__(self) -> None:
        if self.format not in (None, EPOCH_SECONDS, *DATE_ORDERS) and "%" not in (self.format or ""):
            raise InputError(
                f"--time-format must be dmy, mdy, ymd, seconds or a pattern such as %Y%m%d%H%M, not {self.format!r}"
            )


@dataclass(frozen=True)
class FieldPaths:
    """Where a record has its items, quantities and basket columns, as keys with dots between."""

    items: str | None = None
    quantity: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # by the name of a basket column

    @property
    def given(self) -> dict[str, str]:
        """The paths that the user gave, by the NAME in their `--NAME-field` options."""
        paths = {"items": self.items, **self.columns, "quantity": self.quantity}
        return {name: path for name, path in paths.items() if path is not None}

    @property
    def as_options(self) -> list[tuple[str, str]]:
        """The options that were given, each as its flag without the dashes, and its value."""
        return [(f"{name}-field", path) for name, path in self.given.items()]

    def __post_init__(self) -> None:
        for name, path in self.given.items():
            if "" in path.split("."):
                raise InputError(f"--{name}-field must be keys with dots between, such as lines.sku, not {path!r}")

    def __bool__(self) -> bool:
        return bool(self.given)
