"""A worker's own state in its store: how far it has read, what stopped it, and how its last round went."""

import sqlite3
from dataclasses import astuple, dataclass, replace

from fifg_stream.model.selection import Scope
from fifg_stream.store.sqlite.database import transaction
from fifg_stream.store.sqlite.pruning import preview

NEVER_FILLED: tuple[int, ...] = (0, 0, 0, 0)  # the contents version of a new store


@dataclass(frozen=True)
class Cursor:
    topic_id: str
    topic: str
    next_offset: int


@dataclass(frozen=True)
class Stopped:
    """The gap at which a worker stopped, until one gets past it."""

    at_ms: int
    topic: str
    cause: str


def last_stop(db: sqlite3.Connection) -> Stopped | None:
    row = db.execute("SELECT stopped_ms, topic, cause FROM stop").fetchone()
    return Stopped(*row) if row else None


def set_stop(db: sqlite3.Connection, stopped: Stopped | None) -> None:
    db.execute("DELETE FROM stop")
    if stopped:
        db.execute("INSERT INTO stop VALUES (1, ?, ?, ?)", astuple(stopped))


def copy_position(db: sqlite3.Connection, to: sqlite3.Connection) -> None:
    """Into a new store, all that decides which gaps a worker would meet."""
    with transaction(db), transaction(to, write=True):
        for table in ("sources", "gaps", "cursors"):
            for row in db.execute(f"SELECT * FROM {table} ORDER BY rowid"):
                to.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def cursors(db: sqlite3.Connection) -> list[Cursor]:
    """One for each granule topic that the store has followed, the latest first."""
    return [Cursor(*row) for row in db.execute("SELECT topic_id, topic, next_offset FROM cursors ORDER BY rowid DESC")]


def set_cursor(db: sqlite3.Connection, cursor: Cursor) -> None:
    """Belongs in the transaction that stores the granules before it."""
    db.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?, ?)", [cursor.topic_id, cursor.topic, cursor.next_offset])


def contents_version(db: sqlite3.Connection, before_ms: int | None) -> tuple[int, ...]:
    """Changes when anyone adds or prunes a granule, accepts a gap or names a product, and when one gets that old."""
    newest, pruned, accepted_ms, named = db.execute(
        "SELECT (SELECT seq FROM sqlite_sequence), (SELECT granules FROM pruned), (SELECT max(accepted_ms) FROM gaps),"
        " (SELECT max(rowid) FROM names)"
    ).fetchone()
    pruned = (pruned or 0) + (0 if before_ms is None else preview(db, before_ms).granules)
    return newest or 0, pruned, accepted_ms or 0, (newest and named) or 0


def window_version(db: sqlite3.Connection, scope: Scope) -> tuple[int, ...]:
    """Changes as a period moves over baskets. While it cuts a granule, that may be at any moment."""
    is_cut = f"NOT ({replace(scope, segments=None).whole})"
    query = f"SELECT count(*), total(id), total({is_cut}) FROM granules WHERE {scope.overlapping}"
    granules, ids, cut = db.execute(query).fetchone()
    return granules, int(ids), (scope.until_ms or 0) if cut else 0


def set_result(db: sqlite3.Connection, mined_ms: int, record: str) -> None:
    with transaction(db, write=True):
        db.execute("INSERT OR REPLACE INTO result VALUES (1, ?, ?)", [mined_ms, record])
        db.execute("DELETE FROM failed_round")


def set_failed_round(db: sqlite3.Connection, failed_ms: int, cause: str) -> None:
    with transaction(db, write=True):
        db.execute("INSERT OR REPLACE INTO failed_round VALUES (1, ?, ?)", [failed_ms, cause])
