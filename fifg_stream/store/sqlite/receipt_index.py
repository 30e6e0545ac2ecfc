"""The index that says which granules may hold a receipt's key.

An entry is 8 bytes: the top 40 bits of a key, which are its *fingerprint*, and then its granule. The granule has the
whole key, so an entry that matches by chance, or whose receipt has gone, costs only a read.

Entries are kept in sorted *runs*. Each batch of receipts adds one, and small runs are merged. SQLite's own indexes
would rewrite a page for every receipt, because keys are random. A search reads only the runs that are near in time,
and only the pages of those that it needs, so its memory does not grow with the store.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from fifg_stream.model.arrays import Bools, Longs, Words
from fifg_stream.runtime.jit import kernel
from fifg_stream.store.sqlite.checksums import damaged
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.pruning import delete_index_run
from fifg_stream.store.sqlite.schema import PAGES_A_RUN

MOST_RUN_ENTRIES = 1 << 21  # runs are merged in memory
_GRANULE_BITS = 24  # for a granule's id, less that of its run's first granule
_FINGERPRINT_MASK = np.uint64((1 << 64) - (1 << _GRANULE_BITS))
_ENTRY = np.dtype("<u8")
_PAGE_ENTRIES = 505  # as many as fit one of SQLite's pages
_PAGES_AT_ONCE = 500
_DIRECTORY = PAGES_A_RUN - 1  # the page that has the first entry of each of a run's other pages


class _Run(NamedTuple):
    """A row of `index_runs`. The times cover those of all its receipts."""

    id: int  # 0 until it is stored
    size: int
    first_granule: int
    last_granule: int
    first_ms: int
    last_ms: int


def fingerprints_of(keys: Words) -> Words:
    """Return the fingerprint of each key, or of each entry."""
    return keys & _FINGERPRINT_MASK


class FingerprintSet:
    """Some fingerprints, among which many others can be looked for quickly."""

    def __init__(self, fingerprints: Words) -> None:
        self.sorted = np.sort(fingerprints)
        n_bits = max(32 * len(fingerprints), 64).bit_length()
        self._shift = np.uint64(64 - n_bits)
        self._bits = _top_bits_of(self.sorted, self._shift, 1 << n_bits)

    def has(self, keys: Words) -> Bools:
        """Return whether the set has the fingerprint of each key, or of each entry."""
        return _are_among(keys, self.sorted, self._bits, self._shift)


class ReceiptIndex:
    """A store's index of receipts. Call its methods inside a transaction."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def find(self, fingerprints: Words, first_ms: int, last_ms: int) -> tuple[Words, Longs]:
        """Return the fingerprint and the granule of each entry that matches, in the runs that overlap a period."""
        found, granules = [np.zeros(0, np.uint64)], [np.zeros(0, np.int64)]
        runs = self._runs(f"last_ms >= {first_ms:d} AND first_ms <= {last_ms:d}")
        if runs:
            wanted = FingerprintSet(fingerprints)
            for run in runs:
                for entries in self._read(run, self._pages_with(run, wanted.sorted)):
                    entries = entries[wanted.has(entries)]
                    found.append(fingerprints_of(entries))
                    granules.append((entries & ~_FINGERPRINT_MASK).astype(np.int64) + run.first_granule)
        return np.concatenate(found), np.concatenate(granules)

    def add(self, fingerprints: Words, granules: Longs, first_ms: int, last_ms: int) -> Words:
        """Add entries for granules that are newer than any in the index. Return the fingerprints that are repeated."""
        run = _Run(0, len(granules), int(granules.min()), int(granules.max()), first_ms, last_ms)
        entries = np.sort(fingerprints | (granules - run.first_granule).astype(np.uint64))
        repeats = fingerprints_of(entries[1:][(entries[1:] ^ entries[:-1]) < 1 << _GRANULE_BITS])
        parts = [(run, entries)]
        for earlier in reversed(self._runs()):
            is_too_wide = run.last_granule - earlier.first_granule >= 1 << _GRANULE_BITS
            if earlier.size > 2 * run.size or earlier.size + run.size > MOST_RUN_ENTRIES or is_too_wide:
                break
            parts += [(earlier, some) for some in self._read(earlier, np.arange(_n_pages(earlier)))]
            delete_index_run(self._db, earlier.id)
            times_ms = min(earlier.first_ms, run.first_ms), max(earlier.last_ms, run.last_ms)
            run = _Run(0, earlier.size + run.size, earlier.first_granule, run.last_granule, *times_ms)
        if len(parts) > 1:
            entries = np.concatenate([some + np.uint64(old.first_granule - run.first_granule) for old, some in parts])
            entries.sort()
        self._write(run, entries)
        return repeats

    def widen(self, granule_id: int, first_ms: int, last_ms: int) -> None:
        """Make the run that has a granule's entries cover a period, since later records can move a receipt in time."""
        self._db.execute(
            "UPDATE index_runs SET first_ms = min(first_ms, ?2), last_ms = max(last_ms, ?3)"
            " WHERE ?1 BETWEEN first_granule AND last_granule AND (first_ms > ?2 OR last_ms < ?3)",
            [granule_id, first_ms, last_ms],
        )

    def check(self) -> None:
        """Read all of the index, and raise `GranuleError` if it is damaged."""
        for run in self._runs():
            for _ in self._read(run, np.append(np.arange(_n_pages(run)), _DIRECTORY)):
                pass

    def _runs(self, condition: str = "1") -> list[_Run]:
        return [_Run(*row) for row in self._db.execute(f"SELECT * FROM index_runs WHERE {condition} ORDER BY id")]

    def _pages_with(self, run: _Run, wanted: Words) -> Longs:
        """Return the pages of a run that may have some sorted fingerprints. One fingerprint may span two pages."""
        firsts = fingerprints_of(next(self._read(run, np.array([_DIRECTORY]))))
        stops = np.append(wanted.searchsorted(firsts[1:], "right"), len(wanted))
        return np.flatnonzero(wanted.searchsorted(firsts) < stops)

    def _read(self, run: _Run, pages: Longs) -> Iterator[Words]:
        """Yield the entries of some pages of a run, which are given in rising order, a few pages at a time."""
        for first in range(0, len(pages), _PAGES_AT_ONCE):
            ids = (run.id * PAGES_A_RUN + pages[first : first + _PAGES_AT_ONCE]).tolist()
            chosen = f"BETWEEN {ids[0]} AND {ids[-1]}" if ids[-1] - ids[0] < len(ids) else f"IN ({str(ids)[1:-1]})"
            rows = self._db.execute(
                f"SELECT checksum, coalesce(CAST(entries AS BLOB), x'') FROM index_pages WHERE id {chosen} ORDER BY id"
            ).fetchall()
            blobs = [blob for _, blob in rows]
            if len(rows) != len(ids) or [checksum for checksum, _ in rows] != _checksums(blobs, ids):
                raise damaged("its index of receipts fails its checksum")
            yield np.frombuffer(bytearray().join(blobs), _ENTRY)

    def _write(self, run: _Run, entries: Words) -> None:
        run_id = self._db.execute("INSERT INTO index_runs VALUES (NULL, ?, ?, ?, ?, ?)", run[1:]).lastrowid
        assert run_id is not None
        data, page_bytes = entries.astype(_ENTRY, copy=False).data.cast("B"), _PAGE_ENTRIES * _ENTRY.itemsize
        blobs = [data[start : start + page_bytes] for start in range(0, len(data), page_bytes)]
        ids = [run_id * PAGES_A_RUN + page for page in (*range(len(blobs)), _DIRECTORY)]
        blobs.append(entries[::_PAGE_ENTRIES].astype(_ENTRY).data.cast("B"))
        rows = zip(ids, _checksums(blobs, ids), blobs, strict=True)
        self._db.connection.executemany("INSERT INTO index_pages VALUES (?, ?, ?)", rows)


