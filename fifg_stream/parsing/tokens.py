"""Runs of bytes in a buffer to ids, so that Python meets each distinct one only once."""

import secrets
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fifg_stream.model.arrays import Bytes, Ids, Longs, Words
from fifg_stream.runtime.intrinsics import load_word
from fifg_stream.runtime.jit import kernel, signed, step, unsigned

_PADDING = bytes(16)  # kernels read several bytes at a time, and so a little past the end
_SEED = secrets.randbits(63)  # unknown to whoever wrote the input, so its tokens cannot be chosen to collide
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Tokens(NamedTuple):
    starts: Ids
    stops: Ids


def as_buffer(*parts: bytes) -> Bytes:
    return np.frombuffer(b"".join([*parts, _PADDING]), np.uint8)


class Interner:
    """Numbers tokens in order of first appearance. `ending` is a byte to follow each in what `add` spells out."""

    def __init__(self, ending: int = -1) -> None:
        self._ending = ending
        self._distinct = 0
        self._table = np.full(4, -1, np.int32)  # open addressing, never over a quarter full
        self._codes = np.zeros(1, np.uint64)
        self._bounds = np.zeros(2, np.int64)  # of each token with its ending, in `_spelled`
        self._spelled = np.zeros(len(_PADDING), np.uint8)

    @property
    def size(self) -> int:
        return int(self._bounds[self._distinct])

    def add(self, buffer: Bytes, tokens: Tokens) -> tuple[Ids, int, bytes]:
        """Each token's id; how many ids are new; and their tokens."""
        ids, done, distinct, size = np.empty(len(tokens.starts), np.int32), 0, self._distinct, self.size
        while True:
            arrays: tuple[Any, ...] = (self._table, self._codes, self._bounds, self._spelled)
            done, self._distinct = _intern(buffer, *tokens, ids, done, self._distinct, _SEED, self._ending, *arrays)
            if done == len(ids):
                return ids, self._distinct - distinct, self._spelled[size : self.size].tobytes()
            self._grow(int(tokens.stops[done] - tokens.starts[done]))

    def _grow(self, token_bytes: int) -> None:
        room = len(self._codes) if self._distinct < len(self._codes) else max(4 * self._distinct, 1024)
        self._codes, self._bounds = _extended(self._codes, room), _extended(self._bounds, room + 1)
        self._spelled = _extended(self._spelled, max(2 * (self.size + token_bytes), 16 * room) + len(_PADDING))
        self._table = _table(self._codes[: self._distinct], 4 * room)


def _extended(array: NDArray[Any], size: int) -> NDArray[Any]:
    return np.concatenate([array, np.empty(max(size - len(array), 0), array.dtype)])


@kernel
def _intern(
    buffer: Bytes,
    starts: Ids,
    stops: Ids,
    ids: Ids,
    done: int,
    distinct: int,
    seed: int,
    ending: int,
    table: Ids,
    codes: Words,
    bounds: Longs,
    spelled: Bytes,
) -> tuple[int, int]:
    """Fill `ids` from `done` on, as far as there is room. Returns how far that is, and the number of ids."""
    for t in range(done, len(starts)):
        start, size = signed(starts[unsigned(t)]), signed(stops[unsigned(t)] - starts[unsigned(t)])
        code = (np.uint64(seed) ^ _word(buffer, start, size)) * _ODD
        for at in range(8, size + 1, 8):
            code = (code ^ code >> np.uint64(32)) * _ODD  # or a change in one word could be undone in the next
            code = (code ^ code >> np.uint64(29) ^ _word(buffer, start + at, size - at)) * _ODD
        code = code << np.uint64(1) | np.uint64(size > 7)  # no two tokens of up to seven bytes have one code
        slot = _first_slot(code, len(table))
        while True:
            known = table[unsigned(slot)]
            if known < 0:
                if distinct == len(codes) or bounds[distinct] + size + 16 > len(spelled):
                    return t, distinct
                for k in range(size):
                    spelled[bounds[distinct] + k] = buffer[start + k]
                spelled[bounds[distinct] + size], bounds[distinct + 1] = ending, bounds[distinct] + size + (ending >= 0)
                table[slot], codes[distinct], known = distinct, code, distinct
                distinct += 1
                break
            if codes[unsigned(known)] == code and (
                size <= 7 or _same(buffer, start, size, spelled, bounds[known], bounds[known + 1] - (ending >= 0))
            ):
                break
            slot = (slot + 1) & (len(table) - 1)
        ids[unsigned(t)] = known
    return len(starts), distinct


@kernel
def _table(codes: Words, size: int) -> Ids:
    table = np.empty(size, np.int32)
    for slot in range(size):
        table[slot] = -1
    for known in range(len(codes)):
        slot = _first_slot(codes[known], size)
        while table[slot] >= 0:
            slot = (slot + 1) & (size - 1)
        table[slot] = known
    return table


@step
def _first_slot(code: np.uint64, size: int) -> int:
    """By the highest bits, which are the best mixed."""
    return int(signed((code >> np.uint64(32)) * np.uint64(size) >> np.uint64(32)))


@step
def _same(buffer: Bytes, start: int, size: int, other: Bytes, other_start: int, other_stop: int) -> bool:
    differs = np.uint64(other_stop - other_start != size)
    for at in range(0, 0 if differs else size, 8):
        differs |= _word(buffer, start + at, size - at) ^ _word(other, other_start + at, size - at)
    return not differs


@step
def _word(buffer: Bytes, at: int, size: int) -> np.uint64:
    """Up to eight bytes. Fewer are followed by a 1, so that no two runs give the same word."""
    past = np.uint64(1) << np.uint64(8 * (size & 7))
    word: np.uint64 = load_word(buffer, at)
    return word if size >= 8 else word & past - np.uint64(1) | past
