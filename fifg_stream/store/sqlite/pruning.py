"""Dropping old granules, and giving their disk space back."""

import sqlite3
import time
from dataclasses import astuple, dataclass

from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.store.sqlite.database import transaction

_GRANULES_AT_ONCE = 100  # short transactions need little free disk, and let a worker write in between
_LONGEST_TURN_S = 1.0
_PAUSE_S = 0.15  # a waiting SQLite writer looks every 0.1 s


@dataclass(frozen=True)
class Pruned:
    before_ms: int
    granules: int = 0
    baskets: int = 0
    rejects: int = 0


def preview(db: sqlite3.Connection, before_ms: int) -> Pruned:
    return _total(before_ms, _prunable(db, before_ms))


def prune(db: sqlite3.Connection, before_ms: int, progress: Progress = silent) -> Pruned:
    rows, dropped, turn_s = _prunable(db, before_ms), [], time.monotonic()
    for first in range(0, len(rows), _GRANULES_AT_ONCE):
        with transaction(db, write=True):
            dropped += _drop(db, before_ms, [row[0] for row in rows[first : first + _GRANULES_AT_ONCE]])
        db.executescript("PRAGMA incremental_vacuum")  # `execute` would free one page only
        progress("Pruning", len(dropped), len(rows))
        if time.monotonic() - turn_s > _LONGEST_TURN_S:
            time.sleep(_PAUSE_S)
            turn_s = time.monotonic()
    if rows:
        db.execute("PRAGMA wal_checkpoint(PASSIVE)")  # which is when the file shrinks
    return _total(before_ms, dropped)


def pruned_so_far(db: sqlite3.Connection) -> Pruned | None:
    row = db.execute("SELECT before_ms, granules, baskets, rejects FROM pruned").fetchone()
    return Pruned(*row) if row else None


def timeless_baskets(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT total(n) FROM granules WHERE newest_ms IS NULL").fetchone()[0])


def prunable(before_ms: int) -> str:
    """SQL for the granules whose newest basket is before a time.

    A granule with no baskets has no time, and goes once a later one does.
    """
    old = f"newest_ms < {before_ms:d}"
    return f"coalesce({old}, n = 0 AND id < (SELECT max(id) FROM granules WHERE {old}), 0)"


def _prunable(db: sqlite3.Connection, before_ms: int) -> list[tuple[int, int, int]]:
    return db.execute(f"SELECT id, n, rejects FROM granules WHERE {prunable(before_ms)}").fetchall()


def _total(before_ms: int, rows: list[tuple[int, int, int]]) -> Pruned:
    return Pruned(before_ms, len(rows), sum(n for _, n, _ in rows), sum(rejects for _, _, rejects in rows))


def _drop(db: sqlite3.Connection, before_ms: int, ids: list[int]) -> list[tuple[int, int, int]]:
    chosen = f"IN ({', '.join('?' * len(ids))})"
    rows = db.execute(f"SELECT id, n, rejects FROM granules WHERE id {chosen}", ids).fetchall()  # if still there
    for table in ("baskets", "fuzzy_sets", "granule_checksums"):
        db.execute(f"DELETE FROM {table} WHERE granule {chosen}", ids)
    db.execute(f"DELETE FROM granules WHERE id {chosen}", ids)
    db.execute("INSERT OR IGNORE INTO pruned VALUES (1, ?, 0, 0, 0)", [before_ms])
    db.execute(
        "UPDATE pruned SET"
        " before_ms = max(before_ms, ?), granules = granules + ?, baskets = baskets + ?, rejects = rejects + ?",
        astuple(_total(before_ms, rows)),
    )
    return rows
