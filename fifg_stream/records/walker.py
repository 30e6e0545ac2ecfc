"""Finds the baskets in a batch of msgpack records, without making a Python object for any basket or item.

The walker notes where each item and column value lies in the buffer, as a token. `reader.py` then decides what the
tokens mean.

No library does this as fast. With the interner, it reads a basket of ten items in 0.28 µs. The best library way,
msgspec and then Arrow's dictionary encoding, takes 1.08 µs before any checks. So `granulate` on packed records is 1.9x
faster with the walker.
"""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from fifg_stream.model.arrays import Bools, Bytes, Ids, Longs
from fifg_stream.model.columns import BASKET_COLUMNS, RECEIPT, TIME
from fifg_stream.model.source import MAX_RECORD_BASKETS
from fifg_stream.parsing.tokens import Tokens
from fifg_stream.records.rejects import MAX_NESTING
from fifg_stream.runtime.jit import kernel, signed, step, unsigned

WHOLE_RECORD = -1  # the index of an entry that is a whole record, and not part of a packed one
FINE, NOT_A_BASKET, LIST_IN_TEXT, TOO_DEEP, NOT_MSGPACK, BOTH_SHAPES, TOO_MANY = range(7)  # an entry's possible faults

# Every buffer starts with four values: nil, an empty array, an empty map and empty bytes. The token of a missing column
# points at the first. The token of an array, a map or an extension points at the other three, since no label can be
# one of those and only its type matters. The number of each of those kinds is the place of its stand-in. The one
# extension that keeps its own token is a timestamp in the time column.
STAND_INS = b"\xc0\x90\x80\xc4\x00"
NIL_AT = 0
_SCALAR, _ARRAY, _MAP, _EXTENSION, _INVALID = range(5)
_NEWLINE, _SPACE, _ZERO, _BRACKET = b"\n 0["

# The map keys that matter, numbered by their places here. The basket columns come first.
_COLUMNS = (*BASKET_COLUMNS, RECEIPT)
_KEYS = [key.encode() for key in (*_COLUMNS, "items", "baskets")]
_N_COLUMNS = len(_COLUMNS)
_TIME_KEY = _COLUMNS.index(TIME)
_ITEMS_KEY, _BASKETS_KEY, _OTHER_KEY = range(_N_COLUMNS, _N_COLUMNS + 3)
_KEY_SIZES = np.array(list(map(len, _KEYS)))
_KEY_BYTES = np.array(_KEYS).view(np.uint8).reshape(len(_KEYS), -1)


def _header_table() -> Longs:
    """Return a row for each first byte of a msgpack value: its kind, its length field's width, and its fixed length.

    A value's length is the fixed length plus the number in the length field, if it has one.
    """
    table = np.zeros((256, 3), np.int64)  # small integers, nil and booleans are scalars of length 0
    for first, kind, count in ((0x80, _MAP, 16), (0x90, _ARRAY, 16), (0xA0, _SCALAR, 32)):  # fixmap, fixarray, fixstr
        table[first : first + count] = [(kind, 0, length) for length in range(count)]
    table[0xC1] = _INVALID, 0, 0
    table[0xC4:0xC7] = table[0xD9:0xDC] = [(_SCALAR, width, 0) for width in (1, 2, 4)]  # bin and str
    table[0xC7:0xCA] = [(_EXTENSION, width, 1) for width in (1, 2, 4)]  # an extension's type takes one byte
    table[0xCA:0xD4, 2] = 4, 8, 1, 2, 4, 8, 1, 2, 4, 8  # floats, unsigned integers and signed integers
    table[0xD4:0xD9] = [(_EXTENSION, 0, 1 + length) for length in (1, 2, 4, 8, 16)]
    table[0xDC:0xE0] = [(kind, width, 0) for kind in (_ARRAY, _MAP) for width in (2, 4)]
    return table


_HEADERS = _header_table()
# By first byte, the whole size of a scalar that has no length field, which is nearly every item. It is 0 for the rest.
_SHORT_SIZES = np.where((_HEADERS[:, 0] == _SCALAR) & (_HEADERS[:, 1] == 0), 1 + _HEADERS[:, 2], 0)


