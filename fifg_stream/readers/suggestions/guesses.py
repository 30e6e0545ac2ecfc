"""The rules that guess the options for a table from the names and the values of its columns.

`guesses` gives the kinds of table from the most to the least plain. The rules for each use of a column follow it. A
guess need not be right: `trials.py` tries it before it is offered.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from fifg_stream.model.columns import SEGMENT, TIME
from fifg_stream.parsing.quantities import is_ticked
from fifg_stream.readers.settings import DAY_KEY, NO_SEPARATOR, ColumnNames, Layout, ReadSettings
from fifg_stream.readers.suggestions.sample import SampleColumn, columns_of, header_row
from fifg_stream.readers.tables import column_names as names
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.cell_lists import CellLists, bracketed_lists, likely_separator, split_rows
from fifg_stream.readers.tables.date_columns import holds_dates, holds_times_of_day, may_name_date, names_date_of_sale
from fifg_stream.readers.tables.plan import Head, find_column
from fifg_stream.readers.tables.totals import is_total, without_totals

_MOST_COLUMNS = 200  # a wider table can only be one-hot, or baskets
_MOST_LINES = 100  # an average receipt has fewer
_FEW_ROWS = 10
_KNOWN_NAMES = [*names.RECEIPT_NAMES, *names.ITEM_NAMES, *names.DETAIL_NAMES, *names.SHOP_NAMES, *names.CUSTOMER_NAMES]
_TITLE = re.compile(r"\b(report|sales|export|purchases|transactions|orders)\b|\b(19|20)\d\d\b|:", re.IGNORECASE)


def guesses(head: Head, given: ReadSettings) -> Iterator[list[ReadSettings]]:
    """Yield the guesses for each kind of table, the likeliest first. Columns that the user named well are kept."""
    head = without_totals(head)
    base = replace(given, layout=None, columns=ColumnNames())
    top = header_row(head, given.header_line)
    header, body = (None, head.rows) if top is None else (head.rows[top], head.rows[top + 1 :])
    if body and (head.has_names or names.has_header_words(header or ()) or shapes.has_columns(body) or len(body) < 2):
        table = _Guesser(columns_of(header, body), replace(base, header_line=0) if top is None else base, given)
        yield table.lists(are_plain=True)
        yield table.onehot(None if head.has_names or not top else head.lines[top])
        yield table.item_rows()
        yield table.lists(are_plain=False)
    if given.columns.item is None:
        yield list(_basket_rows(head, base, given))


class _Guesser:
    """Guesses what each column of one table is for."""

    def __init__(self, columns: list[SampleColumn], base: ReadSettings, given: ReadSettings) -> None:
        self._all_columns = columns
        self._columns = [column for column in columns[:_MOST_COLUMNS] if column.name and column.values]
        self._base = base
        self._given = given.columns
        self._times = self._find_times()

    def item_rows(self) -> list[ReadSettings]:
        """Return the guesses with one item in each row."""
        found = []
        for key in self._keys()[:3]:
            items = self._items(key[0])
            for item in items[: 1 if found else 2]:
                shop = self._shop(key[0])
                quantity = self._first(names.QUANTITY_NAMES, self._given.quantity, lambda c: c.are_numbers)
                columns = ColumnNames(
                    basket=tuple(column.name for column in key),
                    item=item.name,
                    quantity=quantity.name if quantity and quantity.share_filled > 0.5 else None,
                    name=self._product_name(item, items),
                )
                if key[0].is_named(names.CUSTOMER_NAMES) and self._times:
                    found.append(self._settings(columns, shop, by_day=True))
                else:
                    found.append(self._settings(columns, shop))
        return found

    def lists(self, *, are_plain: bool) -> list[ReadSettings]:
        """Return the guesses with a list of items in each row. A plain one is named for items and is surely a list."""
        key = self._first(names.RECEIPT_NAMES, None, lambda c: c.share_filled == 1 and len(c.runs) == len(c.values))
        others = [c for c in self._columns if c not in self._times and not (c.are_numbers and len(self._columns) > 2)]
        found = []
        for column in self._columns:
            is_named = column.is_named(names.LIST_NAMES)
            if not is_named and (are_plain or column not in others):
                continue
            is_only_choice = is_named or others == [column]
            separator = self._base.item_separator or likely_separator(
                column.cells, are_whole_baskets=is_only_choice and not are_plain
            )
            is_bracketed = bracketed_lists(column.cells) is not None
            if is_bracketed or (separator not in (None, NO_SEPARATOR) and any(separator in v for v in column.values)):
                columns = ColumnNames((key.name,) if key and key is not column else (), column.name)
                guess = self._settings(columns, self._shop(None))
                found.append(guess if is_bracketed else replace(guess, item_separator=separator))
        return found

    def onehot(self, header_line: int | None) -> list[ReadSettings]:
        """Return the guess with a column for each item, if most columns are such and many cells are false."""
        shop = self._shop(None)
        named = [column for column in self._all_columns if column.name and not is_total(column.name)]
        about_rows = [c for c in named if not _holds_ticks(c) or (c is self._all_columns[0] and _holds_row_ids(c))]
        about_rows += [c for c in (*self._times, shop) if c and not c.are_flags]
        items = [column for column in named if column not in about_rows]
        first = self._all_columns[0] if self._all_columns[0] in about_rows else None
        unused = [c for c in dict.fromkeys(about_rows) if c not in (first, shop, *self._times)]
        n_false = sum(not all(map(is_ticked, {*column.cells})) for column in items)
        is_survey = about_rows and first is None and not self._times  # as `member,replied,region` is
        has_fields = 2 * sum(names.has_header_words([column.name]) for column in items) >= len(items)
        if len(items) < 2 or 2 * n_false < len(items) or has_fields:
            return []
        if (is_survey or unused) and len(items) < 4 * len({*about_rows}):
            return []
        key = (first.name,) if first and first not in (shop, *self._times) else ()
        if key and not first.is_named(names.RECEIPT_NAMES) and len(first.values) == len(first.cells):
            key, unused = (), [first, *unused]
        guess = self._settings(ColumnNames(key, ignore=tuple(column.name for column in unused)), shop)
        return [replace(guess, layout=Layout.ONEHOT, header_line=header_line or guess.header_line)]

    def for_rows(self) -> ReadSettings:
        """Return the guess in which the columns only describe the basket that the rest of each row lists."""
        shop = self._shop(None)
        key = self._first(names.RECEIPT_NAMES, None, lambda c: c.share_filled == 1 and len(c.runs) == len(c.values))
        unused = tuple(column.name for column in self._columns if column not in (key, shop, *self._times))
        return self._settings(ColumnNames((key.name,) if key else (), ignore=unused), shop)

    def _settings(self, columns: ColumnNames, shop: SampleColumn | None, *, by_day: bool = False) -> ReadSettings:
        """Return the settings with some columns, and with the time and the shop."""
        time, second_time, *_ = *(column.name for column in self._times), None, None
        roles = {TIME: time, SEGMENT: shop.name if shop and shop.name not in columns.named else None}
        return replace(self._base, columns=columns).with_columns(
            basket=(*columns.basket, DAY_KEY) if by_day else columns.basket,
            basket_columns={role: name for role, name in roles.items() if name},
            second_time=second_time,
        )

    def _keys(self) -> list[list[SampleColumn]]:
        """Return the keys that could gather rows into receipts. A key repeats, and is not empty.

        The best is named as a receipt. Failing that, it is a column of ids whose rows lie together, then the customer,
        and then the moment of sale. A key may be blank only as it is where a receipt's first row alone has it.
        """

        def repeats(column: SampleColumn) -> bool:
            is_on_first_rows = column.cells[0] and len(column.runs) == sum(map(bool, column.cells))
            return len(column.values) < len(column.cells) and bool(column.share_filled > 0.7 or is_on_first_rows)

        def lies_together(column: SampleColumn) -> bool:
            is_id = shapes.all_have_digits(column.values) and not column.are_amounts
            is_date = not column.are_numbers and holds_dates(column.cells, self._base.clock)
            is_in_runs = 1 < len(column.runs) <= 1.1 * len(column.values)
            return is_id and is_in_runs and not (is_date or column.is_named(_KNOWN_NAMES))

        possible = [c for c in self._columns if c not in self._times and repeats(c)]
        possible = [c for c in possible if len(c.cells) < _MOST_LINES * max(len(c.values), len(c.runs))]
        possible.sort(key=lambda c: (c.rank(names.RECEIPT_NAMES), c.share_filled < 0.9, -len(c.values)))
        given = [self._named(name) for name in self._given.key_columns]
        is_given_well = given and all(given) and (given[0] in possible or len(given) > 1)
        keys = [[column for column in given if column]] if is_given_well else []
        keys += [[c] for c in possible if c.is_named(names.RECEIPT_NAMES) and not c.is_named(names.DETAIL_NAMES)]
        keys += [[c] for c in possible if lies_together(c)][:1]
        if not keys or keys[0][0].share_filled < 1:
            keys += [[c] for c in possible if c.is_named(names.CUSTOMER_NAMES)][:1]
            has_clock = any(":" in value for column in self._times for value in column.values[:1])
            if has_clock and len(self._times[-1].runs) * _MOST_LINES > len(self._times[-1].cells):
                keys.append(self._times[::-1])
        return [key for number, key in enumerate(keys) if key not in keys[:number]]

    def _items(self, key: SampleColumn) -> list[SampleColumn]:
        """Return the columns that could be the item, the best first.

        An item varies within a receipt, and is not a line number, a row's id, an amount or another detail of the line.
        If any such column is named for a product, the others are left out.
        """

        def could_be_item(column: SampleColumn) -> bool:
            is_named = column.is_named(names.ITEM_NAMES)
            is_row_id = len(column.values) == len(column.cells) > (50 * _FEW_ROWS if is_named else _FEW_ROWS)
            is_plain_id = column.rank(names.ITEM_NAMES) <= 1 and len(column.cells) <= _FEW_ROWS
            return not (
                column.share_filled < 0.5
                or column.is_named([*names.DETAIL_NAMES, *names.CUSTOMER_NAMES, *names.SHOP_NAMES])
                or (column.is_constant_in(key) and len(key.runs) < 0.9 * len(key.cells))
                or (column.numbers_lines_of(key) and not is_plain_id)
                or (is_row_id and column.are_numbers)
                or (not is_named and (column.are_amounts or shapes.is_yes_and_no(column.values)))
            )

        given = self._named(self._given.item)
        possible = [c for c in self._columns if c is not key and c not in self._times and could_be_item(c)]
        fullest = max((column.share_filled for column in possible if column.is_named(names.ITEM_NAMES)), default=0)
        possible.sort(
            key=lambda c: (c is not given, c.share_filled < fullest - 0.01, c.rank(names.ITEM_NAMES), -len(c.values))
        )
        return [c for c in possible if c is given or c.is_named(names.ITEM_NAMES)] or possible[:1]

    def _product_name(self, item: SampleColumn, items: list[SampleColumn]) -> str | None:
        """Return the column that names the products, if the items are ids."""
        if item.is_named(names.PRODUCT_NAME_NAMES) and not item.are_numbers:
            return None
        found = self._first(
            names.PRODUCT_NAME_NAMES,
            self._given.name,
            lambda c: c is not item and not c.are_numbers and 1 / 2 < len(c.values) / len(item.values) < 2,
        )
        return found.name if found else None

    def _find_times(self) -> list[SampleColumn]:
        """Return the date of sale, followed by the time of day if that has a column of its own."""
        given = [self._named(name) for role, name in self._given.by_role if role == TIME]
        is_unnamed = self._base.header_line == 0
        named = [c for c in self._columns if c in given or may_name_date(c.name) or (is_unnamed and not c.are_numbers)]
        named.sort(key=lambda c: (c not in given, not names_date_of_sale(c.name), -c.share_filled))
        date = next((c for c in named if holds_dates(c.cells, self._base.clock)), None)
        if date is None:
            return []
        has_clock = any(re.search(r":(?!00)|[ T](?!00)\d\d?:|^\d{5}[.,]0*[1-9]|^\d{9}", value) for value in date.values)
        clocks = [c for c in named if not has_clock and holds_times_of_day(c.cells)]
        return [date, *clocks[:1]]

    def _shop(self, key: SampleColumn | None) -> SampleColumn | None:
        """Return the shop, or else a channel or a region that is the same on all the rows of a receipt."""
        given = self._given.basket_columns.get(SEGMENT)
        return self._first(names.SHOP_NAMES, given, lambda c: True) or self._first(
            names.PLACE_NAMES, None, lambda c: key is None or c.is_constant_in(key)
        )

    def _first(
        self, patterns: list[str], given: str | None, test: Callable[[SampleColumn], bool]
    ) -> SampleColumn | None:
        """Return the column that the user gave, or else the best named of those that pass a test."""
        passing = [column for column in self._columns if column.is_named(patterns) and test(column)]
        return self._named(given) or min(passing, key=lambda column: column.rank(patterns), default=None)

    def _named(self, name: str | None) -> SampleColumn | None:
        found = [] if name is None else find_column([column.name for column in self._columns], name)
        return self._columns[found[0]] if found else None


def _holds_ticks(column: SampleColumn) -> bool:
    """Return whether a column could be an item's in a one-hot table."""
    is_field = names.is_id_name(column.name) or column.is_named(names.DETAIL_NAMES)
    return not column.values or column.are_flags or (column.are_numbers and not is_field)


