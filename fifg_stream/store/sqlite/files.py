"""The files that a store has loaded. Pipes and Python's data are listed with them, and can be removed as they can."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.source import PARTITION_ID, Source
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.tallies import Tallied, tallies_by_source

_ID_CHARACTERS = 8


class StoredFile(NamedTuple):
    """A file, as a store knows it again."""

    source: Source
    size: int  # of its content, in bytes
    options: str  # those that it was read with
    on_conflict: OnConflict  # likewise
    is_held: bool = True  # false once no granule has its entries, or those that replaced them
    has_ids: bool = False
    lacks_receipts: bool = False  # whether a file that replaced some of its receipts has been removed


@dataclass(frozen=True)
class FileRow:
    """One file, as `fifg files` lists it."""

    id: str  # short, for `fifg remove`
    name: str
    baskets: int  # those that are counted as this file's now
    duplicates: int
    replaced: int
    merged: int
    voided: int
    passed_over: int
    oldest_ms: int | None
    newest_ms: int | None
    has_ids: bool
    load_again: bool  # whether a file that replaced some of its receipts has been removed
    options: str


def stored_files(db: Database) -> list[StoredFile]:
    """Return the files that have been stored, without pipes or Python's data."""
    held, to_reload = _holdings(db), _to_reload(db)
    replaced = {source_id for source_id, by in db.execute("SELECT source, replaced_by FROM replacements") if by in held}
    rows = db.execute(
        "SELECT id, name, file_bytes, coalesce(options, ''), coalesce(on_conflict, 'refuse') FROM sources"
        " LEFT JOIN readings r ON r.source = id LEFT JOIN conflict_rules c ON c.source = id"
        " WHERE file_bytes IS NOT NULL"
    )
    return [
        StoredFile(
            Source(source_id, name),
            size,
            options,
            OnConflict(on_conflict),
            is_held=source_id in held or source_id in replaced,
            has_ids=held.get(source_id, _NOTHING).has_ids or source_id in replaced,
            lacks_receipts=source_id in to_reload,
        )
        for source_id, name, size, options, on_conflict in rows
    ]


def sources_after(db: Database, source: Source) -> set[str]:
    """Return the ids of the sources that the store first met after a given one."""
    query = "SELECT id FROM sources WHERE rowid > (SELECT rowid FROM sources WHERE id = ?)"
    return {source_id for (source_id,) in db.execute(query, [source.id])}


def file_rows(db: Database) -> dict[Source, FileRow]:
    """Return a row for each source that is not a Kafka partition, oldest first. Call this inside a transaction."""
    held, to_reload, tallies = _holdings(db), _to_reload(db), tallies_by_source(db)
    rows = {}
    for source_id, name, options in db.execute(
        "SELECT id, name, coalesce(options, '') FROM sources LEFT JOIN readings ON source = id"
        " WHERE id NOT LIKE ? ORDER BY sources.rowid",
        [f"{PARTITION_ID}%"],
    ).fetchall():
        holding, tallied = held.get(source_id, _NOTHING), tallies.get(source_id, Tallied())
        rows[Source(source_id, name)] = FileRow(
            id=source_id.partition(":")[2][:_ID_CHARACTERS],
            name=name,
            duplicates=tallied.duplicates,
            replaced=tallied.replaced,
            merged=tallied.merged,
            voided=tallied.voided,
            passed_over=tallied.passed_over,
            load_again=source_id in to_reload,
            options=options,
            **holding._asdict(),
        )
    return rows


def source_names(db: Database) -> dict[str, str]:
    """Return the name of each source, by its id."""
    return dict(db.execute("SELECT id, name FROM sources"))


def rename_only_source(db: Database, source: Source) -> None:
    """Give the store's one source another id."""
    db.execute("UPDATE sources SET id = ?", [source.id])
    for table in ("granules", "tallies"):
        db.execute(f"UPDATE {table} SET source = ?", [source.id])


def record_file(db: Database, file: StoredFile) -> None:
    """Record that a source, whose granules have been added, is a whole file, and that it lacks no receipts."""
    db.execute("UPDATE sources SET file_bytes = ? WHERE id = ?", [file.size, file.source.id])
    db.execute("INSERT OR REPLACE INTO readings VALUES (?, ?)", [file.source.id, file.options])
    db.execute("INSERT OR REPLACE INTO conflict_rules VALUES (?, ?)", [file.source.id, file.on_conflict])
    db.execute("DELETE FROM replacements WHERE source = ? AND replaced_by = ''", [file.source.id])


def forget_file(db: Database, source: Source) -> list[Source]:
    """Delete the record of a file whose entries are gone. Return the sources that had receipts which it replaced."""
    replaced = db.execute(
        "SELECT id, name FROM sources JOIN replacements ON source = id WHERE replaced_by = ? ORDER BY sources.rowid",
        [source.id],
    ).fetchall()
    db.execute("UPDATE OR REPLACE replacements SET replaced_by = '' WHERE replaced_by = ?", [source.id])
    for table in ("replacements", "readings", "conflict_rules", "gaps"):
        db.execute(f"DELETE FROM {table} WHERE source = ?", [source.id])
    db.execute("DELETE FROM sources WHERE id = ?", [source.id])
    return [Source(*row) for row in replaced]


def granules_without_ids(db: Database) -> dict[Source, list[int]]:
    """Return the granules of each file that has no receipt ids, in order."""
    granules = defaultdict(list)
    for source_id, name, granule_id in db.execute(
        "SELECT s.id, name, g.id FROM granules g JOIN sources s ON s.id = source"
        " WHERE file_bytes IS NOT NULL AND g.id NOT IN (SELECT granule FROM receipts) ORDER BY g.id"
    ):
        granules[Source(source_id, name)].append(granule_id)
    return granules


def baskets_in_period(db: Database, span_ms: tuple[int, int] | None, has_ids: bool | None) -> Counter[str]:
    """Return each source's number of baskets in the granules that overlap a period, or under None have no times.

    Only granules that have ids are counted, or only those that have none, unless `has_ids` is None.
    """
    overlaps = f"oldest_ms <= {span_ms[1]:d} AND newest_ms >= {span_ms[0]:d}" if span_ms else "newest_ms IS NULL"
    is_of_kind = "1" if has_ids is None else f"(id IN (SELECT granule FROM receipts)) = {has_ids:d}"
    return Counter(
        dict(db.execute(f"SELECT source, sum(n) FROM granules WHERE {overlaps} AND {is_of_kind} GROUP BY 1"))
    )


class _Holding(NamedTuple):
    """What a store still has from one source."""

    baskets: int
    oldest_ms: int | None
    newest_ms: int | None
    has_ids: bool


_NOTHING = _Holding(0, None, None, False)


def _holdings(db: Database) -> dict[str, _Holding]:
    """Return what the store has from each source, in that source's own granules and in those of others."""
    rows = db.execute(
        "SELECT source, sum(baskets), min(oldest_ms), max(newest_ms), max(has_ids) FROM ("
        " SELECT source, n - (SELECT total(baskets) FROM shares WHERE granule = id) AS baskets, oldest_ms, newest_ms,"
        "  id IN (SELECT granule FROM receipts) AS has_ids FROM granules"
        " UNION ALL SELECT source, baskets, oldest_ms, newest_ms, 1 FROM shares"
        ") GROUP BY source"
    )
    return {
        source_id: _Holding(int(baskets), oldest, newest, bool(has_ids))
        for source_id, baskets, oldest, newest, has_ids in rows
    }


def _to_reload(db: Database) -> set[str]:
    return {source_id for (source_id,) in db.execute("SELECT source FROM replacements WHERE replaced_by = ''")}
