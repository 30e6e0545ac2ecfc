"""A table's first rows, and the plan for reading it that is made from them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from fifg_stream.model.columns import TIME
from fifg_stream.readers.settings import Layout
from fifg_stream.readers.tables.cell_lists import CellLists

MAX_COLUMNS = 100_000
_HEAD_CELLS = 200_000
_HEAD_ROWS = 5000


@dataclass(frozen=True)
class Head:
    """A table's first rows, without the blank ones."""

    rows: list[list[str]]
    lines: list[int]  # the line on which each row begins
    has_names: bool = False  # whether the first row is known to be the header, as in Parquet
    list_columns: frozenset[int] = frozenset()  # the columns whose type is a list; their cells here are JSON
    is_whole: bool = False  # whether the table is known to have no more rows

    def body(self, first_line: int) -> list[list[str]]:
        """Return the rows from a line on."""
        return [row for row, line in zip(self.rows, self.lines, strict=True) if line >= first_line]


def head_rows(n_columns: int) -> int:
    """Return how many rows make the head of a table that is not text."""
    return min(_HEAD_CELLS // max(n_columns, 1) + 2, _HEAD_ROWS)


@dataclass(frozen=True)
class Plan:
    """Where a table's data begins, and what each column is for. Columns are numbered from 0."""

    header: list[str]
    first_line: int  # of the data
    layout: Layout = Layout.ITEM
    item_columns: list[int] = field(default_factory=list)
    is_ragged: bool = False  # whether a row may have any length, and cells past the header are items too
    lists: CellLists | None = None  # how the text of a cell holds several items, if it does
    padding: str | None = None  # a word such as NA that fills up short rows, and is no item
    keys: tuple[int, ...] = ()  # rows that agree in these columns are one basket
    is_keyed_by_day: bool = False  # whether they must also be of one day
    basket_columns: Mapping[str, int] = field(default_factory=dict)  # keyed by the names in `model/columns.py`
    clock: int | None = None  # the column that adds a time of day to the date in the time column
    quantity: int | None = None
    name: int | None = None  # the column of product names
    index: int | None = None  # a column that only tells the rows apart
    margin: int | None = None  # a first column that has no use, but to show which rows are totals
    unused_date: int | None = None  # a column that no option names, and that seems to hold the date of sale
    time_of_day: int | None = None  # likewise, a column that has times with no date
    has_header: bool = True  # if not, `header` is made up: 1, 2 and so on
    writes_false: bool = False  # whether a one-hot table writes out its false cells, and does not leave them blank

    @property
    def time_columns(self) -> list[int]:
        """The columns that give a row its time."""
        return _distinct(self.basket_columns.get(TIME), self.clock)

    @property
    def other_columns(self) -> list[int]:
        """The columns that are read besides `item_columns`."""
        of_lines = (self.clock, self.quantity, self.name, self.unused_date, self.time_of_day)
        return _distinct(*self.keys, *self.basket_columns.values(), *of_lines, self.index, self.margin)

    @cached_property
    def last_needed_column(self) -> int:
        """The last column that every row must have. A row may lack a date or a time that no option names."""
        return max(*replace(self, unused_date=None, time_of_day=None).other_columns, *self.item_columns, 0)

    @property
    def is_time_in_key(self) -> bool:
        """Whether the whole time is among the keys."""
        return bool(self.time_columns) and set(self.time_columns) <= set(self.keys)

    @property
    def text_keys(self) -> list[int]:
        """The keys that are compared as text, which are all but a whole time. They are sorted by name."""
        keys = set(self.keys) - set(self.time_columns if self.is_time_in_key else ())
        return sorted(keys, key=lambda number: (_simplified(self.header[number]), self.header[number]))

    @property
    def label_columns(self) -> dict[str, int]:
        """The basket columns that hold labels, which are all but the time."""
        return {name: number for name, number in self.basket_columns.items() if name != TIME}


def _distinct(*numbers: int | None) -> list[int]:
    return sorted({number for number in numbers if number is not None})


def find_column(header: Sequence[str], name: str) -> list[int]:
    """Return the numbers of the columns with a name. Case, spaces and underscores matter only to tell columns apart."""
    exact = [c for c, found in enumerate(header) if found == name.strip()]
    return exact or [c for c, found in enumerate(header) if _simplified(found) == _simplified(name)]


def _simplified(name: str) -> str:
    return re.sub(r"[\s_]+", "", name.casefold())
