"""Copying a store to one new file while other processes may be writing to it, and checking all of the copy."""

import sqlite3
import stat
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import zstandard

from fifg_stream.errors import FifgError, InputError
from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.store.sqlite.checksums import LabelTable, check_table, damaged, frame_checksum
from fifg_stream.store.sqlite.database import Database, open_store, store_errors
from fifg_stream.store.sqlite.histories import read_receipts_row
from fifg_stream.store.sqlite.read_only import side_file
from fifg_stream.store.sqlite.receipt_index import ReceiptIndex
from fifg_stream.store.sqlite.summary import Summary, summarise

_PAGES_AT_ONCE = 4096


def back_up(store: Path, target: Path, progress: Progress = silent) -> Summary:
    """Copy a store as it is at one moment, and return what the copy holds.

    The copy is made and checked in a temporary folder beside `target`, and gets that name only when it is whole.
    """
    _check_unused(target)
    with open_store(store) as db, _folder_beside(target) as folder:
        copy = Path(folder, "store")
        copy.touch(stat.S_IMODE(store.stat().st_mode) | stat.S_IWUSR)  # a private store gets a private backup
        try:
            _copy(db, copy, progress)
        except sqlite3.Error as error:
            raise FifgError(f"cannot copy {store} to {target}: {error}") from error
        with open_store(copy) as copied, store_errors(store):
            _verify(copied, progress)
            summary = summarise(copied)
        try:
            target.touch(exist_ok=False)  # a plain rename would overwrite whatever has taken the name meanwhile
        except FileExistsError:
            raise _exists_error(target) from None
        copy.replace(target)
    return summary


def _check_unused(target: Path) -> None:
    if target.exists() or target.is_symlink():
        raise _exists_error(target)
    for suffix in ("-wal", "-shm", "-journal"):
        leftover = side_file(target, suffix)
        if leftover.exists():
            raise InputError(
                f"{leftover} belongs to an earlier store of that name, and would damage this one: "
                "stop whatever uses it and move it away, or choose another file"
            )


def _folder_beside(target: Path) -> TemporaryDirectory[str]:
    try:
        return TemporaryDirectory(prefix="fifg-unfinished-backup-", dir=target.parent)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}") from error


def _copy(db: Database, copy: Path, progress: Progress) -> None:
    with db.transaction(), closing(sqlite3.connect(copy)) as destination:
        # The first read fixes the transaction's view. Without one, each write to the store would restart the copy.
        db.execute("SELECT count(*) FROM sqlite_master").fetchone()
        db.connection.backup(
            destination, pages=_PAGES_AT_ONCE, progress=lambda _, left, total: progress("Copying", total - left, total)
        )


def _exists_error(target: Path) -> InputError:
    return InputError(f"{target} is there already, and a backup never overwrites: move it, or choose another file")


def _verify(db: Database, progress: Progress) -> None:
    """Raise `GranuleError` if any part of an open store is damaged. Opening it has checked its small tables."""
    with db.transaction():
        progress("Checking", 0, None)
        (verdict,) = db.execute("PRAGMA main.integrity_check(1)").fetchone()
        if verdict != "ok":
            raise damaged(" ".join(verdict.split()))
        LabelTable(db.connection).read_new()
        check_table(db.connection, "baskets")
        _check_granules(db, progress)
        for (granule_id,) in db.execute("SELECT granule FROM receipts"):
            read_receipts_row(db, granule_id)
        ReceiptIndex(db).check()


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
