"""The one owner of the connections to a store. Making a connection creates, checks or upgrades the store as needed."""

import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from fifg_stream.errors import FifgError, InputError, NoStore, TransientError
from fifg_stream.store.sqlite.checksums import (
    check_small_tables,
    damaged,
    enable_triggers,
    extend_checksums,
    start_checksums,
)
from fifg_stream.store.sqlite.read_only import UnlockedConnection, connect_unlocked, is_in_read_only_folder, side_file
from fifg_stream.store.sqlite.schema import FIRST_FORMAT_WITH_CHECKSUMS, FORMAT, statements_after

_APPLICATION_ID = int.from_bytes(b"FIFG")
_LEAST_SQLITE = (3, 22)  # the first that can read a store in WAL mode without writing to its folder
_BUSY_TIMEOUT_S = 60
_WRITERS_CACHE_KB = 32_000  # for the index of labels, which a new label may enter anywhere
_MAX_IDLE_WAL_BYTES = 8 << 20


class _ThreadConnection:
    """One thread's connection. It closes by itself when the thread ends or the `Database` is dropped."""

    def __init__(self, path: Path | None, *, write: bool, create: bool) -> None:
        stack = ExitStack()
        with store_errors(path):
            self.connection = stack.enter_context(connect(path, write=write, create=create))
        self.close = weakref.finalize(self, stack.close)


class Database:
    """The connections to one store, one for each thread that uses it. With no path, the store is a temporary one.

    Code outside this package passes a `Database` around and opens transactions on it, but runs no SQL. Pickling one
    gives a reader of the same file.
    """

    def __init__(self, path: Path | None, *, write: bool = False, create: bool = False) -> None:
        self.path = path
        self.can_write = write or create
        self._absolute_path = path and path.absolute()
        self._this_thread = threading.local()
        self._this_thread.held = _ThreadConnection(path, write=self.can_write, create=create)
        self._all_threads = weakref.WeakSet([self._this_thread.held])

    @property
    def connection(self) -> sqlite3.Connection:
        """The calling thread's connection, which is made on first use."""
        held: _ThreadConnection | None = getattr(self._this_thread, "held", None)
        if held is None:
            held = self._this_thread.held = _ThreadConnection(self._shared_path(), write=self.can_write, create=False)
            self._all_threads.add(held)
        return held.connection

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> sqlite3.Cursor:
        """Run one statement on the calling thread's connection."""
        return self.connection.execute(sql, parameters)

    def transaction(self, *, write: bool = False) -> AbstractContextManager[None]:
        """Return a context that runs its block as one transaction on the calling thread's connection."""
        return transaction(self.connection, write=write)

    def close(self) -> None:
        """Close the connections of all threads."""
        for held in list(self._all_threads):
            held.close()

    def __reduce__(self) -> tuple[type[Database], tuple[Path]]:
        return Database, (self._shared_path(),)

    def _shared_path(self) -> Path:
        if self._absolute_path is None:
            raise FifgError("a temporary store can be used only by the thread that made it")
        return self._absolute_path


@contextmanager
def open_store(path: Path | None, *, write: bool = False, create: bool = False) -> Iterator[Database]:
    """Open a store for the length of a block. `create` makes the store if it is missing, and implies `write`."""
    with store_errors(path), closing(Database(path, write=write, create=create)) as db:
        yield db


@contextmanager
def store_errors(path: Path | None) -> Iterator[None]:
    """Turn any SQLite error that leaves the block into a `FifgError` that names the store."""
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_CORRUPT"):
            raise damaged(" ".join(str(error).split())) from error
        unreadable = code in ("SQLITE_NOTADB", "SQLITE_CANTOPEN")
        raise (InputError if unreadable else FifgError)(f"store {path or '(temporary)'}: {error}") from error


