"""Finding the baskets in msgpack records, without making a Python object of any. What the parts mean is not judged."""

from typing import NamedTuple

import numpy as np

from fifg_stream.model.arrays import Bytes, Ids, Longs
from fifg_stream.model.position import MAX_RECORD_BASKETS
from fifg_stream.parsing.tokens import Tokens
from fifg_stream.runtime.intrinsics import load_word
from fifg_stream.runtime.jit import kernel, signed, step, unsigned

MAX_NESTING = 100
STAND_INS = b"\xc0\x90\x80\xc4\x00"  # a buffer starts with nil, and with what stands for any list, map or extension
NIL = 0

FINE, NOT_A_BASKET, TOO_DEEP, NOT_MSGPACK, BOTH_SHAPES, TOO_MANY = range(6)

_SCALAR, _ARRAY, _MAP, _EXTENSION, _INVALID = range(5)  # the middle three are also where their stand-ins are
_ITEMS, _TIME, _SEGMENT, _BASKETS = (
    int.from_bytes(key, "little") for key in (b"items", b"time", b"segment", b"baskets")
)


def _first_bytes() -> Longs:
    """By a value's first byte: its kind, the width of its length field, its fixed length, and bytes that it adds."""
    table = np.zeros((256, 4), np.int64)
    for first, kind, count in ((0x80, _MAP, 16), (0x90, _ARRAY, 16), (0xA0, _SCALAR, 32)):
        table[first : first + count] = [(kind, 0, length, 0) for length in range(count)]
    table[0xC1] = _INVALID, 0, 0, 0
    for first, kind, widths in ((0xC4, _SCALAR, (1, 2, 4)), (0xC7, _EXTENSION, (1, 2, 4)), (0xD9, _SCALAR, (1, 2, 4))):
        table[first : first + 3] = [(kind, width, 0, kind == _EXTENSION) for width in widths]
    table[0xCA:0xD4, 2] = 4, 8, 1, 2, 4, 8, 1, 2, 4, 8  # floats, then whole numbers
    table[0xD4:0xD9] = [(_EXTENSION, 0, length, 1) for length in (1, 2, 4, 8, 16)]
    table[0xDC:0xE0] = [(kind, width, 0, 0) for kind in (_ARRAY, _MAP) for width in (2, 4)]
    return table


_FIRST_BYTES = _first_bytes()
# The whole size of a scalar that has no length field, which is nearly every item; otherwise 0.
_SHORT_SIZES = (1 + _FIRST_BYTES[:, 2]) * ((_FIRST_BYTES[:, 0] == _SCALAR) & (_FIRST_BYTES[:, 1] == 0))


class Entries(NamedTuple):
    """A row for each entry of each record. A record that is faulty as a whole has one row."""

    records: Ids
    indexes: Ids  # its place in a packed record, or -1
    faults: Bytes
    whole: Tokens
    times: Tokens
    segments: Tokens
    offsets: Longs  # into `items`
    items: Tokens


def walk(buffer: Bytes, bounds: Longs) -> Entries:
    """Record r is `buffer[bounds[r]:bounds[r + 1]]`. Every entry and item takes a byte at least, so they fit."""
    rows, tokens = np.empty((8, len(buffer) + len(bounds)), np.int32), np.empty((2, len(buffer)), np.int32)
    faults, offsets = np.empty(rows.shape[1], np.uint8), np.empty(rows.shape[1] + 1, np.int64)
    n = _walk(buffer, bounds, rows, faults, offsets, tokens)
    whole, times, segments = (Tokens(*rows[column : column + 2, :n]) for column in (2, 4, 6))
    return Entries(
        rows[0, :n], rows[1, :n], faults[:n], whole, times, segments, offsets[: n + 1], Tokens(*tokens[:, : offsets[n]])
    )


@kernel
def whole_numbers(buffer: Bytes, tokens: Tokens) -> Longs:
    """The value of each token that is an unsigned integer of 32 or 64 bits, and -1 for any other."""
    values = np.full(len(tokens.starts), -1, np.int64)
    for t in range(len(values)):
        if 0xCE <= buffer[tokens.starts[t]] <= 0xCF:
            values[t] = max(_big_endian(buffer, tokens.starts[t] + 1, tokens.stops[t] - tokens.starts[t] - 1), -1)
    return values


@kernel
def _walk(buffer: Bytes, bounds: Longs, rows: Ids, faults: Bytes, offsets: Longs, tokens: Ids) -> int:
    marks = np.empty(MAX_NESTING, np.int64)
    offsets[0] = n = 0
    for record in range(len(bounds) - 1):
        at, end, first = bounds[record], bounds[record + 1], n
        fault, count, packed = FINE, 1, False
        kind, keys, inside = _head(buffer, at)
        stop = end  # where the entries should end
        for key in range(keys if kind == _MAP else 0):  # a packed record, or one basket?
            name, inside = _key(buffer, inside, end, marks)
            value, length, content = _head(buffer, min(inside, end))
            is_pack = name == _BASKETS and value == _ARRAY
            inside = end if is_pack and key == keys - 1 else _skip(buffer, inside, end, marks)[0]
            if is_pack:
                packed, at, count, stop = True, content, length, inside
            fault = BOTH_SHAPES if name == _ITEMS else fault
            if inside > end:
                break
        fault = (
            FINE if not packed else NOT_MSGPACK if inside != end else TOO_MANY if count > MAX_RECORD_BASKETS else fault
        )
        for index in range(0 if fault else count):
            rows[0, n], rows[1, n] = record, index if packed else -1
            at = _entry(buffer, at, stop, n, rows, faults, offsets, tokens, marks)
            n += 1
            if at > stop:
                break
        if fault or at != stop:
            rows[0, first], rows[1, first], faults[first] = record, -1, fault or NOT_MSGPACK
            _blank(first, rows, offsets)
            n = first + 1
    return n


