"""A worker's own state in its store: how far it has read, and how its last round went."""

import sqlite3
from dataclasses import dataclass

from fifg_stream.store.database import transaction

NEVER_FILLED = (0, 0)  # the contents version of a new store


@dataclass(frozen=True)
class Cursor:
    topic_id: str
    topic: str
    next_offset: int


def cursors(db: sqlite3.Connection) -> list[Cursor]:
    """One for each granule topic that the store has followed, the latest first."""
    return [Cursor(*row) for row in db.execute("SELECT topic_id, topic, next_offset FROM cursors ORDER BY rowid DESC")]


def set_cursor(db: sqlite3.Connection, cursor: Cursor) -> None:
    """Belongs in the transaction that stores the granules before it."""
    db.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?, ?)", [cursor.topic_id, cursor.topic, cursor.next_offset])


def contents_version(db: sqlite3.Connection) -> tuple[int, int]:
    """Changes whenever any process adds or prunes a granule."""
    newest, pruned = db.execute("SELECT (SELECT max(id) FROM granules), (SELECT granules FROM pruned)").fetchone()
    return newest or 0, pruned or 0


def set_result(db: sqlite3.Connection, mined_ms: int, record: str) -> None:
    with transaction(db, write=True):
        db.execute("INSERT OR REPLACE INTO result VALUES (1, ?, ?)", [mined_ms, record])
        db.execute("DELETE FROM failed_round")


def set_failed_round(db: sqlite3.Connection, failed_ms: int, cause: str) -> None:
    with transaction(db, write=True):
        db.execute("INSERT OR REPLACE INTO failed_round VALUES (1, ?, ?)", [failed_ms, cause])