class Entries(NamedTuple):
    """A row for each entry of each record, in order. A record that is faulty as a whole has one row."""

    records: Ids  # the number of the entry's record in the batch
    indexes: Ids  # the entry's place in a packed record, or WHOLE_RECORD
    faults: Bytes
    spans: Tokens  # where the whole entry lies
    columns: Tokens  # in two dimensions: the value of basket column c starts at `columns.starts[c, row]`
    item_offsets: Longs  # an entry's items are the tokens from `item_offsets[row]` up to `item_offsets[row + 1]`
    items: Tokens

    def column(self, name: str) -> Tokens:
        """Return each entry's token for the named basket column."""
        return Tokens(*(bounds[_COLUMNS.index(name)] for bounds in self.columns))

    def rows_of(self, places: Iterable[tuple[int, int]]) -> Longs:
        """Return the row of each entry, given as its record's number and its index in that record.

        A record that is not packed, or is faulty as a whole, has only one row.
        """
        records, indexes = np.fromiter(chain.from_iterable(places), np.int32).reshape(-1, 2).T
        first = np.searchsorted(self.records, records)
        return np.where(self.indexes[first] == WHOLE_RECORD, first, first + indexes)


def walk(buffer: Bytes, bounds: Longs) -> Entries:
    """Return the entries of a batch of records, of which record r is `buffer[bounds[r]:bounds[r + 1]]`."""
    room = len(buffer) + len(bounds)  # enough, because every entry and item takes at least a byte
    numbers = np.empty((6 + 2 * _N_COLUMNS, room), np.int32)
    faults, item_offsets = np.empty(room, np.uint8), np.empty(room + 1, np.int64)

    def entries(n_rows: int, n_items: int) -> Entries:
        rows = numbers[:, :n_rows]
        spans, items = Tokens(*rows[2:4]), Tokens(*numbers[4:6, :n_items])
        columns = Tokens(rows[6 : 6 + _N_COLUMNS], rows[6 + _N_COLUMNS :])
        return Entries(rows[0], rows[1], faults[:n_rows], spans, columns, item_offsets[: n_rows + 1], items)

    n_rows = _walk(buffer, bounds, entries(room, room))
    return entries(n_rows, item_offsets[n_rows])


@kernel
def whole_numbers(buffer: Bytes, tokens: Tokens) -> Longs:
    """Return the value of each token that is an unsigned integer of 32 or 64 bits, and -1 for any other token."""
    values = np.full(len(tokens.starts), -1, np.int64)
    for token, start in enumerate(tokens.starts):
        if 0xCE <= buffer[start] <= 0xCF:
            values[token] = max(_big_endian(buffer, start + 1, tokens.stops[token] - start - 1), -1)
    return values


@kernel
def timestamps_ms(buffer: Bytes, tokens: Tokens) -> Longs:
    """Return the epoch milliseconds of each token that is a msgpack timestamp, from 0 up, and -1 for any other."""
    values = np.full(len(tokens.starts), -1, np.int64)
    for token, start in enumerate(tokens.starts):
        kind, length, content = _header(buffer, start)
        if _is_timestamp(buffer, kind, length, content):
            nanoseconds, seconds = 0, _big_endian(buffer, content + 1, 4)
            if length == 1 + 8:  # 30 bits of nanoseconds, and 34 of seconds
                nanoseconds, seconds = seconds >> 2, _big_endian(buffer, content + 1, 8) & (1 << 34) - 1
            elif length == 1 + 12:
                nanoseconds, seconds = seconds, _big_endian(buffer, content + 5, 8)
            values[token] = min(max(seconds, 0), 1 << 50) * 1000 + nanoseconds // 1_000_000
    return values


@kernel
def plain_texts(buffer: Bytes, tokens: Tokens) -> tuple[Bytes, Bools]:
    """Return the tokens as lines of ASCII text, and whether each is plain. If it is nil or not, its line is blank.

    A token is plain if it is nil, a whole number from 0 up, or printable ASCII text with no space at either end.
    """
    text = np.empty(3 * (tokens.stops - tokens.starts + 1).sum(), np.uint8)  # a byte takes under three digits
    is_plain = np.ones(len(tokens.starts), np.bool_)
    at = 0
    for token, start in enumerate(tokens.starts):
        first = buffer[start]
        _, length, content = _header(buffer, start)
        if _is_text(first):
            is_printable = not length or (buffer[content] != _SPACE and buffer[content + length - 1] != _SPACE)
            for k in range(length):
                text[unsigned(at + k)] = byte = buffer[unsigned(content + k)]
                is_printable &= (byte >= _SPACE) & (byte < 0x7F)
            is_plain[token] = is_printable
            at += length if is_printable else 0
        elif first < 0x80:
            at = _write_digits(signed(first), text, at)
        elif 0xCC <= first <= 0xD3 and (buffer[content] < 0x80 or first < 0xCF):  # with a sign bit, only a short uint
            at = _write_digits(_big_endian(buffer, content, length), text, at)
        else:
            is_plain[token] = first == buffer[NIL_AT]
        text[at] = _NEWLINE
        at += 1
    return text[:at], is_plain


