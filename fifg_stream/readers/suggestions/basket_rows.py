"""Guesses where the baskets begin in a table that lists one in each row: under a title, or after an id."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from fifg_stream.readers.settings import NO_SEPARATOR, Layout, ReadSettings
from fifg_stream.readers.suggestions.sample import SampleColumn, columns_of
from fifg_stream.readers.tables import column_names as names
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.cell_lists import CellLists, split_rows
from fifg_stream.readers.tables.list_signs import bracketed_lists, likely_separator
from fifg_stream.readers.tables.plan import Head

Guess = tuple[list[SampleColumn], ReadSettings]  # the columns before the items, and the settings but for these

_FEW_ROWS = 10
_TITLE = re.compile(r"\b(report|sales|export|purchases|transactions|orders)\b|\b(19|20)\d\d\b|:", re.IGNORECASE)


def basket_rows(head: Head, base: ReadSettings) -> Iterator[Guess]:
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
    if base.header_line in head.lines:
        top = head.lines.index(base.header_line)
    is_title = head.has_names or bool(base.header_line) or _is_title(rows[top:], head.lines[top:])
    is_over_columns = shapes.first_row_is_odd(rows) and _repeats_in_columns(rows[1:])
    if base.header_line == 0 or not (is_title or is_over_columns):
        yield from _with_basket_columns(None, rows, replace(base, header_line=0))
    if base.header_line != 0 and (is_title or shapes.first_row_is_odd(rows)) and len(rows) > top + 1:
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
        return len(rows) == 1 and names.has_header_words(cells)
    share_a_word = len(cells) > 1 and bool(set.intersection(*map(names.words_in, cells)))
    is_set_apart = lines[1] > lines[0] + 1 and (len(lines) < 3 or lines[2] == lines[1] + 1)
    has_only_capital = cells[0][0].isupper() and not any(cell[:1].isupper() for row in rows[1:] for cell in row)
    n_worded = sum(names.has_header_words([cell]) for cell in cells)
    is_worded = 3 * n_worded > len(cells) or bool(_TITLE.search(cells[0]))
    return is_worded or share_a_word or is_set_apart or has_only_capital


def _with_basket_columns(header: list[str] | None, body: shapes.Rows, base: ReadSettings) -> Iterator[Guess]:
    """Yield a guess if each row is a list of items, after any ids, times and shops."""
    if any(names.is_header_row(row[: shapes.width(row)]) for row in body if row != header):
        return
    is_named = header is not None and sum(map(bool, header)) > 1
    columns = columns_of(header if is_named else None, body)
    before: list[SampleColumn] = []
    while len(before) < len(columns) - 1 and (is_named or header is None):
        column = columns[len(before)]
        is_field = column.is_named([*names.RECEIPT_NAMES, *names.CUSTOMER_NAMES, *names.SHOP_NAMES])
        is_id = column.share_filled == 1 and shapes.are_row_ids([row[len(before) :] for row in body if row != header])
        if not (is_field or is_id or not column.name):
            break
        before.append(column)
    rows = [row[len(before) :] for row in body if any(row[len(before) :])]
    n_places = Counter(cell for cell, _ in {(cell, place) for row in rows for place, cell in enumerate(row) if cell})
    cells = list(filter(None, chain.from_iterable(rows)))
    # Small numbers turn up in several columns of any table, so they count only if there is nothing else.
    telling = cells if all(map(str.isdecimal, cells)) else [cell for cell in cells if not cell.isdecimal()]
    share_moving = sum(n_places[cell] > 1 for cell in telling) / max(len(cells), 1)
    item_names = [column.name for column in columns[len(before) :] if column.name]
    if is_named and len(item_names) > 1 and not set.intersection(*map(names.words_in, item_names)):
        are_items = share_moving > 1 / 3 and not names.has_header_words(item_names)
    else:
        are_few_words = len(rows) <= _FEW_ROWS and not any(shapes.all_have_digits([cell]) for cell in cells)
        are_items = share_moving > 1 / 3 or are_few_words or not shapes.has_columns(rows)
    if are_items and not any(shapes.is_yes_and_no(column.values) for column in columns[len(before) :]):
        yield before, base
