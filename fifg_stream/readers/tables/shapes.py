"""What the first rows of a table say of its shape. Rows are lists of trimmed cells, and none is blank."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from fifg_stream.parsing.quantities import NO, YES, is_ticked

Rows = Sequence[Sequence[str]]

MOST_TITLE_ROWS = 50
WORDS_FOR = {  # in a column's name
    "basket": {"basket", "baskets", "bill", "invoice", "order", "receipt", "ticket", "tid", "transaction"},
    "item": {"article", "barcode", "ean", "item", "items", "product", "products", "sku", "stock", "stockcode", "upc"},
    "quantity": {"qty", "quantity"},
    "name": {"description", "name", "title"},
    "id": {"code", "customer", "date", "id", "index", "unnamed"},
}
_HEADER_WORDS = set().union(*WORDS_FOR.values())
_ENOUGH_ROWS = 10
_DIGIT = re.compile(r"\d")
_NUMBERED = re.compile(r"(\D*)(\d{1,6})")


def words_in(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def width(row: Sequence[str]) -> int:
    """Up to its last cell that is not blank."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def likely_header(rows: Rows) -> int:
    """The first row that is as full as rows usually are, but for an unnamed column. A title is not."""
    filled = [sum(map(bool, row)) for row in rows[: 4 * MOST_TITLE_ROWS]]
    usual = max(Counter(filled).items(), key=lambda pair: pair[::-1])[0]
    return next(n for n, count in enumerate(filled) if count >= usual - (usual > 2 and len(rows[n]) >= usual))


def is_id(name: str) -> bool:
    return bool(words_in(name) & (WORDS_FOR["basket"] | WORDS_FOR["id"]))


def is_index(name: str, values: list[str], *, beside_figures: bool) -> bool:
    """Whether a column only tells the rows apart."""
    if len(set(values)) < len(values):
        return False
    are_unlike = beside_figures and (len(values) >= _ENOUGH_ROWS or None in map(is_ticked, values))
    return is_id(name) or are_unlike or _counts_up(values)


def has_header(rows: Rows) -> bool:
    """Whether lines that could be FIMI are plainly a table: of one width, under a row of another kind."""
    top = likely_header(rows) if rows else 0
    body = rows[top + 1 :]
    if top > MOST_TITLE_ROWS or len(body) < 2 or len(rows[top]) < 2 or {len(row) for row in body} != {len(rows[top])}:
        return False
    pairs = zip(rows[top], zip(*body, strict=True), strict=True)
    over_numbers = any(not _DIGIT.search(name) and all(map(_DIGIT.search, column)) for name, column in pairs)
    return _is_alone(rows[top:]) and (over_numbers or has_header_words(rows[top]))


def are_flags(rows: Rows, columns: Sequence[int]) -> bool:
    cells = {cell.lower() for cell in {row[c] for row in rows for c in columns if c < len(row)}}
    return cells <= YES | NO and bool(cells - {""})


def are_numbered(names: Sequence[str]) -> bool:
    """As in Item 1, Item 2, or the 0, 1, 2 that pandas writes."""
    matches = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    if len(names) < 2 or len(matches) < len(names) or len({match[1] for match in matches}) > 1:
        return False
    return [int(match[2]) for match in matches] in (list(range(first, first + len(names))) for first in (0, 1))


def first_row_is_odd(rows: Rows) -> bool:
    """Whether it may be a header or a title, and not a basket."""
    if len(rows) < 2 or not _is_alone(rows):
        return len(rows) == 1 and has_header_words(rows[0])
    times = Counter(chain.from_iterable(map(set, rows)))
    alone = sum(all(times[cell] == 1 for cell in row if cell) for row in rows[1:])
    tops_a_grid = len(set(map(len, rows))) == 1 and width(rows[0]) == len(rows[0]) > 1
    return 2 * alone < len(rows) or has_header_words(rows[0]) or tops_a_grid or _is_rectangle(rows)


def has_columns(rows: Rows) -> bool:
    """Whether a cell's place in its row may matter, which it does not in a list of items."""
    if len(rows) < 2 or max(map(width, rows)) < 2:
        return False
    places = {(cell, place) for row in rows for place, cell in enumerate(row) if cell}
    columns_of = Counter(cell for cell, _ in places)
    first = {row[0] for row in rows}
    if all(_DIGIT.search(cell) and columns_of[cell] == 1 for cell in first) and not all(map(_DIGIT.search, columns_of)):
        return True  # ids, and then names
    if _counts_up([row[0] for row in rows]):
        return True
    is_rectangle, has_holes = _is_rectangle(rows), any("" in row[: width(row)] for row in rows)
    if (is_rectangle or has_holes) and (len(columns_of) == len(places) or are_flags(rows, range(len(rows[0])))):
        return True
    return is_rectangle and any(all(map(_DIGIT.search, column)) for column in zip(*rows, strict=False))


def _counts_up(numbers: list[str]) -> bool:
    if len(numbers) < 3 or not all(number.isdecimal() and len(number) < 20 for number in numbers):
        return False
    return [int(number) - int(numbers[0]) for number in numbers] == list(range(len(numbers)))


def _is_alone(rows: Rows) -> bool:
    """Whether nothing in the first row comes again, other than in a repeat of that row."""
    first = set(rows[0]) - {""}
    others = rows[1:] if not has_header_words(rows[0]) else [row for row in rows[1:] if row != rows[0]]
    return first.isdisjoint(chain.from_iterable(others))


def _is_rectangle(rows: Rows) -> bool:
    return len(widths := set(map(width, rows))) == 1 and widths != {1}


def has_header_words(row: Sequence[str]) -> bool:
    return any(words_in(cell) & _HEADER_WORDS for cell in row)
