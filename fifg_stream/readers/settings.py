"""What the user has said about how to read an input. The readers work out the rest. This must not import numpy."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC
from enum import StrEnum

from fifg_stream.errors import InputError
from fifg_stream.model.columns import TIME
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.parsing.settings import FieldPaths, TimeFormat

DAY_KEY = "@day"  # as a --basket-column, it stands for the day of the time column


class InputFormat(StrEnum):
    """The values of --input-format. `FORMATS` in `inputs.py` has the reader of each."""

    FIMI = "fimi"
    JSONL = "jsonl"
    CSV = "csv"
    TSV = "tsv"
    PARQUET = "parquet"


class Layout(StrEnum):
    """The ways in which a table can hold baskets."""

    BASKET = "basket"  # a row lists a basket's items
    ITEM = "item"  # a row is one line of a receipt
    ONEHOT = "onehot"  # a row is a basket, and a column is an item


@dataclass(frozen=True)
class ColumnNames:
    """The columns of a table that the user has named, each by its name in the header."""

    basket: tuple[str, ...] = ()  # the key: rows that agree in these columns are one basket; it may include `DAY_KEY`
    item: str | None = None
    basket_columns: Mapping[str, str] = field(default_factory=dict)  # keyed by the names in `model/columns.py`
    quantity: str | None = None
    name: str | None = None  # the column of product names
    ignore: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.item is None and (self.quantity or self.name):
            raise InputError("--quantity-column and --name-column need --item-column")
        if DAY_KEY in self.basket and not (self.key_columns and TIME in self.basket_columns):
            raise InputError(f"--basket-column {DAY_KEY} needs --time-column, and another --basket-column")

    @property
    def key_columns(self) -> list[str]:
        """The names of the columns in the key."""
        return [name for name in self.basket if name != DAY_KEY]

    @property
    def named(self) -> list[str]:
        """Every column name that was given."""
        given = (*self.key_columns, self.item, *self.basket_columns.values(), self.quantity, self.name, *self.ignore)
        return [name for name in given if name is not None]


@dataclass(frozen=True)
class ReadSettings:
    """The options for reading an input. Where one is None, the reader works it out or takes the usual value."""

    format: InputFormat | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_line: int | None = None  # 0 if there is no header
    layout: Layout | None = None
    columns: ColumnNames = field(default_factory=ColumnNames)
    fields: FieldPaths = field(default_factory=FieldPaths)
    clock: TimeFormat = field(default_factory=TimeFormat)
    on_conflict: OnConflict = OnConflict.REFUSE
    allow_mixed_times: bool = False

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")  # unlike `codecs.lookup`, this refuses "base64"
        except LookupError:
            raise InputError(f"--encoding must name one, such as cp1252 or utf-16, not {self.encoding!r}") from None
        if self.delimiter is not None and not (
            len(self.delimiter) == 1 and self.delimiter.isascii() and self.delimiter not in '"\r\n\0'
        ):
            raise InputError(f"--delimiter must be one character, such as ; or tab, not {self.delimiter!r}")
        if self.layout is not None and (self.layout is Layout.ITEM) != (self.columns.item is not None):
            raise InputError("--item-column and --layout item go together, with --basket-column")
        if self.is_of_table and self.fields:
            raise InputError("the record options are for JSON Lines, and the table options for tables: give one kind")

    @property
    def is_of_table(self) -> bool:
        """Whether any option was given that applies only to tables."""
        return bool(self.columns.named or self.layout or self.delimiter or self.header_line is not None)

    @property
    def meaning(self) -> str:
        """The options that decide which baskets a file gives, written as on the command line.

        Stores keep this text, and compare it when a file is added again, so its wording and order must not change.
        """
        columns = self.columns
        zone_matters = self.clock.zone != UTC and (TIME in columns.basket_columns or self.fields)
        given = [
            *(("basket-column", name) for name in sorted(columns.basket)),
            ("item-column", columns.item),
            *((f"{role}-column", name) for role, name in columns.basket_columns.items()),
            ("quantity-column", columns.quantity),
            *(("ignore-column", name) for name in sorted(columns.ignore)),
            *self.fields.as_options,
            ("input-format", self.format),
            ("encoding", self.encoding),
            ("delimiter", self.delimiter),
            ("layout", None if columns.item else self.layout),
            ("header-line", self.header_line),
            ("time-format", self.clock.format),
            ("timezone", self.clock.zone if zone_matters else None),
        ]
        return " ".join(f"--{option} {value}" for option, value in given if value is not None)