@step
def _write_digits(number: int, text: Bytes, at: int) -> int:
    """Write a number from 0 up in decimal at `text[at]`, and return where it ends."""
    ten, stop = unsigned(10), at + 1
    rest = unsigned(number) // ten
    while rest:
        rest, stop = rest // ten, stop + 1
    rest = unsigned(number)
    for place in range(stop - 1, at - 1, -1):
        text[unsigned(place)] = unsigned(_ZERO) + rest % ten
        rest //= ten
    return stop


# In the kernels below, `at` is a place in `buffer`, and nothing from `end` on belongs to the value being read. A kernel
# that finds broken msgpack returns a place past `end`. `stack` is working space for `_skip`.


@kernel
def _walk(buffer: Bytes, bounds: Longs, out: Entries) -> int:
    """Fill `out` with the entries of the records that `bounds` marks in `buffer`, and return the number of rows."""
    stack = np.empty(MAX_NESTING, np.int64)
    out.item_offsets[0] = row = 0
    for record in range(len(bounds) - 1):
        first_row = row
        fault, is_packed, count, at, end = _find_entries(buffer, bounds[record], bounds[record + 1], stack)
        if fault == FINE:
            for index in range(count):
                out.records[row] = record
                out.indexes[row] = index if is_packed else WHOLE_RECORD
                at = _read_entry(buffer, at, end, out, row, stack)
                row += 1
                if at > end:
                    break
        if fault != FINE or at != end:  # one row for the whole record replaces those of its entries
            _clear_row(out, first_row)
            out.records[first_row], out.indexes[first_row] = record, WHOLE_RECORD
            out.faults[first_row] = fault or NOT_MSGPACK
            row = first_row + 1
    return row


@step
def _find_entries(buffer: Bytes, start: int, end: int, stack: Longs) -> tuple[int, bool, int, int, int]:
    """Return a record's fault, whether it is packed, its number of entries, and where the entries start and end."""
    kind, n_keys, at = _header(buffer, start)
    fault, count = FINE, -1  # the count stays negative unless the record is packed
    entries_start, entries_end = start, end
    if kind == _MAP:
        for place in range(n_keys):
            key, at = _key(buffer, at, end, stack)
            value_kind, length, content = _header(buffer, min(at, end))
            if key == _BASKETS_KEY and value_kind == _ARRAY:
                # The last value must end where the record does, which saves walking through the baskets twice.
                at = end if place == n_keys - 1 else _skip(buffer, at, end, stack)[0]
                count, entries_start, entries_end = length, content, at
            else:
                at = _skip(buffer, at, end, stack)[0]
            if key == _ITEMS_KEY:
                fault = BOTH_SHAPES
            if at > end:
                break
    if count < 0:
        return FINE, False, 1, start, end
    if at != end:
        fault = NOT_MSGPACK
    elif count > MAX_RECORD_BASKETS:
        fault = TOO_MANY
    return fault, True, count, entries_start, entries_end


@step
def _read_entry(buffer: Bytes, at: int, end: int, out: Entries, row: int, stack: Longs) -> int:
    """Fill a row of `out` from the entry at `at`, and return where the entry ends."""
    _clear_row(out, row)
    out.spans.starts[row] = at
    fault, is_too_deep = NOT_A_BASKET, False
    kind, n_keys, content = _header(buffer, at)
    if kind == _MAP:
        at = content
    else:
        n_keys = 1  # anything else is read as the value of "items" in a map that has no other key
    for _ in range(n_keys):
        key, at = _key(buffer, at, end, stack) if kind == _MAP else (_ITEMS_KEY, at)
        if at >= end:
            return end + 1
        value_kind, length, content = _header(buffer, at)
        if key == _ITEMS_KEY and value_kind == _ARRAY:
            fault = FINE
            at = _read_items(buffer, content, end, length, out, row, stack)
        elif key == _TIME_KEY and _is_timestamp(buffer, value_kind, length, content):
            out.columns.starts[key, row], out.columns.stops[key, row], at = at, content + length, content + length
        elif key < _N_COLUMNS:
            out.columns.starts[key, row], out.columns.stops[key, row], at = _token(buffer, at, end, stack)
        else:
            if key == _ITEMS_KEY:
                is_list = kind == _MAP and _is_text(buffer[at]) and length > 0 and buffer[content] == _BRACKET
                fault = LIST_IN_TEXT if is_list else NOT_A_BASKET
            at, is_deep = _skip(buffer, at, end, stack)
            is_too_deep |= is_deep
    out.spans.stops[row] = min(at, end)
    out.faults[row] = TOO_DEEP if is_too_deep else fault
    return at


