"""Rules that guess a table's shape from its first rows. A row is a list of trimmed cells, and no row is blank.

In the examples, a slash separates rows.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from statistics import multimode

from fifg_stream.parsing.quantities import NO, YES, is_ticked
from fifg_stream.readers.tables.column_names import has_header_words, is_id_name

Rows = Sequence[Sequence[str]]

MAX_TITLE_ROWS = 50
_ENOUGH_ROWS = 10  # this many quantities are unlikely to be all different
_DIGIT = re.compile(r"\d")


def width(row: Sequence[str]) -> int:
    """Return the number of cells up to the last that is not blank: `tea,,jam,,` has 3."""
    return next((place + 1 for place in reversed(range(len(row))) if row[place]), 0)


def column(rows: Rows, number: int) -> list[str]:
    """Return a column's cells, with a blank for each row that is too short to have it."""
    return [row[number] if number < len(row) else "" for row in rows]


def likely_header(rows: Rows) -> int:
    """Return the index of the first row that has as many filled cells as is usual, which a title does not.

    In `March / order,item / 1,tea` it is 1. A header of three or more columns may leave one unnamed: `,tea,jam`.
    """
    filled = [sum(map(bool, row)) for row in rows[: 4 * MAX_TITLE_ROWS]]
    usual = max(multimode(filled))
    return next(
        top
        for top, count in enumerate(filled)
        if count >= usual or (count == usual - 1 and len(rows[top]) >= usual > 2)
    )


def is_index(name: str, values: list[str], *, in_onehot: bool) -> bool:
    """Return whether a column only tells the rows apart.

    Its values must all differ. Then it is an index if it is named as an id (`TID`) or counts up (4, 5, 6). In a one-hot
    table it is also an index if its values cannot be quantities (A, B, C), or are too many to differ by chance.
    """
    are_not_quantities = in_onehot and (len(values) >= _ENOUGH_ROWS or None in map(is_ticked, values))
    return len(set(values)) == len(values) and (is_id_name(name) or are_not_quantities or counts_up(values))


def is_table_with_header(rows: Rows) -> bool:
    """Return whether lines that could be FIMI are plainly a table, as `Bon Artikel / 1 Tee / 1 Brot` is.

    The rows must be of one width, under a row that shares no cell with them. That row must have header words, or must
    have a cell with no digit over a column of numbers.
    """
    top = likely_header(rows) if rows else 0
    body = rows[top + 1 :]
    if top > MAX_TITLE_ROWS or len(body) < 2 or len(rows[top]) < 2 or {len(row) for row in body} != {len(rows[top])}:
        return False
    names_numbers = any(
        not _DIGIT.search(name) and all_have_digits(cells) for name, *cells in zip(*rows[top:], strict=True)
    )
    return first_row_stands_alone(rows[top:]) and (names_numbers or has_header_words(rows[top]))


def are_flags(rows: Rows, columns: Sequence[int]) -> bool:
    """Return whether some columns hold only true and false, as in `1,0 / 0,1` or `x, / x,x`, and are not all blank."""
    cells = {cell.lower() for cell in {row[c] for row in rows for c in columns if c < len(row)}}
    return cells <= YES | NO and bool(cells - {""})


def is_yes_and_no(cells: Iterable[str]) -> bool:
    """Return whether a column writes out both true and false, and nothing else."""
    words = {cell.lower() for cell in cells} - {""}
    return words <= YES | NO and bool(words & YES) and bool(words & NO)


def are_numbered(names: Sequence[str]) -> bool:
    """Return whether column names only count up from 0 or 1, as in `Item 1,Item 2` or pandas's `0,1,2`."""
    matches = [match for match in (re.fullmatch(r"(\D*)(\d{1,6})", name) for name in names) if match]
    if len(names) < 2 or len(matches) < len(names) or len({match[1] for match in matches}) > 1:
        return False
    return [int(match[2]) for match in matches] in (list(range(len(names))), list(range(1, len(names) + 1)))


