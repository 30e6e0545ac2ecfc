"""Opening a store, its schema, and transactions on it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fifg_stream.errors import FifgError, InputError

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"FIFG")
_BUSY_TIMEOUT_S = 60

_SCHEMA = """
CREATE TABLE items (id INTEGER PRIMARY KEY, label TEXT NOT NULL UNIQUE);
CREATE TABLE sources (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    mark INTEGER NOT NULL,  -- every position before this one has been counted
    file_bytes INTEGER
);
CREATE TABLE granules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT NOT NULL REFERENCES sources,
    start_position INTEGER NOT NULL,
    end_position INTEGER NOT NULL,
    closed_by TEXT NOT NULL,
    n INTEGER NOT NULL,
    distinct_items INTEGER NOT NULL,
    rejects INTEGER NOT NULL,
    oldest_ms INTEGER,
    newest_ms INTEGER
);
CREATE TABLE fuzzy_sets (
    granule INTEGER PRIMARY KEY REFERENCES granules,
    items BLOB NOT NULL,
    counts BLOB NOT NULL,
    crc32 INTEGER NOT NULL  -- of items, then counts
);
CREATE TABLE baskets (granule INTEGER PRIMARY KEY REFERENCES granules, items BLOB NOT NULL, context BLOB NOT NULL);
CREATE TABLE cursors (topic_id TEXT PRIMARY KEY, topic TEXT NOT NULL, next_offset INTEGER NOT NULL);
CREATE TABLE result (id INTEGER PRIMARY KEY CHECK (id = 1), mined_ms INTEGER NOT NULL, record TEXT NOT NULL)
"""


@contextmanager
def open_store(path: Path | None, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Connect to the store at `path`, or to a temporary one. SQLite's errors leave the block as ours."""
    missing = InputError(f"no store at {path}: fill one with `fifg worker` or `fifg run FILE --store {path}`")
    if path is not None and not create and not path.exists():
        raise missing
    try:
        with closing(sqlite3.connect(path or "", timeout=_BUSY_TIMEOUT_S, isolation_level=None)) as db:
            if _is_blank(db):
                if not create:
                    raise missing
                _create(db)
            _check_format(db, path)
            yield db
    except sqlite3.Error as error:
        unreadable = getattr(error, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CANTOPEN")
        raise (InputError if unreadable else FifgError)(f"store {path or '(temporary)'}: {error}") from error


@contextmanager
def transaction(db: sqlite3.Connection, *, write: bool = False) -> Iterator[None]:
    """All or nothing for a writer; one unchanging view for a reader."""
    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    with db:
        yield


def _is_blank(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _create(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA auto_vacuum = INCREMENTAL")  # cannot be turned on later
    _switch_to_wal(db)
    with transaction(db, write=True):
        if _is_blank(db):  # another process may have got here first
            for statement in _SCHEMA.split(";"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT}")


def _switch_to_wal(db: sqlite3.Connection) -> None:
    """When two processes do this at once, SQLite fails one of them without waiting."""
    deadline = time.monotonic() + _BUSY_TIMEOUT_S
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _check_format(db: sqlite3.Connection, path: Path | None) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise InputError(f"{path} is not a granule store")
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version != FORMAT:
        raise InputError(f"{path} has store format {version}, and this version reads format {FORMAT}: upgrade fifg")
