"""Reading the selected baskets from the store's granules. Call everything here inside a transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from fifg_stream.granulation.codec import UINT16
from fifg_stream.model.arrays import Bools, Ids, Longs
from fifg_stream.model.columns import TIME
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.model.labels import Labels
from fifg_stream.model.selection import Selection
from fifg_stream.store.sqlite.checksums import LabelTable
from fifg_stream.store.sqlite.conditions import SqlSelection
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.unpacking import read_columns, read_granules

CHUNK_ENTRIES = 20_000_000  # items in baskets, with each basket as one more; mining takes about 30 bytes for each
SCATTERED_ID = "(id * 2654435761 >> 16)"  # a hash of the id, or a chunk could hold every granule of one partition
_SLICE_BASKETS = 500_000
_SLICES_KEPT = 3
_SAMPLE_GRANULES = 64


class _Slice(NamedTuple):
    """A few neighbouring granules, with a value for each of their baskets in `chosen` and in each column."""

    table: str
    condition: str  # SQL for the granules
    chosen: Bools  # whether the basket is selected
    labels: Mapping[str, Labels]
    times_ms: Longs  # empty unless they were needed


class BasketReader:
    """The part of a snapshot that unpacks granules. It keeps the store's labels and the last few slices in memory."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._label_table = LabelTable(db.connection)
        self.labels: list[str] = []
        # Questions about each group in turn go over the same few slices again and again.
        self._granules = lru_cache(_SLICES_KEPT)(partial(read_granules, db, self.labels, with_baskets=True))
        self._columns = lru_cache(_SLICES_KEPT)(partial(read_columns, db))

    def catch_up(self) -> None:
        """Forget the slices, and read any new labels. Call this whenever the store has changed."""
        self._granules.cache_clear()
        self._columns.cache_clear()
        self.labels += self._label_table.read_new()

    def count(self, part: SqlSelection) -> int:
        """Return the number of selected baskets."""
        (in_whole_granules,) = self._db.execute(f"SELECT total(n) FROM {part.table} WHERE {part.whole}").fetchone()
        return int(in_whole_granules) + sum(int(piece.chosen.sum()) for piece in self._slices(part, only_cut=True))

    def read(self, part: SqlSelection, *, with_baskets: bool = True) -> GranuleSet:
        """Return the selected baskets. Only fuzzy sets are read if a granule is fuzzy-only, or not `with_baskets`."""
        whole = read_granules(self._db, self.labels, part.table, part.whole, with_baskets)
        cut = [
            self._granules(piece.table, piece.condition).taken(np.flatnonzero(piece.chosen))
            for piece in self._slices(part, only_cut=True)
        ]
        return GranuleSet.joined([whole, *cut]) if cut else whole

    def group_sizes(self, selection: Selection, column: str) -> Counter[str]:
        """Return how many of the selected baskets have each label of a basket column."""
        sizes = Counter[str]()
        for piece in self._slices(SqlSelection(selection), column):
            labels = piece.labels[column]
            sizes += dict(zip(labels.names, np.bincount(labels.ids[piece.chosen]).tolist(), strict=False))
        return sizes

    def read_groups(self, parts: list[SqlSelection], column: str) -> dict[str, GranuleSet]:
        """Return the baskets of several selections together, grouped by their label in a column."""
        groups = defaultdict(list)
        for part in parts:
            for piece in self._slices(part, column):
                granules, labels = self._granules(piece.table, piece.condition), piece.labels[column]
                for label_id, baskets in _grouped(labels.ids, piece.chosen):
                    groups[labels.names[label_id]].append(granules.taken(baskets))
        return {label: GranuleSet.joined(pieces) for label, pieces in groups.items()}

    def read_by_period(self, selection: Selection, bounds_ms: Longs) -> Iterator[tuple[int, RaggedIds]]:
        """Yield the selected baskets of each slice, grouped by the period that they fall in."""
        for piece in self._slices(SqlSelection(selection), TIME):
            baskets = self._granules(piece.table, piece.condition).require_baskets()
            periods = np.searchsorted(bounds_ms, piece.times_ms, "right") - 1
            for period, numbers in _grouped(periods, piece.chosen):
                yield period, baskets.taken(numbers)

    def measure(self, part: SqlSelection) -> tuple[int, int]:
        """Return how many granules a selection overlaps, and about how many of their baskets fit in one chunk."""
        (n_granules,) = self._db.execute(f"SELECT count(*) FROM granules WHERE {part.overlapping}").fetchone()
        sample = self._db.execute(
            "SELECT n, coalesce(CAST(counts AS BLOB), x'') FROM granules CROSS JOIN fuzzy_sets ON granule = id"
            f" WHERE {part.overlapping} AND {SCATTERED_ID} % {max(n_granules // _SAMPLE_GRANULES, 1)} = 0"
        ).fetchall()
        baskets = sum(n for n, _ in sample)
        items = sum(int(np.frombuffer(counts, UINT16, len(counts) // 2).sum()) for _, counts in sample)
        return n_granules, max(CHUNK_ENTRIES * max(baskets, 1) // max(baskets + items, 1), 1)

    def _slices(self, part: SqlSelection, *more_columns: str, only_cut: bool = False) -> Iterator[_Slice]:
        """Yield the granules that a selection overlaps, a few at a time, leaving out slices with no selected basket."""
        condition = part.cut if only_cut else part.overlapping
        selection = part.selection
        names = {*more_columns, *(test.column for test in selection.filters)}
        if selection.is_timed:
            names.add(TIME)
        sizes = dict(self._db.execute(f"SELECT id, n FROM {part.table} WHERE {condition} AND n ORDER BY id"))
        for ids in batches_within(sizes, _SLICE_BASKETS):
            in_slice = f"id BETWEEN {ids[0]} AND {ids[-1]} AND {condition} AND n"
            labels, times_ms = self._columns(part.table, in_slice, frozenset(names))
            chosen = np.ones(sum(map(sizes.__getitem__, ids)), np.bool_)
            for test in selection.filters:
                column = labels[test.column]
                chosen &= np.array(list(map(test.accepts, column.names)))[column.ids]
            if selection.since_ms is not None:
                chosen &= times_ms >= selection.since_ms
            if selection.until_ms is not None:
                chosen &= times_ms < selection.until_ms
            if chosen.any():
                yield _Slice(part.table, in_slice, chosen, labels, times_ms)


def batches_within[Key](sizes: Mapping[Key, int], limit: int) -> Iterator[tuple[Key, ...]]:
    """Yield the keys in order, in batches whose sizes add up to at most `limit`. A larger key is a batch by itself."""
    batch: list[Key] = []
    total = 0
    for key, size in sizes.items():
        if batch and total + size > limit:
            yield tuple(batch)
            batch, total = [], 0
        batch.append(key)
        total += size
    if batch:
        yield tuple(batch)


def _grouped(keys: Ids | Longs, chosen: Bools) -> Iterator[tuple[int, Longs]]:
    """Return each key that a chosen basket has, with the rising numbers of the chosen baskets that have it."""
    baskets = np.flatnonzero(chosen)
    keys = keys[baskets]
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")  # narrow keys sort by radix
    sizes = np.bincount(keys)
    groups = np.split(baskets[order], np.cumsum(sizes[sizes > 0])[:-1])
    return zip(np.flatnonzero(sizes).tolist(), groups, strict=True)
