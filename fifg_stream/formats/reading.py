"""How to read files and records: what the user has said of them. The rest is worked out, where it is plain."""

import io
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from enum import StrEnum

from fifg_stream.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
EPOCH_SECONDS = "seconds"


class InputFormat(StrEnum):
    FIMI = "fimi"
    JSONL = "jsonl"
    CSV = "csv"
    TSV = "tsv"
    PARQUET = "parquet"


class Layout(StrEnum):
    BASKET = "basket"  # a row lists a basket's items
    ITEM = "item"  # a row is one line of a receipt
    ONEHOT = "onehot"  # a row is a basket, and a column an item


@dataclass(frozen=True)
class Clock:
    """How times are written."""

    zone: tzinfo = UTC
    format: str | None = None  # one of DATE_ORDERS, EPOCH_SECONDS, or a strptime pattern

    def __post_init__(self) -> None:
        if self.format not in (None, EPOCH_SECONDS, *DATE_ORDERS) and "%" not in (self.format or ""):
            raise InputError(
                f"--time-format must be dmy, mdy, ymd, seconds or a pattern such as %Y%m%d%H%M, not {self.format!r}"
            )


@dataclass(frozen=True)
class Fields:
    """Dotted paths into a record."""

    items: str | None = None
    time: str | None = None
    segment: str | None = None
    quantity: str | None = None

    def __post_init__(self) -> None:
        for role, path in vars(self).items():
            if path is not None and "" in path.split("."):
                raise InputError(f"--{role}-field must be keys with dots between, such as lines.sku, not {path!r}")

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass(frozen=True)
class Columns:
    """A table's columns, by the names in its header."""

    basket: tuple[str, ...] = ()
    item: str | None = None
    time: str | None = None
    segment: str | None = None
    quantity: str | None = None
    name: str | None = None
    ignore: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.item is None and (self.quantity or self.name):
            raise InputError("--quantity-column and --name-column need --item-column")

    @property
    def named(self) -> list[str]:
        given = (*self.basket, self.item, self.time, self.segment, self.quantity, self.name, *self.ignore)
        return [name for name in given if name is not None]


@dataclass(frozen=True)
class Reading:
    format: InputFormat | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_line: int | None = None  # 0 if there is no header
    layout: Layout | None = None
    columns: Columns = field(default_factory=Columns)
    fields: Fields = field(default_factory=Fields)
    clock: Clock = field(default_factory=Clock)

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"--encoding must name one, such as cp1252 or utf-16, not {self.encoding!r}") from None
        if self.delimiter is not None and not (
            len(self.delimiter) == 1 and self.delimiter.isascii() and self.delimiter not in '"\r\n\0'
        ):
            raise InputError(f"--delimiter must be one character, such as ; or tab, not {self.delimiter!r}")
        if self.layout is not None and (self.layout is Layout.ITEM) != (self.columns.item is not None):
            raise InputError("--item-column and --layout item go together, with --basket-column")
        if self.is_of_table and self.fields:
            raise InputError("the -field options are for JSON Lines, and the table options for tables: give one kind")

    @property
    def is_of_table(self) -> bool:
        return bool(self.columns.named or self.layout or self.delimiter or self.header_line is not None)

    @property
    def meaning(self) -> str:
        """The options that choose between different sets of baskets in one file, as they are typed."""
        columns = self.columns
        given = [
            *(("basket-column", name) for name in sorted(columns.basket)),
            *((f"{role}-column", getattr(columns, role)) for role in ("item", "time", "segment", "quantity")),
            *(("ignore-column", name) for name in sorted(columns.ignore)),
            *((f"{role}-field", path) for role, path in vars(self.fields).items()),
            ("input-format", self.format),
            ("encoding", self.encoding),
            ("delimiter", self.delimiter),
            ("layout", None if columns.item else self.layout),
            ("header-line", self.header_line),
            ("time-format", self.clock.format),
            ("timezone", self.clock.zone if self.clock.zone != UTC and (columns.time or self.fields) else None),
        ]
        return " ".join(f"--{option} {value}" for option, value in given if value is not None)
