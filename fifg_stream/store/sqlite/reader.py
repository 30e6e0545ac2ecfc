"""Reading the selected baskets into the arrays that mining takes. Call everything here inside a transaction.

Kernels do not check their bounds, so everything is checked here for damage first.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar
from zlib import crc32

import numpy as np
import zstandard

from fifg_stream.errors import InputError
from fifg_stream.granulation.codec import UINT16, unpack_columns, unpack_many
from fifg_stream.model.arrays import Bools, Ids, Longs, Shorts, offsets_of
from fifg_stream.model.columns import TIME
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.model.labels import Labels
from fifg_stream.model.selection import Selection
from fifg_stream.runtime.jit import kernel, unsigned
from fifg_stream.runtime.parallel import parallel_map, split_range
from fifg_stream.store.sqlite.checksums import LabelTable, damaged, frame_checksum
from fifg_stream.store.sqlite.conditions import SqlSelection
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.writer import ITEM_ID

Key = TypeVar("Key")

CHUNK_ENTRIES = 20_000_000  # items in baskets, with each basket as one more; mining takes about 30 bytes for each
SCATTERED_ID = "(id * 2654435761 >> 16)"  # a hash of the id, or a chunk could hold every granule of one partition
_SLICE_BASKETS = 500_000
_SLICES_KEPT = 3
_SAMPLE_GRANULES = 64
_PART_ENTRIES = 1 << 18


class _Slice(NamedTuple):
    """A few neighbouring granules, with a value for each of their baskets in `chosen` and in each column."""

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
        (in_whole_granules,) = self._db.execute(f"SELECT total(n) FROM granules WHERE {part.whole}").fetchone()
        return int(in_whole_granules) + sum(int(piece.chosen.sum()) for piece in self._slices(part, only_cut=True))

    def read(self, part: SqlSelection, *, with_baskets: bool = True) -> GranuleSet:
        """Return the selected baskets. Only fuzzy sets are read if a granule is fuzzy-only, or not `with_baskets`."""
        whole = read_granules(self._db, self.labels, part.whole, with_baskets)
        cut = [
            self._granules(piece.condition).taken(np.flatnonzero(piece.chosen))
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
                granules, labels = self._granules(piece.condition), piece.labels[column]
                for label_id, baskets in _grouped(labels.ids, piece.chosen):
                    groups[labels.names[label_id]].append(granules.taken(baskets))
        return {label: GranuleSet.joined(pieces) for label, pieces in groups.items()}

    def read_by_period(self, selection: Selection, bounds_ms: Longs) -> Iterator[tuple[int, RaggedIds]]:
        """Yield the selected baskets of each slice, grouped by the period that they fall in."""
        for piece in self._slices(SqlSelection(selection), TIME):
            baskets = self._granules(piece.condition).require_baskets()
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
        sizes = dict(self._db.execute(f"SELECT id, n FROM granules WHERE {condition} AND n ORDER BY id"))
        for ids in batches_within(sizes, _SLICE_BASKETS):
            in_slice = f"id BETWEEN {ids[0]} AND {ids[-1]} AND {condition} AND n"
            labels, times_ms = self._columns(in_slice, frozenset(names))
            chosen = np.ones(sum(map(sizes.__getitem__, ids)), np.bool_)
            for test in selection.filters:
                column = labels[test.column]
                chosen &= np.array(list(map(test.accepts, column.names)))[column.ids]
            if selection.since_ms is not None:
                chosen &= times_ms >= selection.since_ms
            if selection.until_ms is not None:
                chosen &= times_ms < selection.until_ms
            if chosen.any():
                yield _Slice(in_slice, chosen, labels, times_ms)


def batches_within(sizes: Mapping[Key, int], limit: int) -> Iterator[tuple[Key, ...]]:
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


def read_granules(db: Database, labels: Sequence[str], condition: str, with_baskets: bool) -> GranuleSet:
    """Return the granules that meet an SQL condition, with their items as ids into `labels`.

    The baskets are left out if `with_baskets` is false, or if any of the granules is fuzzy-only.
    """
    packed = "CAST(b.items AS BLOB), CAST(c.items AS BLOB)" if with_baskets else "NULL, NULL"
    join_baskets = "LEFT JOIN baskets b ON b.granule = id" if with_baskets else ""
    rows = db.execute(
        # Damage can change a value's type, hence the casts. Formats before 4 have no row in granule_checksums.
        "SELECT n, coalesce(CAST(f.items AS BLOB), x''), coalesce(CAST(counts AS BLOB), x''),"
        f" CAST(coalesce(c.fuzzy_set, crc32) AS INTEGER), {packed} FROM granules"
        " LEFT JOIN granule_checksums c ON c.granule = id"
        f" LEFT JOIN fuzzy_sets f ON f.granule = id {join_baskets}"
        f" WHERE {condition} ORDER BY id"
    ).fetchall()
    n, ids, counts, checksums, frames, recorded = zip(*rows, strict=True) if rows else [()] * 6
    del rows
    for frame, checksum in zip(frames, recorded, strict=True):
        _check_owner(frame, checksum)
    if tuple(map(crc32, counts, map(crc32, ids))) != checksums:
        raise damaged("a fuzzy set fails its checksum")
    lengths = np.fromiter(map(len, counts), np.int64, len(counts)) // UINT16.itemsize
    members = RaggedIds.of(lengths, np.frombuffer(bytearray().join(ids), ITEM_ID))
    if members.ids.max(initial=-1) >= len(labels):
        raise damaged("an item has no label")
    found = GranuleSet(labels, np.array(n, np.int64), members, np.frombuffer(bytearray().join(counts), UINT16), None)
    del ids, counts
    is_fuzzy_only = None in frames and any(size and not frame for size, frame in zip(n, frames, strict=True))
    return replace(found, baskets=_unpacked(found, frames)) if with_baskets and not is_fuzzy_only else found


def read_columns(db: Database, condition: str, names: frozenset[str]) -> tuple[dict[str, Labels], Longs]:
    """Return basket columns of the granules that meet an SQL condition: those of labels, and the times if named."""
    rows = db.execute(
        "SELECT n, CAST(b.context AS BLOB), CAST(c.context AS BLOB) FROM granules"
        " LEFT JOIN granule_checksums c ON c.granule = id LEFT JOIN baskets b ON b.granule = id"
        f" WHERE {condition} ORDER BY id"
    ).fetchall()
    for _, context, recorded in rows:
        _check_owner(context, recorded)
        if context is None:
            raise InputError(
                "this needs each basket's time or segment, and some granules were made with --fuzzy-only: "
                "only itemsets can be had of them, over a period that cuts none"
            )
    try:
        columns = unpack_columns([(n, context) for n, context, _ in rows], names)
    except ValueError as error:
        raise damaged(f"some baskets' times or segments cannot be read ({error})") from error
    times_ms = np.asarray(columns.get(TIME, ()), np.int64)
    return {name: column for name, column in columns.items() if isinstance(column, Labels)}, times_ms


def _check_owner(frame: bytes | None, recorded: bytes | None) -> None:
    """Check that a frame is the one that was stored with its granule, if the store has a record of that."""
    if recorded is not None and frame_checksum(frame) != recorded:
        raise damaged("some baskets are missing, or fail their checksum")


def _unpacked(found: GranuleSet, frames: Sequence[bytes | None]) -> RaggedIds:
    """Decompress the baskets of the granules in `found`, which has their fuzzy sets, using every core."""
    members = found.members
    first_baskets, first_entries = offsets_of(found.sizes), _entry_offsets(members.offsets, found.counts)
    baskets = RaggedIds(np.zeros(first_baskets[-1] + 1, np.int64), np.empty(first_entries[-1], np.int32))

    def unpack(part: tuple[int, int]) -> None:
        first, last = part
        size = first_baskets[last] - first_baskets[first] + first_entries[last] - first_entries[first]
        try:
            numbers = unpack_many(filter(None, frames[first:last]), int(size))
        except (zstandard.ZstdError, ValueError) as error:
            raise damaged(f"some baskets cannot be read ({error})") from error
        some = slice(first, last + 1)
        arrays = (first_baskets[some], first_entries[some], members.offsets[some], members.ids)
        if not _spread(numbers, *arrays, baskets.offsets, baskets.ids):
            raise damaged("its baskets do not match its fuzzy sets")

    parallel_map(unpack, split_range(len(frames), len(baskets.ids) // _PART_ENTRIES))
    return baskets


@kernel
def _entry_offsets(offsets: Longs, counts: Shorts) -> Longs:
    """Return where each granule's items would start if all the baskets were laid end to end.

    `counts[offsets[g]:offsets[g + 1]]` are the counts in granule g's fuzzy set, and they add up to its number of items.
    """
    totals = np.zeros(len(offsets), np.int64)
    for g in range(len(offsets) - 1):
        total = totals[g]
        for j in range(unsigned(offsets[g]), unsigned(offsets[g + 1])):
            total += counts[j]
        totals[g + 1] = total
    return totals


@kernel
def _spread(
    numbers: Shorts,
    first_baskets: Longs,
    first_entries: Longs,
    first_members: Longs,
    members: Ids,
    offsets: Longs,
    ids: Ids,
) -> bool:
    """Fill `offsets` and `ids` with the baskets of some granules. Return False if they do not fit the fuzzy sets.

    `numbers` holds each granule's basket sizes and then its items, each item as a place in its granule's fuzzy set.
    `members` holds the store's item ids for all the fuzzy sets. The three `first_` arrays say where each granule starts
    in `offsets`, in `ids` and in `members`.
    """
    at = 0
    for g in range(len(first_baskets) - 1):
        entry, own = first_entries[g], members[first_members[g] : first_members[g + 1]]
        for b in range(first_baskets[g], first_baskets[g + 1]):
            entry += numbers[at]
            offsets[b + 1] = entry
            at += 1
        if entry != first_entries[g + 1]:
            return False
        for j in range(unsigned(first_entries[g]), unsigned(entry)):
            if numbers[unsigned(at)] >= len(own):
                return False
            ids[j] = own[numbers[unsigned(at)]]
            at += 1
    return True
