"""What a store holds, from its tables alone: no granule is unpacked, and numpy is not loaded."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fifg_stream.granulation.settings import MAX_SIZE, MIN_SIZE
from fifg_stream.store.sqlite.checksums import check_table
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.pruning import Pruned, pruned_so_far
from fifg_stream.store.sqlite.tallies import total_tallies
from fifg_stream.store.sqlite.worker_state import Cursor, Stopped, cursors, last_stop

_RECENT_GRANULES = 50


@dataclass(frozen=True)
class GranuleRow:
    """One granule, as `fifg granules` lists it."""

    id: int
    source: str
    start: int
    end: int
    closed_by: str
    baskets: int
    items: int
    rejects: int
    oldest_ms: int | None
    newest_ms: int | None
    fuzzy_only: bool


@dataclass(frozen=True)
class SourceRow:
    """One source, with the range of its positions that the store holds."""

    name: str
    start: int
    end: int
    granules: int
    baskets: int


@dataclass(frozen=True)
class GapRow:
    """A range of a source's positions that is not counted."""

    source: str
    start: int
    end: int | None
    cause: str
    accepted_ms: int | None  # None where no operator was asked


@dataclass(frozen=True)
class FailedRound:
    """When and why a worker's last mining round failed."""

    at_ms: int
    cause: str


@dataclass(frozen=True)
class StorePosition:
    """How far a store has read each granule topic, and how far it has counted each source, by id."""

    cursors: list[Cursor]
    marks: dict[str, int]


@dataclass(frozen=True)
class Summary:
    """Everything that `fifg status` shows about a store."""

    store_bytes: int
    baskets: int
    granules: int
    items: int
    duplicates: int
    replaced: int
    merged: int
    voided: int
    passed_over: int
    rejects: int
    fuzzy_only_granules: int
    closed_by: dict[str, int]
    oldest_ms: int | None
    newest_ms: int | None
    last_result_ms: int | None
    failed_round: FailedRound | None  # if the last one did
    stopped: Stopped | None
    sources: list[SourceRow]
    gaps: list[GapRow]
    pruned: Pruned | None
    suggested_granule_size: int | None  # set when most recent granules closed on age


def granule_rows(db: Database) -> Iterator[GranuleRow]:
    """Yield a row for each granule. Call this inside a transaction."""
    check_table(db.connection, "baskets")
    for row in db.execute(
        "SELECT g.id, name, start_position, end_position, closed_by, n, distinct_items, rejects, oldest_ms, newest_ms,"
        " g.id NOT IN (SELECT granule FROM baskets) FROM granules g JOIN sources s ON s.id = source ORDER BY g.id"
    ):
        columns: list[Any] = [*row[:-1], bool(row[-1])]
        yield GranuleRow(*columns)


def summarise(db: Database) -> Summary:
    """Return a summary of the store as it is at one moment."""
    with db.transaction():
        check_table(db.connection, "baskets")
        granules, baskets, rejects, oldest_ms, newest_ms = db.execute(
            "SELECT count(*), coalesce(sum(n), 0), coalesce(sum(rejects), 0), min(oldest_ms), max(newest_ms)"
            " FROM granules"
        ).fetchone()
        items, with_baskets, last_result_ms = db.execute(
            "SELECT (SELECT count(*) FROM items), (SELECT count(*) FROM baskets WHERE granule > 0),"
            " (SELECT mined_ms FROM result)"
        ).fetchone()
        sources = db.execute(
            "SELECT name, coalesce(start, mark), mark, coalesce(granules, 0), coalesce(baskets, 0) FROM sources"
            " LEFT JOIN (SELECT source, min(start_position) AS start, count(*) AS granules, sum(n) AS baskets"
            " FROM granules GROUP BY source) ON id = source ORDER BY sources.rowid"
        )
        gaps = db.execute("SELECT name, start_position, end_position, cause, accepted_ms FROM gaps ORDER BY rowid")
        failed = db.execute("SELECT failed_ms, cause FROM failed_round").fetchone()
        tallied = total_tallies(db)
        return Summary(
            store_bytes=size_in_bytes(db),
            baskets=baskets,
            granules=granules,
            items=items,
            **tallied._replace(rejects=tallied.rejects + rejects)._asdict(),
            fuzzy_only_granules=granules - with_baskets,
            closed_by=dict(db.execute("SELECT closed_by, count(*) FROM granules GROUP BY 1 ORDER BY 2 DESC, 1")),
            oldest_ms=oldest_ms,
            newest_ms=newest_ms,
            last_result_ms=last_result_ms,
            failed_round=FailedRound(*failed) if failed else None,
            stopped=last_stop(db),
            sources=[SourceRow(*row) for row in sources],
            gaps=[GapRow(*row) for row in gaps],
            pruned=pruned_so_far(db),
            suggested_granule_size=_suggested_size(db),
        )


def count_baskets(db: Database) -> int:
    """Return how many baskets the store has."""
    return int(db.execute("SELECT total(n) FROM granules").fetchone()[0])


def size_in_bytes(db: Database) -> int:
    """Return the size of the store's database."""
    return int(db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0])


def store_position(db: Database) -> StorePosition:
    """Return how far the store has read and counted."""
    with db.transaction():
        return StorePosition(cursors(db), dict(db.execute("SELECT id, mark FROM sources")))


def _suggested_size(db: Database) -> int | None:
    """Return a granule size at which the Col rule would decide, if most recent granules closed on age instead."""
    recent = db.execute(
        "SELECT closed_by, n FROM granules WHERE n ORDER BY id DESC LIMIT ?", [_RECENT_GRANULES]
    ).fetchall()
    aged: list[int] = sorted(n for closed_by, n in recent if closed_by == "age")
    if 2 * len(aged) <= len(recent):
        return None
    size = aged[len(aged) // 2] // 2  # the rule overshoots its size at times, so aim well short of the median
    return min(size, MAX_SIZE) if size >= MIN_SIZE else None
