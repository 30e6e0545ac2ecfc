"""The checksums of a store's tables. SQLite has none, and would return a damaged value as if it were right.

A table's checksum is the sum of its rows' CRC-32s, so it also shows a row that is missing. Triggers keep it up to date.
They call functions that only our connections have, so no other program can change those tables by accident.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from zlib import crc32

import msgpack

from fifg_stream.errors import GranuleError

# Each table that has a checksum, with the key that queries find its rows by.
_KEYS = {
    "sources": "id",
    "granules": "id",
    "cursors": "topic_id",
    "result": "id",
    "gaps": "rowid",
    "pruned": "id",
    "failed_round": "id",
    "stop": "id",
    "names": "label",
    "readings": "source",
    "baskets": "granule",
    "shares": "rowid",
    "index_runs": "id",
    "segments": "label",
    "tallies": "rowid",
    "replacements": "rowid",
    "conflict_rules": "source",
    "revision": "id",
    "old_granules": "id",
}
_ALL_TABLES = (*_KEYS, "items", "fuzzy_sets", "granule_checksums", "checksums", "receipts", "index_pages")
_SCHEMA = "schema"
_LABELS = "labels"
_LABEL_COUNT = "label count"
_END_OF_LABEL = b"\xff"  # UTF-8 never has this byte


def damaged(cause: str) -> GranuleError:
    """Return the error for a store that does not hold what was written to it."""
    return GranuleError(f"the store is damaged: {cause}. Restore a backup, or delete the store and fill it again")


def frame_checksum(frame: bytes | None) -> bytes | None:
    """Return the checksum that ends a zstd frame. zstd compares it with the content when it unpacks the frame."""
    return None if frame is None else frame[-4:]


def enable_triggers(db: sqlite3.Connection) -> None:
    """Give a new connection what the triggers need."""
    # Both functions are written in C. sqlite3 would swallow a Ctrl-C that arrived during a Python function.
    db.create_function("fifg_pack", 1, msgpack.Packer().pack)
    db.create_function("fifg_crc32", 2, crc32)
    db.execute("PRAGMA trusted_schema = ON")
    db.execute("PRAGMA recursive_triggers = ON")  # or a row that INSERT OR REPLACE removes would not be subtracted


def start_checksums(db: sqlite3.Connection) -> None:
    """Give checksums to the labels and granules of a store that has none. Call this inside a write transaction."""
    labels = LabelTable(db)
    label_count = len(labels.read_new())
    db.executemany("INSERT INTO checksums VALUES (?, ?)", [(_LABELS, labels.checksum), (_LABEL_COUNT, label_count)])
    parts = db.execute("SELECT granule, crc32, b.items, context FROM fuzzy_sets LEFT JOIN baskets b USING (granule)")
    for granule_id, fuzzy_set_crc32, items, context in parts:
        add_granule_checksums(db, granule_id, fuzzy_set_crc32, items, context)


def extend_checksums(db: sqlite3.Connection) -> None:
    """Give a checksum to each table that lacks one, from what it holds now. Call this inside a write transaction."""
    for table in sorted(_KEYS.keys() - _stored_checksums(db).keys()):
        _create_triggers(db, table)
        db.execute("INSERT INTO checksums VALUES (?, ?)", [table, _table_checksum(db, table)])
    db.execute("DELETE FROM checksums WHERE name = ?", [_SCHEMA])
    db.execute("INSERT INTO checksums VALUES (?, ?)", [_SCHEMA, _schema_checksum(db)])


def add_granule_checksums(
    db: sqlite3.Connection, granule_id: int, fuzzy_set_crc32: int, items: bytes | None, context: bytes | None
) -> None:
    """Record which fuzzy set and baskets belong to a granule, so that damage cannot give it those of another."""
    db.execute(
        "INSERT INTO granule_checksums VALUES (?, ?, ?, ?)",
        [granule_id, fuzzy_set_crc32, frame_checksum(items), frame_checksum(context)],
    )


def _stored_checksums(db: sqlite3.Connection) -> dict[str, int]:
    """Return the checksums by name. A store of format 3 or earlier has none."""
    return dict(db.execute("SELECT name, checksum FROM checksums"))


def check_small_tables(db: sqlite3.Connection) -> None:
    """Check all but the labels, fuzzy sets and baskets, which are checked as they are read.

    Call this inside a transaction, on a store of a format that has checksums.
    """
    try:
        stored = _stored_checksums(db)
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master") if name in _KEYS]  # of its format
        if stored.keys() != {*tables, _SCHEMA, _LABELS, _LABEL_COUNT} or stored[_SCHEMA] != _schema_checksum(db):
            raise damaged("its schema fails its checksum")
        for table in tables:
            if table != "baskets":
                check_table(db, table)
        counts = db.execute(
            "SELECT (SELECT count(*) FROM items), (SELECT coalesce(max(id) + 1, 0) FROM items)"
        ).fetchone()
    except sqlite3.OperationalError as error:
        # A table or column has lost its name, or some text is no longer UTF-8, which is an error with no code.
        if getattr(error, "sqlite_errorname", "SQLITE_ERROR") != "SQLITE_ERROR":
            raise
        raise damaged("a table cannot be read") from error
    if set(counts) != {stored[_LABEL_COUNT]}:
        raise damaged("some labels are missing")


def check_table(db: sqlite3.Connection, table: str) -> None:
    """Check one table, if the store has checksums. Call this inside a transaction."""
    stored = _stored_checksums(db)
    if stored and stored[table] != _table_checksum(db, table):
        raise damaged(f"its table of {table} fails its checksum")


def _columns(db: sqlite3.Connection, table: str) -> list[str]:
    """Return the columns that a table's checksum covers. For baskets, it says only which granules have some."""
    if table == "baskets":
        return ["granule"]
    return [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])]


