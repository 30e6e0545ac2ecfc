"""The rules that choose a column for each role: the receipt, the item, the time, the shop and the quantity.

Each rule looks at values as well as at names. A column that the user named for a role comes first, if it can have it.
"""

import re
from collections.abc import Callable

from fifg_stream.model.columns import SEGMENT, TIME
from fifg_stream.readers.settings import ColumnNames, ReadSettings
from fifg_stream.readers.suggestions.sample import SampleColumn
from fifg_stream.readers.tables import column_names as names
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.date_columns import (
    holds_dates,
    holds_times_of_day,
    may_name_date,
    names_date_of_line,
    names_date_of_sale,
)
from fifg_stream.readers.tables.plan import find_column

_MOST_COLUMNS = 200  # a wider table can only be one-hot, or baskets
_MOST_LINES = 100  # an average receipt has fewer
_FEW_ROWS = 10
_NOT_ITEM_NAMES = [*names.RECEIPT_NAMES, *names.DETAIL_NAMES, *names.SHOP_NAMES, *names.CUSTOMER_NAMES]
_HAS_TIME_OF_DAY = re.compile(r":(?!00)|[ T](?!00)\d\d?:|^\d{5}[.,]0*[1-9]|^\d{9}")


class Roles:
    """The columns of one table that could have each role."""

    def __init__(self, columns: list[SampleColumn], given: ReadSettings) -> None:
        self.columns = [column for column in columns[:_MOST_COLUMNS] if column.name and column.values]
        self._given: ColumnNames = given.columns
        self._clock = given.clock
        self.times = self._find_times()  # the date of sale, and then the time of day if that has a column of its own

    def keys(self) -> list[list[SampleColumn]]:
        """Return the keys that could gather rows into receipts, the best first. A key repeats, and is not empty.

        The best is named as a receipt. Failing that, it is a column of ids whose rows lie together, then the customer,
        and then the moment of sale.
        """
        possible = [column for column in self.columns if column not in self.times and _repeats(column)]
        possible.sort(key=lambda c: (c.rank(names.RECEIPT_NAMES), c.share_filled < 0.9, -len(c.values)))
        given = [column for column in map(self._named, self._given.key_columns) if column]
        keys = [given] if len(given) > 1 or (given and given[0] in possible) else []
        keys += [[c] for c in possible if c.is_named(names.RECEIPT_NAMES) and not c.is_named(names.DETAIL_NAMES)]
        keys += [[c] for c in possible if self._has_ids_that_lie_together(c)][:1]
        if not keys or keys[0][0].share_filled < 1:
            keys += [[c] for c in possible if c.is_named(names.CUSTOMER_NAMES)][:1]
            if any(":" in column.values[0] for column in self.times) and _repeats(self.times[-1]):
                keys.append(self.times[::-1])
        return [key for number, key in enumerate(keys) if key not in keys[:number]]

    def _has_ids_that_lie_together(self, column: SampleColumn) -> bool:
        is_id = shapes.all_have_digits(column.values) and not (column.are_amounts or self._has_written_dates(column))
        is_in_runs = 1 < len(column.runs) <= 1.1 * len(column.values)
        return is_id and is_in_runs and not column.is_named([*names.ITEM_NAMES, *_NOT_ITEM_NAMES])

    def row_key(self) -> SampleColumn | None:
        """Return the receipt's id in a table that has a basket in each row. No value of it comes back later."""
        return self._best(names.RECEIPT_NAMES, None, lambda c: c.share_filled == 1 and len(c.runs) == len(c.values))

    def items(self, key: SampleColumn) -> list[SampleColumn]:
        """Return the columns that could be the item, the best first. One that is named for it rules out the others."""
        given = self._named(self._given.item)
        possible = [c for c in self.columns if c is not key and c not in self.times and self._could_be_item(c, key)]
        fullest = max((column.share_filled for column in possible if column.is_named(names.ITEM_NAMES)), default=0)
        possible.sort(
            key=lambda c: (c is not given, c.share_filled < fullest - 0.01, c.may_number_rows, c.rank(names.ITEM_NAMES))
        )
        named = [column for column in possible if column is given or column.is_named(names.ITEM_NAMES)]
        return named or sorted(possible, key=lambda c: (c.may_number_rows, -len(c.values)))[:1]

    def _could_be_item(self, column: SampleColumn, key: SampleColumn) -> bool:
        """Return whether a column varies within a receipt, and is not a line number, a row's id or a measure."""
        rank, n_rows, quantity = column.rank(names.ITEM_NAMES), len(column.cells), self.quantity()
        is_named = rank < len(names.ITEM_NAMES)
        is_named_as_id = rank <= 1 or bool(names.words_in(column.name) & names.ID_WORDS) or column.name.isdecimal()
        is_count = column.are_numbers and not is_named_as_id and max(map(len, column.values)) < 3
        is_often_missing = column.share_filled < (0.6 * quantity.share_filled if quantity else 0.5)
        return not (
            is_often_missing
            or column.is_named(_NOT_ITEM_NAMES)
            or (column.is_constant_in(key) and len(key.runs) < 0.9 * n_rows)
            or (column.numbers_lines_of(key) and not (rank <= 1 and n_rows <= _FEW_ROWS))
            or (column.may_number_rows and n_rows > (50 * _FEW_ROWS if is_named else _FEW_ROWS))
            or (is_count and (not is_named or column.name.lower().endswith("s")))
            or (not is_named and (column.are_amounts or shapes.is_yes_and_no(column.values)))
            # With no receipt by name, the sign of sales and not of a catalogue is that an item comes again.
            or (len(column.values) == n_rows > _FEW_ROWS and not key.is_named(names.RECEIPT_NAMES))
        )

    def product_name(self, item: SampleColumn, key: SampleColumn) -> SampleColumn | None:
        """Return the column that names the products, if the items are ids. It has about as many values as they do."""
        if item.is_named(names.PRODUCT_NAME_NAMES) and not item.are_numbers:
            return None

        def fits(column: SampleColumn) -> bool:
            is_of_lines = column is not item and not column.are_numbers and not column.is_constant_in(key)
            return is_of_lines and 1 / 2 < len(column.values) / len(item.values) < 2

        return self._best(names.PRODUCT_NAME_NAMES, self._given.name, fits)

    def quantity(self) -> SampleColumn | None:
        """Return the column that is named as a quantity, and that has a number in most rows."""
        return self._best(names.QUANTITY_NAMES, self._given.quantity, lambda c: c.share_filled > 0.5 and c.are_numbers)

    def shop(self, key: SampleColumn | None = None) -> SampleColumn | None:
        """Return the shop, or else a channel or a region that differs between receipts and not within one."""
        return self._best(names.SHOP_NAMES, self._given.basket_columns.get(SEGMENT), lambda c: True) or self._best(
            names.PLACE_NAMES, None, lambda c: key is None or c.is_constant_in(key)
        )

    def _find_times(self) -> list[SampleColumn]:
        given = [self._named(name) for role, name in self._given.by_role if role == TIME]
        possible = [c for c in self.columns if c in given or not names_date_of_line(c.name)]
        possible = [c for c in possible if c in given or may_name_date(c.name) or not c.are_numbers]
        possible.sort(
            key=lambda c: (c not in given, not names_date_of_sale(c.name), not may_name_date(c.name), -c.share_filled)
        )
        date = next((column for column in possible if holds_dates(column.cells, self._clock)), None)
        if date is None or any(map(_HAS_TIME_OF_DAY.search, date.values)):
            return [date] if date else []
        return [date, *[column for column in possible if holds_times_of_day(column.cells)][:1]]

    def _has_written_dates(self, column: SampleColumn) -> bool:
        return not column.are_numbers and holds_dates(column.cells, self._clock)

    def _best(
        self, patterns: list[str], given: str | None, test: Callable[[SampleColumn], bool]
    ) -> SampleColumn | None:
        """Return the column that the user gave, or else the best named that passes a test. A constant comes last."""
        passing = [column for column in self.columns if column.is_named(patterns) and test(column)]
        return self._named(given) or min(passing, key=lambda c: (len(c.values) == 1, c.rank(patterns)), default=None)

    def _named(self, name: str | None) -> SampleColumn | None:
        found = [] if name is None else find_column([column.name for column in self.columns], name)
        return self.columns[found[0]] if found else None


def _repeats(column: SampleColumn) -> bool:
    """Return whether rows share a column's values, in groups the size of receipts. A blank may continue a group."""
    is_on_first_rows = bool(column.cells[0]) and len(column.runs) == sum(map(bool, column.cells))
    has_small_groups = len(column.cells) < _MOST_LINES * len(column.runs)
    is_filled = column.share_filled > 0.7 or is_on_first_rows
    return len(column.values) < len(column.cells) and is_filled and has_small_groups
