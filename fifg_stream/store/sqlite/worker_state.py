"""A worker's own state in its store: its lock, how far it has read, what stopped it, and how its last round went."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

from fifg_stream.errors import FifgError, InputError
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.read_only import side_file


@dataclass(frozen=True)
class Cursor:
    """How far a store has read one granule topic."""

    topic_id: str
    topic: str
    next_offset: int


@dataclass(frozen=True)
class Stopped:
    """When and why a worker stopped at a gap. The store keeps this until a worker gets past the gap."""

    at_ms: int
    topic: str
    cause: str


def last_stop(db: Database) -> Stopped | None:
    """Return the gap at which the last worker stopped, if no worker has got past it since."""
    row = db.execute("SELECT stopped_ms, topic, cause FROM stop").fetchone()
    return Stopped(*row) if row else None


def set_stop(db: Database, stopped: Stopped | None) -> None:
    """Record where a worker stopped, or clear that with None. Call this inside a write transaction."""
    db.execute("DELETE FROM stop")
    if stopped:
        db.execute("INSERT INTO stop VALUES (1, ?, ?, ?)", astuple(stopped))


def copy_position(db: Database, to: Database) -> None:
    """Copy into a new store everything that decides which gaps a worker would meet."""
    with db.transaction(), to.transaction(write=True):
        for table in ("sources", "gaps", "cursors"):
            for row in db.execute(f"SELECT * FROM {table} ORDER BY rowid"):
                to.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def cursors(db: Database) -> list[Cursor]:
    """Return a cursor for each granule topic that the store has followed, the latest first."""
    return [Cursor(*row) for row in db.execute("SELECT topic_id, topic, next_offset FROM cursors ORDER BY rowid DESC")]


def set_cursor(db: Database, cursor: Cursor) -> None:
    """Record how far a topic has been read. Call this in the transaction that stores the granules read from it."""
    db.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?, ?)", [cursor.topic_id, cursor.topic, cursor.next_offset])


def set_result(db: Database, mined_ms: int, record: str) -> None:
    """Record a round's result, and clear any earlier failure."""
    with db.transaction(write=True):
        db.execute("INSERT OR REPLACE INTO result VALUES (1, ?, ?)", [mined_ms, record])
        db.execute("DELETE FROM failed_round")


def set_failed_round(db: Database, failed_ms: int, cause: str) -> None:
    """Record when and why a round failed."""
    with db.transaction(write=True):
        db.execute("INSERT OR REPLACE INTO failed_round VALUES (1, ?, ?)", [failed_ms, cause])


@contextmanager
def worker_lock(store: Path) -> Iterator[None]:
    """Hold a store's worker lock for the block. Raise `FifgError` if another process holds it.

    The operating system drops the lock however its holder ends, so there is never a stale one to clear. The lock is on
    a file beside the store, because closing the store's own file would drop SQLite's locks too.
    """
    import fcntl  # only Unix has it, and only a worker needs it

    try:
        lock = side_file(store, "-lock").open("a")
    except OSError as error:
        raise InputError(f"store {store}: unable to open its lock file: {error.strerror}") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FifgError(f"another worker is using {store}: stop it, or give this one its own --store") from None
        yield
