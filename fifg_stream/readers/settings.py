"""What the user has said about how to read an input. The readers work out the rest. This must not import numpy."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC
from enum import StrEnum
from typing import Any

from fifg_stream.errors import InputError
from fifg_stream.model.columns import TIME
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.parsing.settings import FieldPaths, TimeFormat

DAY_KEY = "@day"  # as a --basket-column, it stands for the day of the time column
NO_SEPARATOR = "none"  # as --item-separator, it says that a cell is one item, however much it looks like a list
# The words that --delimiter and --item-separator take for characters that are awkward to type.
CHARACTER_NAMES = {"tab": "\t", "space": " ", "newline": "\n", r"\t": "\t", r"\n": "\n"}


class InputFormat(StrEnum):
    """The values of --input-format. `FORMATS` in `inputs.py` has the reader of each."""

    FIMI = "fimi"
    JSONL = "jsonl"
    CSV = "csv"
    TSV = "tsv"
    PARQUET = "parquet"
    WORKBOOK = "workbook"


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
    second_time: str | None = None  # if there are two time columns, one has the date and the other the time of day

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
        given = (*self.key_columns, self.item, *self.basket_columns.values(), self.second_time, self.quantity)
        return [name for name in (*given, self.name, *self.ignore) if name is not None]

    @property
    def by_role(self) -> list[tuple[str, str]]:
        """The basket columns as pairs of a role and a name. Two time columns are in the order of their names."""
        pairs = []
        for role, name in self.basket_columns.items():
            names = [name, self.second_time] if role == TIME and self.second_time is not None else [name]
            pairs += [(role, each) for each in sorted(names)]
        return pairs


@dataclass(frozen=True)
class ReadSettings:
    """The options for reading an input. Where one is None, the reader works it out or takes the usual value."""

    format: InputFormat | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_line: int | None = None  # 0 if there is no header
    layout: Layout | None = None
    item_separator: str | None = None
    sheet: str | None = None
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
        if self.item_separator == "":
            raise InputError("--item-separator must be the text between two items, such as ; or space")
        if self.item_separator not in (None, NO_SEPARATOR) and self.layout is Layout.ONEHOT:
            raise InputError("--item-separator cannot go with --layout onehot, whose cells hold no items")
        if self.layout is not None and (self.layout is Layout.ITEM) != (self.columns.item is not None):
            raise InputError("--item-column and --layout item go together, with --basket-column")
        if self.is_of_table and self.fields:
            raise InputError("the record options are for JSON Lines, and the table options for tables: give one kind")

    @property
    def is_of_table(self) -> bool:
        """Whether any option was given that applies only to tables."""
        given = (self.layout, self.delimiter, self.header_line, self.item_separator, self.sheet)
        return bool(self.columns.named) or any(value is not None for value in given)

    def with_columns(self, **changes: Any) -> ReadSettings:
        """Return the settings with some fields of `columns` changed."""
        return replace(self, columns=replace(self.columns, **changes))

    @property
    def meaning(self) -> str:
        """The options that decide which baskets a file gives, written as on the command line.

        Stores keep this text, and compare it when a file is added again, so its wording and order must not change.
        """
        return " ".join(f"--{option} {value}" for option, value in self.as_options)

    @property
    def as_options(self) -> list[tuple[str, object]]:
        """The options in `meaning`, each as its flag without the dashes, and its value."""
        columns = self.columns
        zone_matters = self.clock.zone != UTC and (TIME in columns.basket_columns or self.fields)
        given = [
            *(("basket-column", name) for name in sorted(columns.basket)),
            ("item-column", columns.item),
            ("item-separator", self.item_separator),
            *((f"{role}-column", name) for role, name in columns.by_role),
            ("quantity-column", columns.quantity),
            *(("ignore-column", name) for name in sorted(columns.ignore)),
            *self.fields.as_options,
            ("input-format", self.format),
            ("encoding", self.encoding),
            ("delimiter", self.delimiter),
            ("sheet", self.sheet),
            ("layout", None if columns.item else self.layout),
            ("header-line", self.header_line),
            ("time-format", self.clock.format),
            ("timezone", self.clock.zone if zone_matters else None),
        ]
        return [(option, value) for option, value in given if value is not None]