@contextmanager
def connect(path: Path | None, *, write: bool, create: bool) -> Iterator[sqlite3.Connection]:
    """Connect to the store at `path`, or to a new temporary one, and check its small tables for damage.

    A store of an earlier format is upgraded for a writer. A reader leaves it as it is, and gets the tables that it
    lacks as temporary ones.
    """
    missing = NoStore(f"no store at {path}: fill one with `fifg worker` or `fifg run FILE --store {path}`")
    if path is not None and not create and not path.exists():
        raise missing
    with _connect(path, write=write) as db:
        version = _format(db, path)
        enable_triggers(db)
        if not version:
            if not create:
                raise missing
            # Neither can be set later. Large pages are faster, but can make a store half as large again.
            db.execute("PRAGMA auto_vacuum = INCREMENTAL" if path else "PRAGMA page_size = 16384")
            _switch_to_wal(db)
        if version >= FIRST_FORMAT_WITH_CHECKSUMS:
            with transaction(db):
                check_small_tables(db)
        if version < FORMAT and write:
            _upgrade(db, path)
        else:
            for statement in statements_after(version):
                db.execute(statement.replace("CREATE TABLE", "CREATE TEMP TABLE"))
        db.execute(f"PRAGMA journal_size_limit = {_MAX_IDLE_WAL_BYTES}")
        db.execute(f"PRAGMA cache_size = -{_WRITERS_CACHE_KB if write else 2000}")
        yield db


def drop_stand_ins(db: sqlite3.Connection) -> None:
    """Drop a reader's temporary tables once a writer has upgraded the store, since they would hide the real ones."""
    query = "SELECT name FROM sqlite_temp_master WHERE type = 'table' AND name IN (SELECT name FROM main.sqlite_master)"
    for (table,) in db.execute(f"{query} AND name NOT LIKE 'sqlite%'").fetchall():
        db.execute(f"DROP TABLE temp.{table}")


@contextmanager
def transaction(db: sqlite3.Connection, *, write: bool = False) -> Iterator[None]:
    """Run the block as one transaction. A writer's changes are kept all or none, and a reader's view is fixed."""
    try:
        db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise
        raise TransientError(f"another process has been writing to the store for {_BUSY_TIMEOUT_S} s") from error
    try:
        with db:
            yield
    finally:
        if isinstance(db, UnlockedConnection):
            db.check_unchanged()  # also after an error, since a change under a reader looks like damage


def _connect(path: Path | None, *, write: bool) -> AbstractContextManager[sqlite3.Connection]:
    if sqlite3.sqlite_version_info < _LEAST_SQLITE:
        least = ".".join(map(str, _LEAST_SQLITE))
        raise FifgError(f"a store needs SQLite {least} or later, and this Python has {sqlite3.sqlite_version}")
    if path and is_in_read_only_folder(path):
        if write:
            raise InputError(f"cannot write to the store {path}: its folder is read-only")
        if not (side_file(path, "-wal").exists() and side_file(path, "-shm").exists()):
            return connect_unlocked(path)
    return closing(sqlite3.connect(path or "", timeout=_BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False))


def _format(db: sqlite3.Connection, path: Path | None) -> int:
    """Return the store's format number, which is 0 for a blank file. Raise `InputError` if it cannot be read."""
    try:
        tables, application_id, version = db.execute(
            "SELECT (SELECT count(*) FROM sqlite_master), * FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    except UnicodeDecodeError as error:  # SQLite's message quotes the damaged text
        raise damaged("its schema cannot be read") from error
    if not tables:
        return 0
    if application_id != _APPLICATION_ID or version < 1:
        raise InputError(f"{path} is not a granule store")
    if version > FORMAT:
        raise InputError(f"{path} has store format {version}, and this version reads up to {FORMAT}: upgrade fifg")
    return int(version)


def _upgrade(db: sqlite3.Connection, path: Path | None) -> None:
    with transaction(db, write=True):
        version = _format(db, path)  # another process may have got here first
        for statement in statements_after(version):
            db.execute(statement)
        if version < FIRST_FORMAT_WITH_CHECKSUMS:
            start_checksums(db)
        extend_checksums(db)
        db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT}")


def _switch_to_wal(db: sqlite3.Connection) -> None:
    """Turn on write-ahead logging. This retries, because SQLite does not wait if another process is doing the same."""
    deadline = time.monotonic() + _BUSY_TIMEOUT_S
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