def _holds_row_ids(column: SampleColumn) -> bool:
    return column.name == "Row Labels" or shapes.is_index(column.name, column.cells, in_onehot=True)


def _basket_rows(head: Head, base: ReadSettings, given: ReadSettings) -> Iterator[ReadSettings]:
    """Yield the guesses in which each row lists a basket: under a header or a title, and with none."""
    rows = head.rows
    if max(map(shapes.width, rows)) == 1:
        cells = shapes.column(rows, 0)
        separator = base.item_separator or likely_separator(cells, are_whole_baskets=True)
        lists = bracketed_lists(cells, base.item_separator)
        if not lists and separator not in (None, NO_SEPARATOR):
            base, lists = replace(base, item_separator=separator), CellLists(separator)
        rows = split_rows(cells, lists) if lists else rows

    top = 0
    while top < min(shapes.likely_header(rows), len(rows) - 2) and _is_title(rows[top + 1 :], head.lines[top + 1 :]):
        top += 1
    if given.header_line in head.lines:
        top = head.lines.index(given.header_line)
    is_title = head.has_names or bool(given.header_line) or _is_title(rows[top:], head.lines[top:])
    is_over_columns = shapes.first_row_is_odd(rows) and _repeats_in_columns(rows[1:])
    if given.header_line == 0 or not (is_title or is_over_columns):
        yield from _with_basket_columns(None, rows, replace(base, header_line=0))
    if given.header_line != 0 and (is_title or shapes.first_row_is_odd(rows)) and len(rows) > top + 1:
        under_header = replace(base, layout=Layout.BASKET, header_line=None if head.has_names else head.lines[top])
        yield from _with_basket_columns(rows[top], rows[top + 1 :], under_header)