def _table_checksum(db: sqlite3.Connection, table: str) -> int:
    """Return the checksum of what a table holds now.

    Each row is looked up by its key, so that a damaged index shows too. The rows go backwards, because SQLite skips
    the search when a key follows the one before.
    """
    key, columns = _KEYS[table], ", ".join(f"found.{column}" for column in _columns(db, table))
    rows = db.execute(
        f"SELECT {columns} FROM {table} AS listed NOT INDEXED"
        f" LEFT JOIN {table} AS found ON found.{key} = listed.{key} ORDER BY listed.rowid DESC"
    )
    return _sum_of(rows)


def _schema_checksum(db: sqlite3.Connection) -> int:
    """Return the checksum of the statements that made our tables and triggers. A user may add others."""
    rows = db.execute("SELECT tbl_name, sql FROM sqlite_master WHERE type IN ('table', 'trigger')")
    return _sum_of(row for row in rows if row[0] in _ALL_TABLES)


def _sum_of(rows: Iterable[tuple[object, ...]]) -> int:
    return sum(map(crc32, map(msgpack.Packer().pack, rows)))


def _create_triggers(db: sqlite3.Connection, table: str) -> None:
    columns = _columns(db, table)
    old, new = _row_checksum_sql("old", columns), _row_checksum_sql("new", columns)
    for event, change in (("insert", f"+ {new}"), ("delete", f"- {old}"), ("update", f"- {old} + {new}")):
        db.execute(
            f"CREATE TRIGGER {table}_{event} AFTER {event} ON {table}"
            f" BEGIN UPDATE checksums SET checksum = checksum {change} WHERE name = '{table}'; END"
        )


def _row_checksum_sql(row: str, columns: list[str]) -> str:
    """Return SQL for the CRC-32 of a row as a msgpack array, which is what `_sum_of` adds for it."""
    sql = str(crc32(msgpack.Packer().pack_array_header(len(columns))))
    for column in columns:
        sql = f"fifg_crc32(fifg_pack({row}.{column}), {sql})"
    return sql


class LabelTable:
    """Reads and adds a store's labels, and remembers how far it has got. Call its methods inside a transaction.

    Labels are only ever added, with ids that count up from 0, so one running checksum covers them.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._count = 0
        self.checksum = 0

    def read_new(self) -> list[str]:
        """Return the labels that this object has not yet read or added, in the order of their ids."""
        query = "SELECT coalesce(CAST(label AS BLOB), x'') FROM items WHERE id >= ? ORDER BY id"
        encoded = [label for (label,) in self._db.execute(query, [self._count])]
        checksum = self._checksum_after(encoded)
        if checksum != _stored_checksums(self._db).get(_LABELS, checksum):
            raise damaged("its labels fail their checksum")
        try:
            labels = list(map(bytes.decode, encoded))
        except UnicodeDecodeError as error:  # in a store of a format with no checksums
            raise damaged("a label is not UTF-8") from error
        self._count, self.checksum = self._count + len(labels), checksum
        return labels

    def add(self, labels: Sequence[str]) -> None:
        """Store labels under the next ids. `read_new` must have been called in this transaction."""
        self._db.executemany("INSERT INTO items (id, label) VALUES (?, ?)", enumerate(labels, self._count))
        self._count += len(labels)
        self.checksum = self._checksum_after(list(map(str.encode, labels)))
        self._db.executemany(
            "UPDATE checksums SET checksum = ? WHERE name = ?", [(self.checksum, _LABELS), (self._count, _LABEL_COUNT)]
        )

    def _checksum_after(self, encoded: list[bytes]) -> int:
        return crc32(_END_OF_LABEL.join([*encoded, b""]), self.checksum)
