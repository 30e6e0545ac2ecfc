"""Dropping old granules, and giving their disk space back."""

import time
from dataclasses import astuple, dataclass

from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.store.sqlite.conditions import prunable
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.schema import CONTENT_TABLES, PAGES_A_RUN

_GRANULES_AT_ONCE = 100  # short transactions need little free disk, and let a worker write in between
_LONGEST_TURN_S = 1.0
_PAUSE_S = 0.15  # a waiting SQLite writer looks every 0.1 s


@dataclass(frozen=True)
class Pruned:
    """The totals of what was pruned from before a time."""

    before_ms: int
    granules: int = 0
    baskets: int = 0
    rejects: int = 0


def preview(db: Database, before_ms: int) -> Pruned:
    """Return what `prune` would drop, and change nothing."""
    return _total(before_ms, _prunable(db, before_ms))


def prune(db: Database, before_ms: int, progress: Progress = silent) -> Pruned:
    """Drop the granules whose newest basket is before a time, and return their totals. A worker may be writing."""
    rows = _prunable(db, before_ms)
    dropped, turn_s = [], time.monotonic()
    for first in range(0, len(rows), _GRANULES_AT_ONCE):
        with db.transaction(write=True):
            dropped += _drop(db, before_ms, [row[0] for row in rows[first : first + _GRANULES_AT_ONCE]])
        free_disk_space(db)
        progress("Pruning", len(dropped), len(rows))
        if time.monotonic() - turn_s > _LONGEST_TURN_S:
            time.sleep(_PAUSE_S)
            turn_s = time.monotonic()
    if rows:
        db.execute("PRAGMA wal_checkpoint(PASSIVE)")  # which is when the file shrinks
    return _total(before_ms, dropped)


def pruned_so_far(db: Database) -> Pruned | None:
    """Return the totals of everything that was ever pruned from the store, or None if nothing was."""
    row = db.execute("SELECT before_ms, granules, baskets, rejects FROM pruned").fetchone()
    return Pruned(*row) if row else None


def timeless_baskets(db: Database) -> int:
    """Return how many of the store's baskets have no time. Those are never pruned."""
    return int(db.execute("SELECT total(n) FROM granules WHERE newest_ms IS NULL").fetchone()[0])


def delete_granules(db: Database, ids: list[int]) -> None:
    """Delete a few granules with their receipts, and any run of the index that is left with no granule."""
    chosen = f"IN ({', '.join(map(str, ids))})"
    for table in (*CONTENT_TABLES, "receipts", "shares"):
        db.execute(f"DELETE FROM {table} WHERE granule {chosen}")
    db.execute(f"DELETE FROM granules WHERE id {chosen}")
    unused = "NOT EXISTS (SELECT 1 FROM receipts WHERE granule BETWEEN first_granule AND last_granule)"
    for (run_id,) in db.execute(f"SELECT id FROM index_runs WHERE {unused}").fetchall():
        delete_index_run(db, run_id)


def delete_index_run(db: Database, run_id: int) -> None:
    """Delete one run of the index of receipts."""
    db.execute("DELETE FROM index_runs WHERE id = ?", [run_id])
    db.execute("DELETE FROM index_pages WHERE id >= ? AND id < ?", [run_id * PAGES_A_RUN, (run_id + 1) * PAGES_A_RUN])


def free_disk_space(db: Database) -> None:
    """Give back the pages that deleting has freed. Call this outside a transaction."""
    db.connection.executescript("PRAGMA incremental_vacuum")  # `execute` would free one page only


def _prunable(db: Database, before_ms: int, among: str = "1") -> list[tuple[int, int, int]]:
    """Return the id, the number of baskets and the number of rejects of each granule that can be pruned."""
    return db.execute(f"SELECT id, n, rejects FROM granules WHERE {among} AND {prunable(before_ms)}").fetchall()


def _total(before_ms: int, rows: list[tuple[int, int, int]]) -> Pruned:
    return Pruned(before_ms, len(rows), sum(n for _, n, _ in rows), sum(rejects for _, _, rejects in rows))


def _drop(db: Database, before_ms: int, ids: list[int]) -> list[tuple[int, int, int]]:
    """Delete those of the granules that can still be pruned, add them to the totals, and return their rows."""
    rows = _prunable(db, before_ms, f"id IN ({', '.join(map(str, ids))})")  # a worker may have changed some since
    delete_granules(db, [row[0] for row in rows])
    db.execute("INSERT OR IGNORE INTO pruned VALUES (1, ?, 0, 0, 0)", [before_ms])
    db.execute(
        "UPDATE pruned SET"
        " before_ms = max(before_ms, ?), granules = granules + ?, baskets = baskets + ?, rejects = rejects + ?",
        astuple(_total(before_ms, rows)),
    )
    return rows
