"""A store's granules, read into the arrays that mining takes."""

import sqlite3
from dataclasses import replace
from zlib import crc32

import numpy as np
import zstandard

from fifg_stream.arrays import Longs, Shorts, offsets_of
from fifg_stream.errors import GranuleError
from fifg_stream.granulation.codec import UINT16, unpack_items
from fifg_stream.mining.collection import Collection, Rows
from fifg_stream.mining.miner import mine
from fifg_stream.mining.query import Measure, Query
from fifg_stream.mining.result import Result
from fifg_stream.progress import Progress, silent
from fifg_stream.store.database import transaction
from fifg_stream.store.summary import omissions
from fifg_stream.store.writer import ITEM_ID


def mine_store(db: sqlite3.Connection, query: Query, progress: Progress = silent) -> Result:
    result = mine(read_collection(db, with_baskets=query.measure is Measure.EXACT, progress=progress), query, progress)
    return replace(result, omissions=omissions(db))


def read_collection(db: sqlite3.Connection, *, with_baskets: bool, progress: Progress = silent) -> Collection:
    """Every granule, as of one moment. The baskets are left out unless asked for and all there."""
    with transaction(db):
        labels = [label for (label,) in db.execute("SELECT label FROM items ORDER BY id")]
        sizes, members, counts = _read_fuzzy_sets(db, len(labels))
        baskets = None
        if with_baskets and not _has_fuzzy_only(db):
            baskets = _read_baskets(db, members, int(sizes.sum()), int(counts.sum()), progress)
    return Collection(labels, sizes, members, counts, baskets)


def _has_fuzzy_only(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM granules WHERE n AND id NOT IN (SELECT granule FROM baskets)").fetchone())


def _read_fuzzy_sets(db: sqlite3.Connection, n_items: int) -> tuple[Longs, Rows, Shorts]:
    sizes, lengths, id_bytes, count_bytes = [], [], bytearray(), bytearray()
    rows = db.execute(
        "SELECT id, n, items, counts, crc32 FROM granules LEFT JOIN fuzzy_sets ON granule = id ORDER BY id"
    )
    for granule_id, n, some_ids, some_counts, checksum in rows:
        if checksum is None or crc32(some_counts, crc32(some_ids)) != checksum:
            raise _damaged(f"the fuzzy set of granule {granule_id} fails its checksum")
        sizes.append(n)
        lengths.append(len(some_counts) // UINT16.itemsize)
        id_bytes += some_ids
        count_bytes += some_counts
    ids = np.frombuffer(id_bytes, ITEM_ID)
    if ids.max(initial=-1) >= n_items:
        raise _damaged("an item has no label")
    return np.array(sizes, np.int64), Rows(offsets_of(lengths), ids), np.frombuffer(count_bytes, UINT16)


def _read_baskets(db: sqlite3.Connection, members: Rows, n_baskets: int, n_entries: int, progress: Progress) -> Rows:
    sizes = np.empty(n_baskets, np.uint16)
    items = np.empty(n_entries, np.int32)
    basket = entry = 0
    rows = db.execute("SELECT id, n, items FROM granules LEFT JOIN baskets ON granule = id ORDER BY id")
    for g, (granule_id, n, packed) in enumerate(rows):
        if not n:
            continue
        try:
            sizes[basket : basket + n], local = unpack_items(packed, n)
            items[entry : entry + len(local)] = members.ids[members.offsets[g] : members.offsets[g + 1]].take(local)
        except (zstandard.ZstdError, ValueError, IndexError) as error:
            raise _damaged(f"the baskets of granule {granule_id} cannot be read ({error})") from error
        basket += n
        entry += len(local)
        progress("Reading the store", basket, n_baskets)
    if entry != n_entries:
        raise _damaged("its baskets do not match its fuzzy sets")
    return Rows(offsets_of(sizes), items)


def _damaged(cause: str) -> GranuleError:
    """Kernels do not check their bounds, so nothing inconsistent may reach them."""
    return GranuleError(f"the store is damaged: {cause}")
