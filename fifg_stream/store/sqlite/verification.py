"""Checking the whole of a store, where a question checks only what it reads."""

from zlib import crc32

import zstandard

from fifg_stream.runtime.progress import Progress
from fifg_stream.store.sqlite.checksums import check_table, damaged, frame_checksum
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.labels import LabelTable


def verify(db: Database, progress: Progress) -> None:
    """Raise `GranuleError` if any part of an open store is damaged. Opening it has checked its small tables."""
    with db.transaction():
        progress("Checking", 0, None)
        (verdict,) = db.execute("PRAGMA main.integrity_check(1)").fetchone()
        if verdict != "ok":
            raise damaged(" ".join(verdict.split()))
        LabelTable(db.connection).read_new()
        check_table(db.connection, "baskets")
        _check_granules(db, progress)


def _check_granules(db: Database, progress: Progress) -> None:
    (total,) = db.execute("SELECT count(*) FROM granules").fetchone()
    rows = db.execute(
        "SELECT id, CAST(f.items || counts AS BLOB), crc32, CAST(b.items AS BLOB), CAST(b.context AS BLOB),"
        " c.fuzzy_set, CAST(c.items AS BLOB), CAST(c.context AS BLOB) FROM granules"
        " LEFT JOIN fuzzy_sets f ON f.granule = id LEFT JOIN baskets b ON b.granule = id"
        " LEFT JOIN granule_checksums c ON c.granule = id"
    )
    for done, (number, fuzzy_set, checksum, items, context, *recorded) in enumerate(rows, 1):
        found = [checksum, frame_checksum(items), frame_checksum(context)]
        is_its_own = recorded in (found, [None, None, None])  # formats before 4 record nothing
        is_whole = fuzzy_set is not None and crc32(fuzzy_set) == checksum and _unpacks(items) and _unpacks(context)
        if not (is_its_own and is_whole):
            raise damaged(f"granule {number} fails its checksum")
        progress("Checking", done, total)


def _unpacks(frame: bytes | None) -> bool:
    """Return whether a zstd frame matches its checksum. A fuzzy-only granule has no frame, which is no fault."""
    if frame is None:
        return True
    stream = zstandard.ZstdDecompressor().decompressobj()
    try:
        stream.decompress(frame)
    except zstandard.ZstdError:
        return False
    return stream.eof and not stream.unused_data
