"""Finds the granules whose receipts may match new entries, and adds the new entries to the index."""

from collections.abc import Iterator

import numpy as np

from fifg_stream.matching.history import keys_of, receipt_keys
from fifg_stream.matching.segments import is_void_without_segment
from fifg_stream.model.arrays import Longs, Words
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import ACTION, RECEIPT_HASH, SEGMENT
from fifg_stream.model.receipts import hashes_of
from fifg_stream.model.times import LATEST_TIME_MS
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.receipt_index import MOST_RUN_ENTRIES, FingerprintSet, ReceiptIndex, fingerprints_of


class CandidateSearch:
    """The search for one transaction's new entries. It keeps only their keys, and looks for many at a time.

    After `finish`, `granules` has the stored and new granules to read, and `period_ms` the times that can match.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._index = ReceiptIndex(db)
        self._matches: list[Words] = [np.zeros(0, np.uint64)]
        self._window_ms = 0
        self.granules: set[int] = set()
        self.period_ms = LATEST_TIME_MS, 0
        self._start_batch()

    def _start_batch(self) -> None:
        self._ids: list[Longs] = []
        self._keys: list[Words] = []
        self._granule_ids: list[int] = []
        self._voids: list[Longs] = [np.zeros(0, np.int64)]  # the numbers of the voids that have no segment
        self._segments: set[str] = set()
        self._size = 0
        self._span_ms: tuple[int, int] = LATEST_TIME_MS, 0

    def add(self, granule_id: int, entries: Baskets, span_ms: tuple[int, int], window_ms: int) -> None:
        """Take a new granule's entries, which must all have ids, and the range of their times."""
        self._ids.append(entries.numbers(RECEIPT_HASH))
        self._keys.append(receipt_keys(entries))
        self._granule_ids.append(granule_id)
        self._segments.update(entries.labels(SEGMENT).names)
        if ACTION in entries.columns:
            self._voids.append(self._size + np.flatnonzero(is_void_without_segment(entries)))
        self._size += len(entries)
        self._span_ms = _covering(self._span_ms, span_ms)
        self._window_ms = min(max(self._window_ms, window_ms), LATEST_TIME_MS)
        if self._size >= MOST_RUN_ENTRIES:
            self._search_batch()

    def finish(self) -> FingerprintSet | None:
        """Return the fingerprints of the entries that may match one another, or None if there are none."""
        self._search_batch()
        return FingerprintSet(np.concatenate(self._matches)) if self.granules else None

    def _search_batch(self) -> None:
        """Look for the batch's keys in the index and among themselves, and add them to the index."""
        if not self._size:
            return
        own = fingerprints_of(np.concatenate(self._keys))
        granules = np.repeat(self._granule_ids, list(map(len, self._keys)))
        period_ms = self._span_ms[0] - self._window_ms, self._span_ms[1] + self._window_ms
        self.period_ms = _covering(self.period_ms, period_ms)

        def note(found: Words, found_in: Longs, probes: Words, rows: Longs | slice) -> None:
            """Note some entries that were found, and those of the batch's `rows` whose probes found them."""
            if len(found):
                is_match = FingerprintSet(found).has(probes)
                self._matches += [found, own[rows][is_match]]
                self.granules.update(np.unique(np.append(found_in, granules[rows][is_match])).tolist())

        found, found_in = self._index.find(own, *period_ms)
        repeats = self._index.add(own, granules, *self._span_ms)
        note(np.append(found, repeats), found_in, own, slice(None))
        for probes, rows in self._probes_in_other_segments(own):
            note(*self._index.find(probes, *period_ms), probes, rows)
        self._start_batch()

    def _probes_in_other_segments(self, own: Words) -> Iterator[tuple[Words, Longs]]:
        """Yield further fingerprints to look for, each with the number of its entry in the batch.

        A void with no segment may be for a receipt in any segment, and may have been stored before that receipt.
        """
        self._db.connection.executemany("INSERT OR IGNORE INTO segments VALUES (?)", zip(sorted(self._segments)))
        segments = [label for (label,) in self._db.execute("SELECT label FROM segments ORDER BY label")]
        if len(segments) < 2 or segments[0]:
            return
        ids, voids, hashes = np.concatenate(self._ids), np.concatenate(self._voids), hashes_of(segments)
        with_no_segment = fingerprints_of(keys_of(ids, hashes[:1]))
        rows = np.flatnonzero(with_no_segment != own)
        yield with_no_segment[rows], rows
        at_once = max(MOST_RUN_ENTRIES // len(segments), 1)
        for first in range(0, len(voids), at_once):
            some = voids[first : first + at_once]
            yield fingerprints_of(keys_of(ids[some, None], hashes[1:]).ravel()), np.repeat(some, len(segments) - 1)


def _covering(one: tuple[int, int], other: tuple[int, int]) -> tuple[int, int]:
    return min(one[0], other[0]), max(one[1], other[1])