def _repeats_in_columns(rows: shapes.Rows) -> bool:
    """Return whether rows are in columns, some of which repeat a value or hold flags: `red,big / red,small`."""
    columns = list(zip(*rows, strict=False))
    has_repeats = shapes.has_columns(rows) and any(len({*cells}) < len(cells) for cells in columns)
    return has_repeats or any(map(shapes.is_yes_and_no, columns))


def _is_title(rows: shapes.Rows, lines: list[int]) -> bool:
    """Return whether the first row is more likely a header or a title than a basket that is unlike the others."""
    cells = list(filter(None, rows[0]))
    if len(rows) < 2 or not shapes.first_row_stands_alone(rows):
        return False
    share_a_word = len(cells) > 1 and bool(set.intersection(*map(names.words_in, cells)))
    is_set_apart = lines[1] > lines[0] + 1 and (len(lines) < 3 or lines[2] == lines[1] + 1)
    has_only_capital = cells[0][0].isupper() and not any(cell[:1].isupper() for row in rows[1:] for cell in row)
    n_worded = sum(names.has_header_words([cell]) for cell in cells)
    is_worded = 3 * n_worded > len(cells) or bool(_TITLE.search(cells[0]))
    return is_worded or share_a_word or is_set_apart or has_only_capital


def _with_basket_columns(header: list[str] | None, body: shapes.Rows, base: ReadSettings) -> Iterator[ReadSettings]:
    """Yield the settings with any ids, times and shops before the items, if the rest of each row is a list of items."""
    if any(names.is_header_row(row[: shapes.width(row)]) for row in body if row != header):
        return
    is_named = header is not None and sum(map(bool, header)) > 1
    columns = columns_of(header if is_named else None, body)
    before: list[SampleColumn] = []
    while len(before) < len(columns) - 1 and (is_named or header is None):
        column = columns[len(before)]
        is_field = column.is_named([*names.RECEIPT_NAMES, *names.CUSTOMER_NAMES, *names.SHOP_NAMES])
        is_id = column.share_filled == 1 and shapes.are_row_ids([row[len(before) :] for row in body])
        if not (is_field or is_id or not column.name):
            break
        before.append(column)
    rows = [row[len(before) :] for row in body]
    n_places = Counter(cell for cell, _ in {(cell, place) for row in rows for place, cell in enumerate(row) if cell})
    cells = list(filter(None, chain.from_iterable(rows)))
    share_moving = sum(n_places[cell] > 1 for cell in cells) / max(len(cells), 1)
    item_names = [column.name for column in columns[len(before) :] if column.name]
    if is_named and len(item_names) > 1 and not set.intersection(*map(names.words_in, item_names)):
        are_items = share_moving > 1 / 3 and not names.has_header_words(item_names)
    else:
        are_few_words = len(rows) <= _FEW_ROWS and not any(shapes.all_have_digits([cell]) for cell in cells)
        are_items = share_moving > 1 / 3 or are_few_words or not shapes.has_columns(rows)
    if are_items and not any(shapes.is_yes_and_no(column.values) for column in columns[len(before) :]):
        yield _Guesser([column for column in before if column.name], base, base).for_rows()
