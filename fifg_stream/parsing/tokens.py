"""Numbers the distinct runs of bytes in a buffer, so that Python has to decode each of them only once.

Records and FIMI files are read this way. `records/walker.py` says how it compares with the libraries.
"""

import secrets
from typing import NamedTuple

import numpy as np

from fifg_stream.model.arrays import Bytes, Ids, Words
from fifg_stream.runtime.intrinsics import load_word
from fifg_stream.runtime.jit import kernel, signed, step, unsigned

_PADDING = 16  # kernels read several bytes at a time, and so a little past the end of a buffer
_SEED = secrets.randbits(63)  # unknown to whoever wrote the input, so its tokens cannot be chosen to collide
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses no bits


class Tokens(NamedTuple):
    """Runs of bytes in a buffer. Token t is `buffer[starts[t]:stops[t]]`."""

    starts: Ids
    stops: Ids


def as_buffer(*parts: bytes) -> Bytes:
    """Return the parts end to end, followed by the padding that kernels need."""
    return np.frombuffer(b"".join([*parts, bytes(_PADDING)]), np.uint8)


class _TokenTable(NamedTuple):
    """A hash table of distinct tokens, with open addressing."""

    slots: Ids  # the id in each slot, or -1; never over a quarter full
    hashes: Words  # by id
    bounds: Ids  # token i, with its separator, is `text[bounds[i]:bounds[i + 1]]`
    text: Bytes


class Interner:
    """Numbers distinct tokens from 0, in order of first appearance.

    If a `separator` byte is given, it follows each of the new tokens that `add` returns.
    """

    def __init__(self, separator: int = -1) -> None:
        self._separator = separator
        self._clear(1024, 0)

    def _clear(self, capacity: int, text_bytes: int) -> None:
        """Start an empty table with room for `capacity` tokens, which is a power of two, and `text_bytes` of text."""
        self._n_ids = 0
        self._table = _TokenTable(
            np.full(4 * capacity, -1, np.int32),
            np.empty(capacity, np.uint64),
            np.zeros(capacity + 1, np.int32),
            np.empty(max(text_bytes, 16 * capacity) + _PADDING, np.uint8),
        )

    @property
    def size(self) -> int:
        """The number of bytes that the distinct tokens take."""
        return int(self._table.bounds[self._n_ids])

    def add(self, buffer: Bytes, tokens: Tokens) -> tuple[Ids, int, bytes]:
        """Return the id of each token, the number of ids that are new, and the tokens of the new ids end to end."""
        ids = np.empty(len(tokens.starts), np.int32)
        ids_before, size_before = self._n_ids, self.size
        done = 0
        while True:
            done, self._n_ids = _intern(buffer, tokens, ids, done, self._table, self._n_ids, _SEED, self._separator)
            if done == len(ids):
                return ids, self._n_ids - ids_before, self._table.text[size_before : self.size].tobytes()
            self._grow(int(tokens.stops[done] - tokens.starts[done]))

    def _grow(self, token_bytes: int) -> None:
        """Move the tokens to a table that has room for at least one more of that size. They keep their ids."""
        bounds, text = self._table.bounds[: self._n_ids + 1], self._table.text[: self.size].tobytes()
        self._clear(max(len(self._table.hashes), 1 << (2 * self._n_ids).bit_length()), 2 * (len(text) + token_bytes))
        self.add(as_buffer(text), Tokens(bounds[:-1], bounds[1:] - 1 if self._separator >= 0 else bounds[1:]))


@kernel
def _intern(
    buffer: Bytes, tokens: Tokens, ids: Ids, done: int, table: _TokenTable, n_ids: int, seed: int, separator: int
) -> tuple[int, int]:
    """Write each token's id into `ids`, from token number `done` on, and add new tokens to the table until it is full.

    Return the number of tokens that are then done, and the number of ids in the table.
    """
    slots, hashes, bounds, text = table
    separator_size = 1 if separator >= 0 else 0
    for token in range(done, len(ids)):
        start = signed(tokens.starts[unsigned(token)])
        size = signed(tokens.stops[unsigned(token)]) - start
        hashed = _hash(buffer, start, size, seed)
        # The search starts at a slot that comes from the hash's highest bits, which are the best mixed.
        slot = signed(((hashed >> np.uint64(32)) * np.uint64(len(slots))) >> np.uint64(32))
        while True:
            found = slots[unsigned(slot)]
            if found < 0:
                at = bounds[n_ids]
                if n_ids == len(hashes) or at + size + _PADDING > len(text):
                    return token, n_ids
                for k in range(size):
                    text[at + k] = buffer[start + k]
                text[at + size] = separator
                slots[slot], hashes[n_ids], bounds[n_ids + 1] = n_ids, hashed, at + size + separator_size
                found = n_ids
                n_ids += 1
                break
            if hashes[unsigned(found)] == hashed and (
                size <= 7 or _are_equal(buffer, start, size, text, bounds[found], bounds[found + 1] - separator_size)
            ):
                break
            slot = (slot + 1) & (len(slots) - 1)
        ids[unsigned(token)] = found
    return len(ids), n_ids


@step
def _hash(buffer: Bytes, start: int, size: int, seed: int) -> np.uint64:
    """Return the hash of a token. The lowest bit marks a token of over seven bytes, and shorter ones never collide."""
    hashed = (np.uint64(seed) ^ _word(buffer, start, size)) * _MULTIPLIER
    for at in range(8, size + 1, 8):
        # Without this first round, a change in one word could be undone by a change in the next.
        hashed = (hashed ^ (hashed >> np.uint64(32))) * _MULTIPLIER
        hashed = (hashed ^ (hashed >> np.uint64(29)) ^ _word(buffer, start + at, size - at)) * _MULTIPLIER
    return (hashed << np.uint64(1)) | np.uint64(size > 7)


@step
def _are_equal(buffer: Bytes, start: int, size: int, other: Bytes, other_start: int, other_stop: int) -> bool:
    """Return whether the `size` bytes from `buffer[start]` on equal `other[other_start:other_stop]`."""
    if other_stop - other_start != size:
        return False
    differences = np.uint64(0)
    for at in range(0, size, 8):
        differences |= _word(buffer, start + at, size - at) ^ _word(other, other_start + at, size - at)
    return not differences


@step
def _word(buffer: Bytes, at: int, size: int) -> np.uint64:
    """Return up to eight bytes as a number. Fewer are followed by a 1 bit, so that different sizes never agree."""
    end_bit = np.uint64(1) << np.uint64(8 * (size & 7))
    word: np.uint64 = load_word(buffer, at)
    return word if size >= 8 else (word & (end_bit - np.uint64(1))) | end_bit
