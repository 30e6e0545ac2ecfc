"""A store's granules, read into the arrays that mining takes."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from zlib import crc32

import numpy as np
import zstandard

from fifg_stream.arrays import Ids, Longs, Shorts, offsets_of
from fifg_stream.errors import GranuleError
from fifg_stream.granulation.codec import UINT16, unpack_many
from fifg_stream.jit import kernel, unsigned
from fifg_stream.mining.chunks import Shelf
from fifg_stream.mining.collection import Collection, Rows
from fifg_stream.mining.miner import mine
from fifg_stream.mining.query import Measure, Query
from fifg_stream.mining.result import Result
from fifg_stream.parallel import across, spans
from fifg_stream.progress import Progress, silent
from fifg_stream.store.database import transaction
from fifg_stream.store.names import names_of
from fifg_stream.store.summary import omissions
from fifg_stream.store.writer import ITEM_ID

CHUNK_ENTRIES = 20_000_000  # items in baskets, with each basket as one more; mining takes about 30 bytes for each
_PART_ENTRIES = 1 << 18
_SAMPLE = 64
_SCATTERED = "(id * 2654435761 >> 16)"  # or a chunk could hold every granule of one partition


def mine_store(db: sqlite3.Connection, query: Query, progress: Progress = silent) -> Result:
    progress("Reading the store", 0, None)
    with transaction(db):
        reader = Reader(db, read_labels(db), with_baskets=query.measure is Measure.EXACT)
        result = mine(reader.shelf(), query, progress)
        return replace(result, omissions=omissions(db), names=names_of(db, result.labels))


def read_labels(db: sqlite3.Connection, first: int = 0) -> list[str]:
    return [label for (label,) in db.execute("SELECT label FROM items WHERE id >= ? ORDER BY id", [first])]


@dataclass(frozen=True)
class Reader:
    """For use inside a transaction. A `where` is SQL of our own, on the table of granules."""

    db: sqlite3.Connection
    labels: Sequence[str]
    with_baskets: bool

    def totals(self, where: str = "1") -> tuple[int, int]:
        """Baskets and granules."""
        baskets, granules = self.db.execute(f"SELECT total(n), count(*) FROM granules WHERE {where}").fetchone()
        return int(baskets), granules

    def shelf(self, where: str = "1") -> Shelf:
        baskets, granules = self.totals(where)
        sample = self.db.execute(
            f"SELECT n, counts FROM granules JOIN fuzzy_sets ON granule = id"
            f" WHERE {where} AND {_SCATTERED} % {max(granules // _SAMPLE, 1)} = 0"
        ).fetchall()
        entries = sum(n + int(np.frombuffer(counts, UINT16, len(counts) // 2).sum()) for n, counts in sample)
        chunks = -(-entries * baskets // (max(sum(n for n, _ in sample), 1) * CHUNK_ENTRIES))
        return Shelf(self.labels, baskets, granules, max(chunks, 1), partial(self._chunk, where))

    def read(self, where: str = "1") -> Collection:
        """The baskets are left out unless asked for and all there."""
        packed = "b.items" if self.with_baskets else "NULL"
        rows = self.db.execute(
            f"SELECT n, coalesce(f.items, x''), coalesce(counts, x''), crc32, {packed} FROM granules"
            f" LEFT JOIN fuzzy_sets f ON f.granule = id {'LEFT JOIN baskets b ON b.granule = id' * self.with_baskets}"
            f" WHERE {where} ORDER BY id"
        ).fetchall()
        n, ids, counts, checksums, frames = zip(*rows, strict=True) if rows else [()] * 5
        del rows
        if tuple(map(crc32, counts, map(crc32, ids))) != checksums:
            raise _damaged("a fuzzy set fails its checksum")
        lengths = np.fromiter(map(len, counts), np.int64, len(counts)) // UINT16.itemsize
        members = Rows(offsets_of(lengths), np.frombuffer(bytearray().join(ids), ITEM_ID))
        if members.ids.max(initial=-1) >= len(self.labels):
            raise _damaged("an item has no label")
        found = Collection(
            self.labels, np.array(n, np.int64), members, np.frombuffer(bytearray().join(counts), UINT16), None
        )
        del ids, counts
        if not self.with_baskets or (None in frames and any(size and not f for size, f in zip(n, frames, strict=True))):
            return found
        return replace(found, baskets=_unpacked(found, frames))

    def _chunk(self, where: str, k: int, n: int) -> Collection:
        return self.read(f"{where} AND {_SCATTERED} % {n} = {k}")


def _unpacked(found: Collection, frames: Sequence[bytes | None]) -> Rows:
    members = found.members
    first_baskets, first_entries = offsets_of(found.sizes), _entry_offsets(members.offsets, found.counts)
    baskets = Rows(np.zeros(first_baskets[-1] + 1, np.int64), np.empty(first_entries[-1], np.int32))

    def unpack(part: tuple[int, int]) -> None:
        first, last = part
        size = first_baskets[last] - first_baskets[first] + first_entries[last] - first_entries[first]
        try:
            numbers = unpack_many(filter(None, frames[first:last]), int(size))
        except (zstandard.ZstdError, ValueError) as error:
            raise _damaged(f"some baskets cannot be read ({error})") from error
        some = slice(first, last + 1)
        arrays = (first_baskets[some], first_entries[some], members.offsets[some], members.ids)
        if not _spread(numbers, *arrays, baskets.offsets, baskets.ids):
            raise _damaged("its baskets do not match its fuzzy sets")

    across(unpack, spans(len(frames), len(baskets.ids) // _PART_ENTRIES))
    return baskets


@kernel
def _entry_offsets(offsets: Longs, counts: Shorts) -> Longs:
    """Where each granule's baskets' items start, were they laid end to end."""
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
    """Each granule's basket sizes and items into `offsets` and `ids`. False if they do not fit its fuzzy set."""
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


def _damaged(cause: str) -> GranuleError:
    """Kernels do not check their bounds, so nothing inconsistent may reach them."""
    return GranuleError(f"the store is damaged: {cause}")
