"""What the user says about how times are written and where a record has its values. This must not import numpy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from enum import StrEnum
from typing import NamedTuple

from fifg_stream.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
EPOCH_SECONDS = "seconds"
KAFKA_KEY = "@key"  # what --id-field takes in place of a path, for the Kafka record's key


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


class Envelope(StrEnum):
    """The values of --envelope."""

    DEBEZIUM = "debezium"


class FieldCondition(NamedTuple):
    """A path, and a value that a record may have there, as the user wrote it."""

    path: str
    value: str


@dataclass(frozen=True)
class FieldPaths:
    """Where a record has its values, as keys with dots between, and what the record does to its receipt."""

    items: str | None = None
    quantity: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # by the name of a basket column
    id: str | None = None  # a path, or KAFKA_KEY
    lines: bool = False  # each record is one line of its receipt
    only: tuple[FieldCondition, ...] = ()
    delete_when: tuple[FieldCondition, ...] = ()
    envelope: Envelope | None = None

    @property
    def given(self) -> dict[str, str]:
        """The paths that the user gave, by the NAME in their `--NAME-field` options."""
        paths = {"items": self.items, **self.columns, "quantity": self.quantity, "id": self.id}
        return {name: path for name, path in paths.items() if path is not None}

    @property
    def conditions(self) -> list[tuple[str, FieldCondition]]:
        """The conditions that the user gave, each after its flag without the dashes."""
        by_flag = {"only": self.only, "delete-when": self.delete_when}
        return [(flag, condition) for flag, conditions in by_flag.items() for condition in sorted(conditions)]

    @property
    def as_options(self) -> list[tuple[str, str]]:
        """The options that were given, each as its flag without the dashes, and its value.

        Stores keep these, so their order must not change. --lines has no value, and is written with --id-field.
        """
        options = [
            (f"{name}-field", f"{path} --lines" if name == "id" and self.lines else path)
            for name, path in self.given.items()
        ]
        options += [(flag, f"{path}={value}") for flag, (path, value) in self.conditions]
        return [*options, ("envelope", self.envelope)] if self.envelope else options

    @property
    def id_is_key(self) -> bool:
        """Whether a receipt's id is the Kafka record's key, as it is by default in an envelope."""
        return self.id == KAFKA_KEY or (self.id is None and self.envelope is not None)

    @property
    def allows_compaction(self) -> bool:
        """Whether the last record of each key is the whole of its receipt, so that Kafka may remove the others."""
        return self.id_is_key and not self.lines

    def __post_init__(self) -> None:
        paths = [(f"{name}-field", path) for name, path in self.given.items()]
        for flag, path in paths + [(flag, condition.path) for flag, condition in self.conditions]:
            if "" in path.split("."):
                raise InputError(f"--{flag} must be keys with dots between, such as lines.sku, not {path!r}")
            if path == KAFKA_KEY and flag != "id-field":
                raise InputError(f"only --id-field can be {KAFKA_KEY}: give --{flag} a path in the record's value")
        if self.lines and self.id is None:
            raise InputError("--lines needs --id-field, to say which receipt a line belongs to")
        if self.delete_when and self.items and not (self.id or self.envelope):
            raise InputError("--delete-when needs --id-field, to say which receipt a record voids")

    def __bool__(self) -> bool:
        return bool(self.as_options)
