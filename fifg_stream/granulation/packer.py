"""msgpack straight from arrays, with no Python object for each number or label."""

from collections.abc import Iterable

import msgpack
import numpy as np

from fifg_stream.model.arrays import Bytes, Ids, Longs
from fifg_stream.model.byte_strings import ByteStrings
from fifg_stream.runtime.jit import kernel, signed, step, unsigned

NUMBER_BYTES = 9
HEADER_BYTES = 5
_FIX_ARRAY, _ARRAY_16, _UINT_8, _INT_8 = 0x90, 0xDC, 0xCC, 0xD0


def pack_each(values: Iterable[object]) -> list[bytes]:
    return list(map(msgpack.Packer(buf_size=1024).pack, values))


def pack_map(packed: dict[str, bytes]) -> bytes:
    """Of up to 15 values that are packed already, under keys of up to 31 letters."""
    pairs = (part for key, value in packed.items() for part in (bytes([0xA0 + len(key)]), key.encode(), value))
    return b"".join([bytes([0x80 + len(packed)]), *pairs])


def pack_numbers(numbers: Longs, *, as_steps: bool = False) -> bytes:
    """With `as_steps`, each after the first is its difference from the one before."""
    return _numbers(numbers, as_steps).tobytes()


def pack_chosen(pieces: ByteStrings, chosen: Ids) -> bytes:
    return bytes(msgpack.Packer(buf_size=8).pack_array_header(len(chosen))) + pieces.joined(chosen)


@kernel
def _numbers(numbers: Longs, as_steps: bool) -> Bytes:
    out = np.empty(HEADER_BYTES + NUMBER_BYTES * len(numbers), np.uint8)
    at, before = put_header(len(numbers), out, signed(0)), 0
    for number in numbers:
        at, before = put_number(number - before, out, at), number * as_steps
    return out[:at]


# Each of these writes at `out[at]`, and returns where the next value goes.


@step
def put_header(length: int, out: Bytes, at: int) -> int:
    """Of a list."""
    if length < 16:
        out[at] = _FIX_ARRAY + length
        return at + 1
    wide = length >= 1 << 16
    return _put_tagged(_ARRAY_16 + wide, length, 2 << wide, out, at)


@step
def put_number(number: int, out: Bytes, at: int) -> int:
    """In the fewest bytes."""
    if -32 <= number < 128:
        out[unsigned(at)] = number
        return at + 1
    half = number >> 1 if number > 0 else ~number  # a sign takes one bit
    doublings = (half >= 1 << 7) + (half >= 1 << 15) + (half >= 1 << 31)
    return _put_tagged((_UINT_8 if number > 0 else _INT_8) + doublings, number, 1 << doublings, out, at)


@step
def _put_tagged(tag: int, number: int, width: int, out: Bytes, at: int) -> int:
    out[unsigned(at)] = tag
    for k in range(width):
        out[unsigned(at + width - k)] = number >> 8 * k
    return at + 1 + width
