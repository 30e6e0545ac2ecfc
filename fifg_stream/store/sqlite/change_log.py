"""The store's change log: which baskets came and left since a reader last looked.

Granule ids only rise, so the granules that came are those with a higher id. A reader must subtract a granule that is
pruned before it is deleted, so it sets its selection's `as_if_pruned_ms` first and prunes afterwards.

A stored granule can also be revised, as when a receipt in it is replaced. Revisions are counted. While a worker follows
its topic, it also keeps what each revised granule was, in `old_granules`, until a round has subtracted that. After
any other revision, a reader starts afresh.
"""

from dataclasses import replace
from typing import NamedTuple

from fifg_stream.model.selection import Selection
from fifg_stream.store.sqlite.conditions import SqlSelection, prunable
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.schema import CONTENT_TABLES


class StoreVersion(NamedTuple):
    """A place in the change log. It moves when a granule is added, revised or pruned, and with gaps and names."""

    newest_granule: int = 0
    pruned_granules: int = 0
    last_accepted_gap_ms: int = 0
    last_name: int = 0
    revision: int = 0


class Bookmark(NamedTuple):
    """What an incremental reader had counted when it last looked."""

    selection: Selection
    newest_granule: int
    revision: int
    kept_baskets: int  # all that the selection could draw on, to tell whether another process has pruned any since


def store_version(db: Database) -> StoreVersion:
    """Return the store's place in the change log. Names do not count while the store has no granule."""
    newest, pruned, accepted_ms, named = db.execute(
        "SELECT (SELECT max(id) FROM granules), (SELECT granules FROM pruned), (SELECT max(accepted_ms) FROM gaps),"
        " (SELECT max(rowid) FROM names)"
    ).fetchone()
    return StoreVersion(newest or 0, pruned or 0, accepted_ms or 0, (newest and named) or 0, revision_of(db))


def revision_of(db: Database) -> int:
    """Return how many times a stored granule has been changed or removed, other than by pruning."""
    return int(db.execute("SELECT total(count) FROM revision").fetchone()[0])


def log_revision(db: Database, granule_id: int, *, keep_old: bool) -> None:
    """Count a revision of a granule, before it is made. With `keep_old`, move the granule's content to the log."""
    revision = revision_of(db) + 1
    db.execute("INSERT OR REPLACE INTO revision VALUES (1, ?)", [revision])
    if keep_old:
        ids = [-revision, granule_id]
        db.execute("INSERT INTO old_granules SELECT ?, id, n, oldest_ms, newest_ms FROM granules WHERE id = ?", ids)
        for table in CONTENT_TABLES:
            db.execute(f"UPDATE {table} SET granule = ? WHERE granule = ?", ids)


def forget_old_granules(db: Database, revision: int) -> None:
    """Delete what the log has kept up to a revision. Call this inside a write transaction."""
    for table in CONTENT_TABLES:
        db.execute(f"DELETE FROM {table} WHERE granule BETWEEN ? AND -1", [-revision])
    db.execute("DELETE FROM old_granules WHERE id >= ?", [-revision])


def selection_version(db: Database, selection: Selection, *, slides: bool) -> tuple[object, ...] | None:
    """Return a value that changes whenever the selected baskets may have, or None if the store was never filled.

    A selection `slides` if its period moves with the clock. While an end of that period lies inside a granule, any
    movement changes the value.
    """
    version = store_version(db)
    if version == StoreVersion():
        return None
    if selection.as_if_pruned_ms is not None:
        (expired,) = db.execute(f"SELECT count(*) FROM granules WHERE {prunable(selection.as_if_pruned_ms)}").fetchone()
        version = version._replace(pruned_granules=version.pruned_granules + expired)
    if not slides:
        return version
    period = SqlSelection(Selection(selection.since_ms, selection.until_ms))
    granules, sum_of_ids, cut_granules = db.execute(
        f"SELECT count(*), total(id), total(NOT ({period.whole})) FROM granules WHERE {period.overlapping}"
    ).fetchone()
    return *version, granules, sum_of_ids, selection.until_ms if cut_granules else None


def bookmark_of(db: Database, selection: Selection) -> Bookmark:
    """Return the bookmark of an incremental reader that has counted a selection as it is now."""
    newest, kept = db.execute(
        f"SELECT coalesce(max(id), 0), total(n * NOT {prunable(selection.as_if_pruned_ms)}) FROM granules"
    ).fetchone()
    return Bookmark(selection, newest, revision_of(db), int(kept))


def changed_parts(
    db: Database, bookmark: Bookmark, new: Selection
) -> tuple[list[SqlSelection], list[SqlSelection]] | None:
    """Return the baskets that came into a selection since a bookmark, and those that left, or None if it cannot tell.

    The new selection must have the same filters as the bookmarked one.
    """
    since_bookmark, was_stored = f"id < {-bookmark.revision}", f"id <= {bookmark.newest_granule}"
    (n_logged,) = db.execute(f"SELECT count(*) FROM old_granules WHERE {since_bookmark}").fetchone()
    if n_logged != revision_of(db) - bookmark.revision:
        return None
    revisions = f"FROM old_granules WHERE {since_bookmark} AND granule <= {bookmark.newest_granule}"
    is_revised, as_it_was = (
        f"id IN (SELECT granule {revisions})",
        f"id IN (SELECT max(id) {revisions} GROUP BY granule)",
    )
    is_same = f"{was_stored} AND NOT {is_revised}"

    old = bookmark.selection
    was_pruned, is_pruned = prunable(old.as_if_pruned_ms), prunable(new.as_if_pruned_ms)
    kept_baskets, granules_that_returned = db.execute(
        f"SELECT total(n * NOT {was_pruned}), total({was_pruned} AND NOT {is_pruned}) FROM granules WHERE {is_same}"
    ).fetchone()
    (revised_baskets,) = db.execute(
        f"SELECT total(n * NOT {was_pruned}) FROM old_granules WHERE {as_it_was}"
    ).fetchone()
    if kept_baskets + revised_baskets != bookmark.kept_baskets or granules_that_returned:
        return None
    came = [SqlSelection(new, f"NOT ({is_same})")]
    left = [SqlSelection(old, f"{is_same} AND {is_pruned}"), SqlSelection(old, as_it_was, "old_granules")]
    if (old.since_ms, old.until_ms) != (new.since_ms, new.until_ms):
        slid_forward = (old.since_ms or 0) <= (new.since_ms or 0) <= (old.until_ms or 0) <= (new.until_ms or 0)
        if not slid_forward:
            return None
        came.append(SqlSelection(replace(new, since_ms=old.until_ms), is_same))
        left.append(SqlSelection(replace(new, since_ms=old.since_ms, until_ms=new.since_ms), is_same))
    return came, left
