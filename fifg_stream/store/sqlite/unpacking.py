"""Reading stored granules into the arrays that mining takes.

Kernels do not check their bounds, so everything is checked here for damage first.
"""

from collections.abc import Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np
import zstandard

from fifg_stream.errors import InputError
from fifg_stream.granulation.codec import UINT16, unpack_baskets, unpack_columns, unpack_many
from fifg_stream.model.arrays import Ids, Longs, Shorts, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import TIME
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.model.labels import Labels
from fifg_stream.runtime.jit import kernel, unsigned
from fifg_stream.runtime.parallel import parallel_map, split_range
from fifg_stream.store.sqlite.checksums import damaged, frame_checksum
from fifg_stream.store.sqlite.database import Database

ITEM_ID = np.dtype("<i4")
_PART_ENTRIES = 1 << 18


def read_granules(db: Database, labels: Sequence[str], table: str, condition: str, with_baskets: bool) -> GranuleSet:
    """Return the granules in a table that meet an SQL condition, with their items as ids into `labels`.

    The baskets are left out if `with_baskets` is false, or if any of the granules is fuzzy-only.
    """
    packed = "CAST(b.items AS BLOB), CAST(c.items AS BLOB)" if with_baskets else "NULL, NULL"
    join_baskets = "LEFT JOIN baskets b ON b.granule = id" if with_baskets else ""
    rows = db.execute(
        # Damage can change a value's type, hence the casts. Formats before 4 have no row in granule_checksums.
        "SELECT n, coalesce(CAST(f.items AS BLOB), x''), coalesce(CAST(counts AS BLOB), x''),"
        f" CAST(coalesce(c.fuzzy_set, crc32) AS INTEGER), {packed} FROM {table}"
        " LEFT JOIN granule_checksums c ON c.granule = id"
        f" LEFT JOIN fuzzy_sets f ON f.granule = id {join_baskets}"
        f" WHERE {condition} ORDER BY id"
    ).fetchall()
    n, ids, counts, checksums, frames, recorded = zip(*rows, strict=True) if rows else [()] * 6
    del rows
    for frame, checksum in zip(frames, recorded, strict=True):
        _check_owner(frame, checksum)
    if tuple(map(crc32, counts, map(crc32, ids), strict=True)) != checksums:
        raise damaged("a fuzzy set fails its checksum")
    lengths = np.fromiter(map(len, counts), np.int64, len(counts)) // UINT16.itemsize
    members = RaggedIds.of(lengths, np.frombuffer(bytearray().join(ids), ITEM_ID))
    if members.ids.max(initial=-1) >= len(labels):
        raise damaged("an item has no label")
    found = GranuleSet(labels, np.array(n, np.int64), members, np.frombuffer(bytearray().join(counts), UINT16), None)
    del ids, counts
    is_fuzzy_only = None in frames and any(size and not frame for size, frame in zip(n, frames, strict=True))
    return replace(found, baskets=_unpacked(found, frames)) if with_baskets and not is_fuzzy_only else found


def read_columns(db: Database, table: str, condition: str, names: frozenset[str]) -> tuple[dict[str, Labels], Longs]:
    """Return basket columns of the granules that meet an SQL condition: those of labels, and the times if named."""
    rows = db.execute(
        f"SELECT n, CAST(b.context AS BLOB), CAST(c.context AS BLOB) FROM {table}"
        " LEFT JOIN granule_checksums c ON c.granule = id LEFT JOIN baskets b ON b.granule = id"
        f" WHERE {condition} ORDER BY id"
    ).fetchall()
    for _, context, recorded in rows:
        _check_owner(context, recorded)
        if context is None:
            raise InputError(
                "this needs each basket's time or segment, and some granules were made with --fuzzy-only: "
                "they answer only `itemsets`, for a period that neither starts nor ends inside one of them"
            )
    try:
        columns = unpack_columns([(n, context) for n, context, _ in rows], names)
    except ValueError as error:
        raise damaged(f"some baskets' times or segments cannot be read ({error})") from error
    times_ms = np.asarray(columns.get(TIME, ()), np.int64)
    return {name: column for name, column in columns.items() if isinstance(column, Labels)}, times_ms


def read_one_granule(db: Database, labels: Sequence[str], granule_id: int) -> Baskets | None:
    """Return a granule's baskets with all their columns, and their items as ids into `labels`. None if fuzzy-only."""
    n, ids, counts, checksum, items, context, *recorded = db.execute(
        "SELECT n, coalesce(CAST(f.items AS BLOB), x''), coalesce(CAST(counts AS BLOB), x''), c.fuzzy_set,"
        " CAST(b.items AS BLOB), CAST(b.context AS BLOB), CAST(c.items AS BLOB), CAST(c.context AS BLOB) FROM granules"
        " LEFT JOIN granule_checksums c ON c.granule = id LEFT JOIN fuzzy_sets f ON f.granule = id"
        " LEFT JOIN baskets b ON b.granule = id WHERE id = ?",
        [granule_id],
    ).fetchone()
    if crc32(ids + counts) != checksum or [frame_checksum(items), frame_checksum(context)] != recorded:
        raise damaged(f"granule {granule_id} fails its checksum")
    if items is None:
        return None
    try:
        baskets = unpack_baskets(items, context, [], n)
    except (zstandard.ZstdError, ValueError) as error:
        raise damaged(f"some baskets cannot be read ({error})") from error
    return replace(baskets, items=Labels(labels, np.frombuffer(ids, ITEM_ID).take(baskets.items.ids)))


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
