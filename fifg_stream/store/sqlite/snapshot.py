"""The SQLite store as questions see it. `store/interface.py` says more about each method."""

import math
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain

from fifg_stream.errors import FifgError
from fifg_stream.model.chunks import Chunk, ChunkSource
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.model.selection import Selection
from fifg_stream.model.source import GRANULE_TOPIC_ID
from fifg_stream.store.interface import BasketChange
from fifg_stream.store.sqlite import pruning
from fifg_stream.store.sqlite.change_log import Bookmark, StoreVersion, bookmark_of, changed_parts, store_version
from fifg_stream.store.sqlite.checksums import check_table
from fifg_stream.store.sqlite.conditions import SqlSelection
from fifg_stream.store.sqlite.database import Database, drop_stand_ins, store_errors
from fifg_stream.store.sqlite.reader import SCATTERED_ID, BasketReader, batches_within

_LABELS_AT_ONCE = 500  # before 3.32, SQLite takes at most 999 parameters


class SqliteStore:
    """A `Store` in one SQLite file. Each thread gets snapshots of its own."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._this_thread = threading.local()

    @contextmanager
    def snapshot(self) -> Iterator[SqliteSnapshot]:
        """Open a read transaction, unless this thread is in one already, and yield the view that it gives."""
        with store_errors(self._db.path), ExitStack() as stack:
            if not hasattr(self._this_thread, "snapshot"):
                self._this_thread.snapshot = SqliteSnapshot(self, self._db)
            if not self._db.connection.in_transaction:
                stack.enter_context(self._db.transaction())
                self._this_thread.snapshot.catch_up()
            yield self._this_thread.snapshot

    def close(self) -> None:
        """Close the store's connections."""
        self._db.close()

    def __reduce__(self) -> tuple[type[SqliteStore], tuple[Database]]:
        return SqliteStore, (self._db,)


@dataclass(frozen=True)
class _SqliteChunk:
    """Some granules of one version of a store. Any thread or process can read them, even once more have been added."""

    store: SqliteStore
    version: StoreVersion
    n_labels: int
    part: SqlSelection
    with_baskets: bool

    def __call__(self) -> GranuleSet:
        with self.store.snapshot() as snapshot:
            if snapshot.version.pruned_granules != self.version.pruned_granules:
                raise FifgError("the store was pruned while it was being mined: ask again")
            if snapshot.version.revision != self.version.revision:
                raise FifgError("the store's receipts were corrected while it was being mined: ask again")
            part = self.part.among(f"id <= {self.version.newest_granule}")
            granules = snapshot.read(part, with_baskets=self.with_baskets)
        labels = granules.labels
        return replace(granules, labels=labels[: self.n_labels]) if len(labels) > self.n_labels else granules