def are_row_ids(rows: Rows) -> bool:
    """Return whether each row begins with an id, and goes on with other things: `1,tea,jam / 7,tea`."""
    ids = column(rows, 0)
    others = {cell for row in rows for cell in row[1:] if cell}
    return counts_up(ids) or (all_have_digits(ids) and others.isdisjoint(ids) and not all_have_digits(others))


def is_onehot(header: Sequence[str], body: Rows, columns: Sequence[int]) -> bool:
    """Return whether two or more columns hold flags under names that are not flags, as in `tea,jam / 1,0`."""
    return len(columns) > 1 and are_flags(body, columns) and not are_flags([header], columns)


def is_numbered_lists(header: Sequence[str], body: Rows, columns: Sequence[int]) -> bool:
    """Return whether some columns hold items, and not flags, under numbered names, as in `Item 1,Item 2 / tea,jam`."""
    return are_numbered([header[c] for c in columns]) and not are_flags(body, columns)


def first_row_is_odd(rows: Rows) -> bool:
    """Return whether the first row may be a header or a title, and not a basket.

    It must share no cell with the other rows. It is then odd if most rows do share cells (`Monday / tea,jam / tea`), if
    it has header words (`order,item / 1,tea`), or if it spans the columns of a grid (`Bon,Artikel / 1,Tee / 2,Brot`).
    """
    if len(rows) < 2 or not first_row_stands_alone(rows):
        return len(rows) == 1 and has_header_words(rows[0])
    rows_with = Counter(chain.from_iterable(map(set, rows)))
    n_alone = sum(all(rows_with[cell] == 1 for cell in row if cell) for row in rows[1:])
    spans_a_grid = len(set(map(len, rows))) == 1 and width(rows[0]) == len(rows[0]) > 1
    return 2 * n_alone < len(rows) or has_header_words(rows[0]) or spans_a_grid or _is_rectangle(rows)


def has_columns(rows: Rows) -> bool:
    """Return whether a cell's place in its row seems to matter, which it does not in a list of items."""
    if len(rows) < 2 or max(map(width, rows)) < 2:
        return False
    placed_cells = {(cell, place) for row in rows for place, cell in enumerate(row) if cell}
    n_places = Counter(cell for cell, _ in placed_cells)
    is_rectangle = _is_rectangle(rows)
    is_grid = is_rectangle or any("" in row[: width(row)] for row in rows)
    return (
        # The rows are numbered, or have ids before names.
        are_row_ids(rows)
        # In a grid, each value keeps to one column: `leeds,tea / york,tea`.
        or (is_grid and len(n_places) == len(placed_cells))
        # A grid holds only flags: `TRUE,FALSE / FALSE,TRUE`.
        or (is_grid and are_flags(rows, range(len(rows[0]))))
        # The rows are of one width, and a column holds only numbers: `1,39 / 1,2 / 2,1`.
        or (is_rectangle and any(map(all_have_digits, zip(*rows, strict=False))))
    )


def all_have_digits(cells: Iterable[str]) -> bool:
    """Return whether every cell has a digit, as numbers, ids and dates do."""
    return all(map(_DIGIT.search, cells))


def counts_up(cells: list[str]) -> bool:
    """Return whether the cells are three or more whole numbers that rise by one, as 4, 5, 6 do."""
    are_numbers = len(cells) >= 3 and all(cell.isdecimal() and len(cell) < 20 for cell in cells)
    return are_numbers and all(int(cell) == int(cells[0]) + place for place, cell in enumerate(cells))


def first_row_stands_alone(rows: Rows) -> bool:
    """Return whether no cell of the first row is in another row. A header may come again where files were joined."""
    others = [row for row in rows[1:] if row != rows[0]] if has_header_words(rows[0]) else rows[1:]
    return (set(rows[0]) - {""}).isdisjoint(chain.from_iterable(others))


def _is_rectangle(rows: Rows) -> bool:
    """Return whether the rows all have the same width, of more than one cell."""
    return len(set(map(width, rows))) == 1 and width(rows[0]) != 1