def _n_pages(run: _Run) -> int:
    return -(-run.size // _PAGE_ENTRIES)


def _checksums(blobs: Sequence[bytes | memoryview], ids: list[int]) -> list[int]:
    """Return the checksum of each page. It is seeded with the page's id, so that no page can pass for another."""
    return [digest & 0x7FFFFFFF for digest in map(xxh3_64_intdigest, blobs, ids, strict=True)]


@kernel
def _top_bits_of(fingerprints: Words, shift: np.uint64, n_bits: int) -> Words:
    """Return a bitset in which bit `fingerprint >> shift` is set for each of the fingerprints."""
    bits = np.zeros(n_bits // 64, np.uint64)
    for fingerprint in fingerprints:
        bit = fingerprint >> shift
        bits[bit >> np.uint64(6)] |= np.uint64(1) << (bit & np.uint64(63))
    return bits


@kernel
def _are_among(keys: Words, fingerprints: Words, bits: Words, shift: np.uint64) -> Bools:
    """Return whether each key's fingerprint is among some sorted ones. Their bitset spares most keys the search."""
    are_among = np.zeros(len(keys), np.bool_)
    for k in range(len(keys)):
        bit = keys[k] >> shift
        if bits[bit >> np.uint64(6)] >> (bit & np.uint64(63)) & np.uint64(1):
            fingerprint = keys[k] & _FINGERPRINT_MASK
            place = np.searchsorted(fingerprints, fingerprint)
            are_among[k] = place < len(fingerprints) and fingerprints[place] == fingerprint
    return are_among