@step
def _entry(
    buffer: Bytes, at: int, end: int, n: int, rows: Ids, faults: Bytes, offsets: Longs, tokens: Ids, marks: Longs
) -> int:
    """Fill row n from the value at `at`. Like `_skip`, returns where it ends, or somewhere past `end`."""
    _blank(n, rows, offsets)
    rows[2, n], faults[n], too_deep = at, NOT_A_BASKET, False
    kind, keys, inside = _head(buffer, at)
    at = inside if kind == _MAP else at
    for _ in range(keys if kind == _MAP else 1):
        name = _ITEMS
        if kind == _MAP:
            name, at = _key(buffer, at, end, marks)
        if at >= end:
            return end + 1
        value, count, content = _head(buffer, at)
        if name == _ITEMS and value == _ARRAY:
            at, t = content, offsets[n]
            for _ in range(count):
                if at >= end:
                    return end + 1
                start, stop = at, at + _SHORT_SIZES[buffer[unsigned(at)]]
                start, stop, at = (start, stop, stop) if stop > start else _token(buffer, at, end, marks)
                tokens[0, unsigned(t)], tokens[1, unsigned(t)] = start, stop
                t += 1
            offsets[n + 1], faults[n] = t, FINE
        elif name in (_TIME, _SEGMENT):
            column = 4 if name == _TIME else 6
            rows[column, n], rows[column + 1, n], at = _token(buffer, at, end, marks)
        else:
            at, deep = _skip(buffer, at, end, marks)
            too_deep |= deep
            faults[n] = NOT_A_BASKET if name == _ITEMS else faults[n]
    rows[3, n], faults[n] = min(at, end), TOO_DEEP if too_deep else faults[n]
    return at


@step
def _blank(n: int, rows: Ids, offsets: Longs) -> None:
    rows[4, n], rows[5, n], rows[6, n], rows[7, n], offsets[n + 1] = NIL, NIL + 1, NIL, NIL + 1, offsets[n]


@step
def _token(buffer: Bytes, at: int, end: int, marks: Longs) -> tuple[int, int, int]:
    """Where a value or its stand-in starts and stops, and where the next value starts."""
    kind, length, content = _head(buffer, at)
    if kind == _SCALAR:
        return at, content + length, content + length
    return kind, kind + 1 + (kind == _EXTENSION), _skip(buffer, at, end, marks)[0]


@step
def _key(buffer: Bytes, at: int, end: int, marks: Longs) -> tuple[int, int]:
    """A key of up to seven letters as a number, and where its value starts."""
    if at >= end:
        return 0, end + 1
    kind, length, content = _head(buffer, at)
    if kind == _SCALAR and length < 8 and content + length <= end and (0xA0 <= buffer[at] < 0xC0 or buffer[at] >= 0xD9):
        name = signed(load_word(buffer, content)) & (1 << 8 * length) - 1
        return name if length and buffer[content + length - 1] else 0, content + length
    return 0, _skip(buffer, at, end, marks)[0]


@step
def _skip(buffer: Bytes, at: int, end: int, marks: Longs) -> tuple[int, bool]:
    """Where a value ends, or somewhere past `end` if it is broken; and whether a basket that held it is too deep."""
    pending, depth, too_deep = 1, 0, False
    while pending:
        if at >= end:
            return end + 1, too_deep
        kind, length, at = _head(buffer, at)
        pending -= 1
        if kind in (_ARRAY, _MAP):
            too_deep |= depth == MAX_NESTING - 1
            marks[depth] = pending
            depth, pending = min(depth + 1, MAX_NESTING - 1), pending + length * kind
        else:
            at += end + 1 if kind == _INVALID else length
        while depth and marks[depth - 1] == pending:
            depth -= 1
    return at, too_deep


@step
def _head(buffer: Bytes, at: int) -> tuple[int, int, int]:
    """A value's kind, its length in bytes or in members, and where those start."""
    first = unsigned(buffer[unsigned(at)])
    width = _FIRST_BYTES[first, 1]
    length = _big_endian(buffer, at + 1, width) if width else _FIRST_BYTES[first, 2]
    return _FIRST_BYTES[first, 0], length + _FIRST_BYTES[first, 3], at + 1 + width


@step
def _big_endian(buffer: Bytes, at: int, width: int) -> int:
    value = 0
    for k in range(width):
        value = value << 8 | buffer[unsigned(at + k)]
    return value
