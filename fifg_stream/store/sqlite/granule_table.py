"""Writing granules and their labels to a store's tables, and changing those that are there."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from zlib import crc32

import numpy as np

from fifg_stream.granulation.codec import UINT16, pack_context, pack_items
from fifg_stream.granulation.granule import Granule, compacted
from fifg_stream.model.arrays import Ids, Longs
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import TIME
from fifg_stream.model.labels import LabelEncoder, Labels, LabelSubset
from fifg_stream.store.sqlite.change_log import log_revision
from fifg_stream.store.sqlite.checksums import LabelTable, add_granule_checksums
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.pruning import delete_granules
from fifg_stream.store.sqlite.schema import CONTENT_TABLES
from fifg_stream.store.sqlite.unpacking import ITEM_ID, read_one_granule


class _PackedGranule(NamedTuple):
    """A granule's fuzzy set and baskets, as the store keeps them. A fuzzy-only granule has no frames."""

    item_ids: bytes
    counts: bytes
    items_frame: bytes | None
    context_frame: bytes | None


class GranuleTable:
    """A store's granules, for a writer. Call `begin` in each transaction, and throw this away if one is rolled back."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._label_table, self._encoder = LabelTable(db.connection), LabelEncoder()
        self._shared_list: Sequence[str] = ()
        self._ids_in_list: Ids = np.zeros(0, ITEM_ID)  # the store's id for each label of the shared list, or -1
        self._newest_before = 0  # no reader has seen a later granule, so changing one is not a revision
        self._keep_old = False

    def begin(self, *, keep_old: bool) -> None:
        """Catch up with other writers. With `keep_old`, the change log gets a copy of each granule that is revised."""
        self._encoder.encode(self._label_table.read_new())
        (self._newest_before,) = self._db.execute("SELECT coalesce(max(id), 0) FROM granules").fetchone()
        self._keep_old = keep_old

    def insert(self, granule: Granule) -> int:
        """Store a granule as it is, and return its id."""
        sizes = (granule.n, len(granule.labels), len(granule.rejects))
        granule_id = self._db.execute(
            "INSERT INTO granules VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                granule.source.id,
                granule.start,
                granule.end,
                granule.closed_by,
                *sizes,
                *(granule.time_span_ms or (None, None)),
            ],
        ).lastrowid
        assert granule_id is not None
        self._insert_content(granule_id, self._content(granule.labels, granule.counts, granule.baskets))
        return granule_id

    def insert_beside(self, granule_id: int) -> int:
        """Add a granule for baskets that another cannot hold, and return its id. It must then be given its baskets."""
        new_id = self._db.execute(
            "INSERT INTO granules SELECT NULL, source, start_position, end_position, closed_by, 0, 0, 0, NULL, NULL"
            " FROM granules WHERE id = ?",
            [granule_id],
        ).lastrowid
        assert new_id is not None
        return new_id

    def source_of(self, granule_id: int) -> str | None:
        """Return the id of a granule's source, or None if the granule is gone."""
        row = self._db.execute("SELECT source FROM granules WHERE id = ?", [granule_id]).fetchone()
        return row[0] if row else None

    def set_source(self, granule_id: int, source_id: str) -> None:
        """Give a granule to another source."""
        self._db.execute("UPDATE granules SET source = ? WHERE id = ?", [source_id, granule_id])

    def baskets(self, granule_id: int) -> Baskets | None:
        """Return a granule's baskets, with the store's item ids, or None if it is fuzzy-only."""
        return read_one_granule(self._db, self._encoder.labels, granule_id)

    def set_baskets(self, granule_id: int, baskets: Baskets) -> None:
        """Put other baskets in a granule, and work out its fuzzy set again. Nothing is written if they are the same."""
        span = baskets.time_span_ms
        baskets, counts = compacted(baskets if span else baskets.without(TIME))
        content = self._content(baskets.items.names, counts, baskets)
        stored = self._db.execute(
            "SELECT f.items, counts, b.items, context FROM fuzzy_sets f JOIN baskets b USING (granule)"
            " WHERE granule = ?",
            [granule_id],
        ).fetchone()
        if content == stored:
            return
        self._log_revision(granule_id)
        for table in CONTENT_TABLES:
            self._db.execute(f"DELETE FROM {table} WHERE granule = ?", [granule_id])
        self._db.execute(
            "UPDATE granules SET n = ?, distinct_items = ?, oldest_ms = ?, newest_ms = ? WHERE id = ?",
            [len(baskets), len(counts), *(span or (None, None)), granule_id],
        )
        self._insert_content(granule_id, content)

    def delete(self, granule_id: int) -> None:
        """Delete a granule, with its receipts."""
        self._log_revision(granule_id)
        delete_granules(self._db, [granule_id])

    def with_store_ids(self, baskets: Baskets) -> Baskets:
        """Return baskets with the store's ids for their items. Labels that are new are stored."""
        ids = self._ids_of(baskets.items.names).take(baskets.items.ids)
        return replace(baskets, items=Labels(self._encoder.labels, ids))

    def _log_revision(self, granule_id: int) -> None:
        if granule_id <= self._newest_before:
            log_revision(self._db, granule_id, keep_old=self._keep_old)

    def _content(self, labels: Sequence[str], counts: Longs, baskets: Baskets | None) -> _PackedGranule:
        frames = (None, None) if baskets is None else (pack_items(baskets), pack_context(baskets))
        return _PackedGranule(self._ids_of(labels).tobytes(), counts.astype(UINT16).tobytes(), *frames)

    def _insert_content(self, granule_id: int, content: _PackedGranule) -> None:
        ids, counts, items, context = content
        checksum = crc32(ids + counts)
        self._db.execute("INSERT INTO fuzzy_sets VALUES (?, ?, ?, ?)", [granule_id, ids, counts, checksum])
        if items is not None:
            self._db.execute("INSERT INTO baskets VALUES (?, ?, ?)", [granule_id, items, context])
        add_granule_checksums(self._db.connection, granule_id, checksum, items, context)

    def _ids_of(self, labels: Sequence[str]) -> Ids:
        """Return the store's id for each of a granule's labels, and store the labels that are new.

        The granules of a batch take their labels from one shared list, so each label in it is looked up only once.
        """
        subset = LabelSubset.of(labels)
        if subset.names is self._encoder.labels or not len(subset):
            return subset.places.astype(ITEM_ID)
        if subset.names is not self._shared_list or len(self._ids_in_list) < len(subset.names):
            self._shared_list = subset.names
            self._ids_in_list = self._encoder.find(subset.names).astype(ITEM_ID)
        unknown = subset.places[self._ids_in_list.take(subset.places) < 0]
        if len(unknown):
            n_stored = len(self._encoder.labels)
            self._ids_in_list[unknown] = self._encoder.encode(LabelSubset(subset.names, unknown))
            if new_labels := self._encoder.labels[n_stored:]:
                self._label_table.add(new_labels)
        return self._ids_in_list.take(subset.places)
