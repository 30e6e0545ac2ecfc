"""msgpack straight from arrays, with no Python object for each number or label."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgpack
import numpy as np

from fifg_stream.arrays import Bytes, Ids, Longs, offsets_of
from fifg_stream.intrinsics import copy_line
from fifg_stream.jit import kernel, signed, step, unsigned

SLACK_BYTES = 64  # pieces are copied this many bytes at a time, so buffers need that much to spare
NUMBER_BYTES = 9
HEADER_BYTES = 5
_FIX_ARRAY, _ARRAY_16, _UINT_8, _INT_8 = 0x90, 0xDC, 0xCC, 0xD0


@dataclass(frozen=True, eq=False)
class Pieces:
    """Piece p is `data[starts[p]:starts[p + 1]]`."""

    data: Bytes
    starts: Longs

    @staticmethod
    def of(pieces: Sequence[bytes]) -> "Pieces":
        data = np.frombuffer(b"".join([*pieces, bytes(SLACK_BYTES)]), np.uint8)
        return Pieces(data, offsets_of(np.fromiter(map(len, pieces), np.int64, len(pieces))))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def then(self, more: "Pieces") -> "Pieces":
        size = self.starts[-1]
        return Pieces(
            np.concatenate([self.data[:size], more.data]), np.concatenate([self.starts[:-1], size + more.starts])
        )

    def joined(self, chosen: Ids) -> bytes:
        return _joined(self.data, self.starts, chosen).tobytes()


def pack_each(values: Iterable[object]) -> list[bytes]:
    return list(map(msgpack.Packer(buf_size=1024).pack, values))


def pack_map(packed: dict[str, bytes]) -> bytes:
    """Of up to 15 values that are packed already, under keys of up to 31 letters."""
    pairs = (part for key, value in packed.items() for part in (bytes([0xA0 + len(key)]), key.encode(), value))
    return b"".join([bytes([0x80 + len(packed)]), *pairs])


def pack_numbers(numbers: Longs, *, as_steps: bool = False) -> bytes:
    """With `as_steps`, each after the first is its difference from the one before."""
    return _numbers(numbers, as_steps).tobytes()


def pack_chosen(pieces: Pieces, chosen: Ids) -> bytes:
    return bytes(msgpack.Packer(buf_size=8).pack_array_header(len(chosen))) + pieces.joined(chosen)


@kernel
def _numbers(numbers: Longs, as_steps: bool) -> Bytes:
    out = np.empty(HEADER_BYTES + NUMBER_BYTES * len(numbers), np.uint8)
    at, before = put_header(len(numbers), out, signed(0)), 0
    for number in numbers:
        at, before = put_number(number - before, out, at), number * as_steps
    return out[:at]


@kernel
def _joined(data: Bytes, starts: Longs, chosen: Ids) -> Bytes:
    size = SLACK_BYTES
    for piece in chosen:
        size += starts[unsigned(piece + 1)] - starts[unsigned(piece)]
    out, at = np.empty(size, np.uint8), 0
    for piece in chosen:
        at = put_piece(signed(piece), data, starts, out, at)
    return out[:at]


# Each of these writes at `out[at]`, and returns where the next value goes.


@step
def put_piece(piece: int, data: Bytes, starts: Longs, out: Bytes, at: int) -> int:
    start, size = starts[unsigned(piece)], starts[unsigned(piece + 1)] - starts[unsigned(piece)]
    for k in range(0, size, SLACK_BYTES):
        copy_line(data, start + k, out, at + k)
    return int(at + size)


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
