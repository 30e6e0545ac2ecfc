"""What a store holds, from its tables alone: no granule is unpacked, and numpy is not loaded."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fifg_stream.granulation.rule import MAX_SIZE, MIN_SIZE
from fifg_stream.store.database import transaction

_RECENT_GRANULES = 50


@dataclass(frozen=True)
class GranuleRow:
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
    name: str
    start: int
    end: int
    granules: int
    baskets: int


@dataclass(frozen=True)
class Summary:
    store_bytes: int
    baskets: int
    granules: int
    items: int
    rejects: int
    fuzzy_only_granules: int
    closed_by: dict[str, int]
    oldest_ms: int | None
    newest_ms: int | None
    last_result_ms: int | None
    sources: list[SourceRow]
    suggested_granule_size: int | None  # set when most recent granules closed on age


def granule_rows(db: sqlite3.Connection) -> Iterator[GranuleRow]:
    for row in db.execute(
        "SELECT g.id, name, start_position, end_position, closed_by, n, distinct_items, rejects, oldest_ms, newest_ms,"
        " g.id NOT IN (SELECT granule FROM baskets) FROM granules g JOIN sources s ON s.id = source ORDER BY g.id"
    ):
        columns: list[Any] = [*row[:-1], bool(row[-1])]
        yield GranuleRow(*columns)


def summarise(db: sqlite3.Connection) -> Summary:
    with transaction(db):
        granules, baskets, rejects, oldest_ms, newest_ms = db.execute(
            "SELECT count(*), coalesce(sum(n), 0), coalesce(sum(rejects), 0), min(oldest_ms), max(newest_ms)"
            " FROM granules"
        ).fetchone()
        store_bytes, items, with_baskets, last_result_ms = db.execute(
            "SELECT page_count * page_size, (SELECT count(*) FROM items), (SELECT count(*) FROM baskets),"
            " (SELECT mined_ms FROM result) FROM pragma_page_count, pragma_page_size"
        ).fetchone()
        sources = db.execute(
            "SELECT name, min(start_position), mark, count(*), sum(n) FROM granules JOIN sources s ON s.id = source"
            " GROUP BY source ORDER BY min(granules.id)"
        )
        return Summary(
            store_bytes=store_bytes,
            baskets=baskets,
            granules=granules,
            items=items,
            rejects=rejects,
            fuzzy_only_granules=granules - with_baskets,
            closed_by=dict(db.execute("SELECT closed_by, count(*) FROM granules GROUP BY 1 ORDER BY 2 DESC, 1")),
            oldest_ms=oldest_ms,
            newest_ms=newest_ms,
            last_result_ms=last_result_ms,
            sources=[SourceRow(*row) for row in sources],
            suggested_granule_size=_suggested_size(db),
        )


def _suggested_size(db: sqlite3.Connection) -> int | None:
    recent = db.execute("SELECT closed_by, n FROM granules ORDER BY id DESC LIMIT ?", [_RECENT_GRANULES]).fetchall()
    aged: list[int] = sorted(n for closed_by, n in recent if closed_by == "age")
    if 2 * len(aged) <= len(recent):
        return None
    size = aged[len(aged) // 2] // 2  # the rule overshoots its size at times, so aim well short of the median
    return min(size, MAX_SIZE) if size >= MIN_SIZE else None


def newest_granule(db: sqlite3.Connection) -> int | None:
    """The id of the granule stored last, by any process."""
    newest: int | None = db.execute("SELECT max(id) FROM granules").fetchone()[0]
    return newest