@step
def _read_items(buffer: Bytes, at: int, end: int, count: int, out: Entries, row: int, stack: Longs) -> int:
    """Write the `count` values from `at` on as the item tokens of a row of `out`, and return where they end."""
    first = out.item_offsets[row]
    for token in range(first, first + count):
        if at >= end:
            return end + 1
        size = _SHORT_SIZES[buffer[unsigned(at)]]
        start, stop, at = (at, at + size, at + size) if size else _token(buffer, at, end, stack)
        out.items.starts[unsigned(token)], out.items.stops[unsigned(token)] = start, stop
    out.item_offsets[row + 1] = first + count
    return at


@step
def _clear_row(out: Entries, row: int) -> None:
    """Give a row of `out` no items, and nil in every basket column."""
    out.item_offsets[row + 1] = out.item_offsets[row]
    for column in range(_N_COLUMNS):
        out.columns.starts[column, row], out.columns.stops[column, row] = NIL_AT, NIL_AT + 1


@step
def _token(buffer: Bytes, at: int, end: int, stack: Longs) -> tuple[int, int, int]:
    """Return where the value at `at`, or its stand-in, starts and stops, and where the next value starts."""
    kind, length, content = _header(buffer, at)
    if kind == _SCALAR:
        return at, content + length, content + length
    return kind, kind + (2 if kind == _EXTENSION else 1), _skip(buffer, at, end, stack)[0]


@step
def _key(buffer: Bytes, at: int, end: int, stack: Longs) -> tuple[int, int]:
    """Return the number in `_KEYS` of the map key at `at`, or `_OTHER_KEY`, and where the key's value starts."""
    if at >= end:
        return _OTHER_KEY, end + 1
    _, length, content = _header(buffer, at)
    if not _is_text(buffer[at]) or content + length > end:
        return _OTHER_KEY, _skip(buffer, at, end, stack)[0]
    for key in range(_OTHER_KEY):
        if length == _KEY_SIZES[key]:
            differences = 0
            for k in range(length):
                differences |= buffer[unsigned(content + k)] ^ _KEY_BYTES[key, k]
            if not differences:
                return key, content + length
    return _OTHER_KEY, content + length


@step
def _skip(buffer: Bytes, at: int, end: int, stack: Longs) -> tuple[int, bool]:
    """Return where the value at `at` ends, and whether a basket that holds the value is nested too deeply.

    For each array or map that is open, `stack` holds how many values will still be pending when it closes.
    """
    pending, depth, is_too_deep = 1, 0, False
    while pending:
        if at >= end:
            return end + 1, is_too_deep
        kind, length, at = _header(buffer, at)
        pending -= 1
        if kind in (_ARRAY, _MAP):
            is_too_deep |= depth == MAX_NESTING - 1
            stack[depth] = pending
            depth = min(depth + 1, MAX_NESTING - 1)
            pending += 2 * length if kind == _MAP else length
        else:
            at += end + 1 if kind == _INVALID else length
        while depth and stack[depth - 1] == pending:
            depth -= 1
    return at, is_too_deep


@step
def _is_text(first: int) -> bool:
    """Return whether a value that starts with this byte is text."""
    return 0xA0 <= first < 0xC0 or 0xD9 <= first <= 0xDB


@step
def _is_timestamp(buffer: Bytes, kind: int, length: int, content: int) -> bool:
    """Return whether a value with this header is a timestamp, which is the extension -1 with 4, 8 or 12 bytes."""
    return kind == _EXTENSION and length - 1 in (4, 8, 12) and buffer[content] == 0xFF


@step
def _header(buffer: Bytes, at: int) -> tuple[int, int, int]:
    """Return the kind of the value at `at`, its length in bytes or in members, and where its content starts."""
    first = unsigned(buffer[unsigned(at)])
    width = _HEADERS[first, 1]
    return _HEADERS[first, 0], _HEADERS[first, 2] + _big_endian(buffer, at + 1, width), at + 1 + width


@step
def _big_endian(buffer: Bytes, at: int, width: int) -> int:
    """Return the unsigned big-endian number in the `width` bytes from `at` on."""
    value = 0
    for k in range(width):
        value = value << 8 | buffer[unsigned(at + k)]
    return value