class SqliteSnapshot(BasketReader):
    """One thread's `Snapshot`. It is reused from one transaction to the next, so that labels are read only once.

    It inherits `labels`, `group_sizes` and `read_by_period`.
    """

    def __init__(self, store: SqliteStore, db: Database) -> None:
        super().__init__(db)
        self._store = weakref.ref(store)  # a cycle would keep the file open after its last user had gone
        self.version = StoreVersion()
        self._would_prune = lru_cache(1)(partial(pruning.preview, db))  # it is asked once for each group

    def catch_up(self) -> None:
        """Move to the version that the present transaction sees."""
        drop_stand_ins(self._db.connection)
        version = store_version(self._db)
        if version != self.version:
            super().catch_up()
            self._would_prune.cache_clear()
            self.version = version

    def chunk_source(
        self, selection: Selection, n_baskets: int | None = None, *, with_baskets: bool = True
    ) -> ChunkSource:
        """Return the selected baskets, not yet read. Each chunk has the granules whose ids hash to its number."""
        part, store = SqlSelection(selection), self._store()
        assert store
        if n_baskets is None:
            n_baskets = self.count(part)
        n_granules, baskets_per_chunk = self.measure(part)
        if not n_baskets and not selection.is_everything:
            n_granules = 0
        # Inside a write transaction, `self.version` may be behind the granules that were just counted.
        chunk = partial(_SqliteChunk, store, store_version(self._db), len(self.labels), with_baskets=with_baskets)

        def split(n: int) -> list[Chunk]:
            return [chunk(part.among(f"{SCATTERED_ID} % {n} = {k}")) for k in range(n)]

        return ChunkSource(self.labels, n_baskets, n_granules, max(math.ceil(n_baskets / baskets_per_chunk), 1), split)

    def group_sources(self, selection: Selection, column: str, sizes: Mapping[str, int]) -> Iterator[ChunkSource]:
        """Yield each group's baskets. As many small groups as fit in memory are read together, when one is wanted."""
        n_granules, baskets_per_chunk = self.measure(SqlSelection(selection))

        @lru_cache(1)
        def read_batch(batch: tuple[str, ...]) -> dict[str, GranuleSet]:
            return self.read_groups([SqlSelection(selection.only(column, *batch))], column)

        def one_chunk(batch: tuple[str, ...], group: str, n: int) -> list[Chunk]:
            return [lambda: read_batch(batch).get(group, self._no_baskets())]

        for batch in batches_within(sizes, baskets_per_chunk):
            for group in batch:
                size = sizes[group]
                if size > baskets_per_chunk:
                    yield self.chunk_source(selection.only(column, group), size)
                else:
                    yield ChunkSource(self.labels, size, n_granules if size else 0, 1, partial(one_chunk, batch, group))

    def bookmark(self, selection: Selection) -> Bookmark:
        """Return a mark in the change log for a caller that has counted the selection as it is now."""
        return bookmark_of(self._db, selection)

    def changes_since(
        self, bookmark: Bookmark, selection: Selection, column: str | None, most_baskets: int
    ) -> dict[str | None, BasketChange] | None:
        """Return what came and left since a bookmark, or None if that is unknown, or too much to hold in memory."""
        parts = changed_parts(self._db, bookmark, selection)
        if parts is None:
            return None
        _, baskets_per_chunk = self.measure(SqlSelection(selection))
        if sum(map(self.count, chain(*parts))) > min(most_baskets, baskets_per_chunk):
            return None
        came, left = (self._read_whole_and_groups(side, column) for side in parts)
        nothing = self._no_baskets()
        return {key: BasketChange(came.get(key, nothing), left.get(key, nothing)) for key in came | left}

    def time_range(self, selection: Selection) -> tuple[int, int] | None:
        """Return the range of times in the granules that overlap the selection, cut down to its period."""
        oldest_ms, after_ms = self._db.execute(
            f"SELECT min(oldest_ms), max(newest_ms) + 1 FROM granules WHERE {SqlSelection(selection).overlapping}"
        ).fetchone()
        if oldest_ms is None:
            return None
        return max(oldest_ms, selection.since_ms or 0), min(after_ms, selection.until_ms or after_ms)

    def granule_sizes(self, selection: Selection) -> list[tuple[int, str]]:
        """Return the size of each granule that has baskets and overlaps the selection's period, and why it closed."""
        query = f"SELECT n, closed_by FROM granules WHERE {SqlSelection(selection).overlapping} AND n ORDER BY id"
        return self._db.execute(query).fetchall()

    def timeless_baskets(self) -> int:
        """Return how many of the store's baskets have no time."""
        return pruning.timeless_baskets(self._db)

    def pruned_before_ms(self, selection: Selection) -> int:
        """Return the time before which granules were pruned, or are left out as if they were. It is 0 if none are."""
        pruned = pruning.pruned_so_far(self._db)
        before_ms = pruned.before_ms if pruned else 0
        if selection.as_if_pruned_ms is not None and self._would_prune(selection.as_if_pruned_ms).granules:
            return max(before_ms, selection.as_if_pruned_ms)
        return before_ms

    def has_accepted_gaps(self) -> bool:
        """Return whether records are accepted as lost. Lost granules alone do not count: they can be made again."""
        query = "SELECT count(accepted_ms) AND max(source NOT LIKE ?) FROM gaps"
        return bool(self._db.execute(query, [f"{GRANULE_TOPIC_ID}%"]).fetchone()[0])

    def names_of(self, labels: Iterable[str]) -> dict[str, str]:
        """Return the product name of each of the labels that has one."""
        if not self._db.execute("SELECT 1 FROM names").fetchone():
            return {}
        # A label that a user asked about may not be valid Unicode, and sqlite3 would refuse it as text.
        encoded = [label.encode(errors="surrogatepass") for label in labels]
        names: dict[str, str] = {}
        for first in range(0, len(encoded), _LABELS_AT_ONCE):
            some = encoded[first : first + _LABELS_AT_ONCE]
            places = ", ".join(["CAST(? AS TEXT)"] * len(some))
            names.update(
                self._db.execute(f"SELECT label, name FROM names WHERE name != '' AND label IN ({places})", some)
            )
        return names

    def labels_named(self, name: str) -> list[str]:
        """Return the labels of the products that have a given name, in upper or lower case."""
        valid_name = name.encode(errors="replace").decode()  # sqlite3 refuses text that is not valid Unicode
        rows = self._db.execute("SELECT label FROM names WHERE name = ? COLLATE NOCASE", [valid_name])
        return [label for (label,) in rows]

    def sample_granules(self, most: int) -> Iterator[tuple[int, bool, RaggedIds]]:
        """Yield the id and baskets of a few granules from the first to the last, and whether Col closed each one.

        Granules that Col closed are preferred. This is for `fifg granules --plot`, and is not part of `Snapshot`.
        """
        check_table(self._db.connection, "baskets")
        query = "SELECT id, closed_by = 'col' FROM granules WHERE n AND id IN (SELECT granule FROM baskets) ORDER BY id"
        rows = self._db.execute(query).fetchall()
        rows = [row for row in rows if row[1]] or rows
        if not rows:
            return
        for granule_id, by_col in dict.fromkeys(rows[k * (len(rows) - 1) // (most - 1)] for k in range(most)):
            yield granule_id, by_col, self.read(SqlSelection(Selection(), f"id = {granule_id}")).require_baskets()

    def _read_whole_and_groups(self, parts: list[SqlSelection], column: str | None) -> dict[str | None, GranuleSet]:
        groups = self.read_groups(parts, column) if column else {}
        return dict([(None, GranuleSet.joined(list(map(self.read, parts)))), *groups.items()])

    def _no_baskets(self) -> GranuleSet:
        return replace(GranuleSet.joined([]), labels=self.labels)
