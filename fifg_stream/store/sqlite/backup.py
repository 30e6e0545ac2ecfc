"""Copying a store to one new file, while other processes may be writing to it."""

import sqlite3
import stat
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from fifg_stream.errors import FifgError, InputError
from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.store.sqlite.database import Database, open_store, store_errors
from fifg_stream.store.sqlite.read_only import side_file
from fifg_stream.store.sqlite.summary import Summary, summarise
from fifg_stream.store.sqlite.verification import verify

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
            verify(copied, progress)
            summary = summarise(copied)
        _rename_to_new(copy, target)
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
    def report(status: int, remaining: int, total: int) -> None:
        progress("Copying", total - remaining, total)

    with db.transaction(), closing(sqlite3.connect(copy)) as destination:
        # The first read fixes the transaction's view. Without one, each write to the store would restart the copy.
        db.execute("SELECT count(*) FROM sqlite_master").fetchone()
        db.connection.backup(destination, pages=_PAGES_AT_ONCE, progress=report)


def _rename_to_new(copy: Path, target: Path) -> None:
    """Rename a file, unless something has taken the new name meanwhile. A plain rename would overwrite that."""
    try:
        target.touch(exist_ok=False)
    except FileExistsError:
        raise _exists_error(target) from None
    copy.replace(target)


def _exists_error(target: Path) -> InputError:
    return InputError(f"{target} is there already, and a backup never overwrites: move it, or choose another file")
