"""Adding granules to a store, and the ledger that keeps any position of a source from being counted twice."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import takewhile
from typing import NamedTuple
from zlib import crc32

import numpy as np

from fifg_stream.granulation.codec import UINT16, pack_context, pack_items
from fifg_stream.granulation.granule import Granule
from fifg_stream.model.arrays import Ids
from fifg_stream.model.labels import LabelEncoder, LabelSubset
from fifg_stream.model.source import NOT_COVERED, Gap, GapError, Source, describe
from fifg_stream.store.sqlite.checksums import LabelTable, add_granule_checksums
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.schema import BEFORE_FIRST_GRANULE

ITEM_ID = np.dtype("<i4")

log = logging.getLogger(__name__)


class StoredFile(NamedTuple):
    """A file whose baskets are in the store."""

    source: Source
    size: int  # of its content, in bytes
    options: str  # those that it was read with


class StoreWriter:
    """Adds granules to one store. Call the methods that write inside `transaction`."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.ledger = Ledger(db)
        self._label_table, self._encoder = LabelTable(db.connection), LabelEncoder()
        self._shared_list: Sequence[str] = ()
        self._ids_in_list: Ids = np.zeros(0, ITEM_ID)  # the store's id for each label of the shared list, or -1

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the block as one write transaction."""
        try:
            with self._db.transaction(write=True):
                self._encoder.encode(self._label_table.read_new())
                yield
        except BaseException:
            # The ids that the transaction gave to new labels were rolled back.
            self._label_table, self._encoder = LabelTable(self._db.connection), LabelEncoder()
            self._shared_list = ()
            raise

    def add(self, granules: Iterable[Granule]) -> int:
        """Store the parts of the granules that are not yet counted, and return how many baskets those have."""
        added = 0
        for granule in granules:
            for part in self.ledger.claim(granule):
                self._insert(part)
                added += part.n
        return added

    def files(self) -> list[StoredFile]:
        """Return the files that have been stored."""
        rows = self._db.execute(
            "SELECT id, name, file_bytes, coalesce(options, '') FROM sources LEFT JOIN readings ON source = id"
            " WHERE file_bytes IS NOT NULL"
        )
        return [StoredFile(Source(source_id, name), size, options) for source_id, name, size, options in rows]

    def add_file(self, file: StoredFile) -> None:
        """Record that a source, whose granules have been added, is a whole file."""
        self._db.execute("UPDATE sources SET file_bytes = ? WHERE id = ?", [file.size, file.source.id])
        self._db.execute("INSERT OR REPLACE INTO readings VALUES (?, ?)", [file.source.id, file.options])

    def _insert(self, granule: Granule) -> None:
        source, baskets = granule.source, granule.baskets
        sizes = (granule.n, len(granule.labels), len(granule.rejects))
        granule_id = self._db.execute(
            "INSERT INTO granules VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [source.id, granule.start, granule.end, granule.closed_by, *sizes, *(granule.time_span_ms or (None, None))],
        ).lastrowid
        assert granule_id is not None
        ids, counts = self._ids_of(granule.labels).tobytes(), granule.counts.astype(UINT16).tobytes()
        checksum, items, context = crc32(ids + counts), None, None
        self._db.execute("INSERT INTO fuzzy_sets VALUES (?, ?, ?, ?)", [granule_id, ids, counts, checksum])
        if baskets is not None:
            items, context = pack_items(baskets), pack_context(baskets)
            self._db.execute("INSERT INTO baskets VALUES (?, ?, ?)", [granule_id, items, context])
        add_granule_checksums(self._db.connection, granule_id, checksum, items, context)

    def _ids_of(self, labels: Sequence[str]) -> Ids:
        """Return the store's id for each of a granule's labels, and store the labels that are new.

        The granules of a batch take their labels from one shared list, so each label in it is looked up only once.
        """
        subset = LabelSubset.of(labels)
        if subset.names is not self._shared_list or len(self._ids_in_list) < len(subset.names):
            self._shared_list = subset.names
            self._ids_in_list = np.full(len(subset.names), -1, ITEM_ID)
        unseen = subset.places[self._ids_in_list.take(subset.places) < 0]
        if len(unseen):
            n_stored = len(self._encoder.labels)
            self._ids_in_list[unseen] = self._encoder.encode(LabelSubset(subset.names, unseen))
            if new_labels := self._encoder.labels[n_stored:]:
                self._label_table.add(new_labels)
        return self._ids_in_list.take(subset.places)


def set_names(db: Database, names: Mapping[str, str]) -> None:
    """Store names by label, in the caller's write transaction or else in one of its own.

    A row is written only if the name differs, so the last rowid shows whether any name has changed.
    """
    if not names:
        return
    with nullcontext() if db.connection.in_transaction else db.transaction(write=True):
        db.connection.executemany(
            "INSERT OR REPLACE INTO names SELECT ?1, ?2 WHERE ?2 IS NOT (SELECT name FROM names WHERE label = ?1)",
            names.items(),
        )


class Ledger:
    """Which positions of each source a store has counted. Change it only inside a write transaction.

    Each source has a mark. Every position before the mark is counted, unless it lies in a recorded gap. Pruning never
    moves a mark, so nothing is counted twice however often a source is read again.
    """

    def __init__(self, db: Database) -> None:
        self._db = db

    def mark(self, source: Source) -> int | None:
        """Return how far a source has been counted, or None if the store has not met it."""
        row = self._db.execute("SELECT mark FROM sources WHERE id = ?", [source.id]).fetchone()
        return row[0] if row else None

    def marks_before(self, source: Source) -> list[tuple[Source, int]]:
        """Return each source that the store met before this one, with its mark."""
        rows = self._db.execute("SELECT id, name, mark FROM sources ORDER BY rowid").fetchall()
        return [(Source(known, name), mark) for known, name, mark in takewhile(lambda row: row[0] != source.id, rows)]

    def claim(self, granule: Granule) -> list[Granule]:
        """Count a granule's positions, and return the parts of it that are new. The caller must store those."""
        source, start, end = granule.source, granule.start, granule.end
        mark = self.reach(source, start)
        if start < mark < end and granule.baskets is None:
            cause = f"it was read again from {describe(start)}, and a fuzzy-only granule cannot be trimmed"
            raise GapError(Gap(source, mark, end, cause))
        parts = list(self._fill_gaps(granule)) if start < mark else []
        if end > mark:
            parts.append(granule.between(mark, end))
            self._move_mark(source, end)
        return parts

    def reach(self, source: Source, place: int) -> int:
        """Return how far a source has been counted. Raise `GapError` if that is before `place`.

        A source that the store has not met begins at `place`.
        """
        mark = self.mark(source)
        if mark is None:
            self._db.execute("INSERT INTO sources (id, name, mark) VALUES (?, ?, ?)", [source.id, source.name, place])
            self.note_late_start(source, place)
            return place
        if mark < place:
            raise GapError(Gap(source, mark, place, NOT_COVERED))
        return mark

    def note_late_start(self, source: Source, place: int) -> None:
        """Record a gap, and warn of it, if the store first meets a source after its beginning."""
        if place:
            gap = Gap(source, 0, place, BEFORE_FIRST_GRANULE)
            log.warning("%s", gap)
            self._insert(gap, None)

    def accept(self, gap: Gap, accepted_ms: int) -> None:
        """Record that an operator accepted a gap, and move the source's mark past it if its end is known."""
        self._insert(gap, accepted_ms)
        if gap.end is not None:
            self._move_mark(gap.source, gap.end)

    def pass_over(self, granule: Granule, accepted_ms: int) -> None:
        """Accept the gap that a granule of no baskets stands for, unless its positions are counted already."""
        mark = self.reach(granule.source, granule.start)
        if mark < granule.end:
            cause = "those records were deleted before they were read, or were damaged"
            self.accept(Gap(granule.source, mark, granule.end, cause), accepted_ms)

    def has_gaps(self, source: Source) -> bool:
        """Return whether any gap is recorded for a source."""
        return bool(self._db.execute("SELECT 1 FROM gaps WHERE source = ?", [source.id]).fetchone())

    def has_accepted(self, gap: Gap) -> bool:
        """Return whether this very gap is recorded."""
        query = "SELECT 1 FROM gaps WHERE source = ? AND start_position = ? AND end_position IS ?"
        return bool(self._db.execute(query, [gap.source.id, gap.start, gap.end]).fetchone())

    def _fill_gaps(self, granule: Granule) -> Iterator[Granule]:
        """Yield the parts of a granule that fall in recorded gaps, and shrink or close those gaps."""
        source = granule.source
        for row, start, end, cause, accepted_ms in self._db.execute(
            "SELECT rowid, start_position, end_position, cause, accepted_ms FROM gaps"
            " WHERE source = ? AND start_position < ? AND end_position > ? ORDER BY start_position",
            [source.id, granule.end, granule.start],
        ).fetchall():
            if granule.baskets is None and not start <= granule.start < granule.end <= end:
                continue
            part = granule.between(max(start, granule.start), min(end, granule.end))
            self._db.execute("DELETE FROM gaps WHERE rowid = ?", [row])
            for left_from, left_to in ((start, part.start), (part.end, end)):
                if left_from < left_to:
                    self._insert(Gap(source, left_from, left_to, cause), accepted_ms)
            yield part

    def _insert(self, gap: Gap, accepted_ms: int | None) -> None:
        self._db.execute(
            "INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?)",
            [gap.source.id, gap.source.name, gap.start, gap.end, gap.cause, accepted_ms],
        )

    def _move_mark(self, source: Source, place: int) -> None:
        self._db.execute("UPDATE sources SET mark = ? WHERE id = ?", [place, source.id])
