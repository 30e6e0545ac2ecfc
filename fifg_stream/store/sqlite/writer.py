"""Adding granules to a store."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import NamedTuple
from zlib import crc32

import numpy as np

from fifg_stream.granulation.codec import UINT16, pack_context, pack_items
from fifg_stream.granulation.granule import Granule
from fifg_stream.model.arrays import Ids
from fifg_stream.model.labels import LabelEncoder, LabelSubset
from fifg_stream.model.source import Source
from fifg_stream.store.sqlite.checksums import LabelTable, add_granule_checksums
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.ledger import Ledger

ITEM_ID = np.dtype("<i4")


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
            self._ids_in_list = self._encoder.find(subset.names).astype(ITEM_ID)
        unknown = subset.places[self._ids_in_list.take(subset.places) < 0]
        if len(unknown):
            n_stored = len(self._encoder.labels)
            self._ids_in_list[unknown] = self._encoder.encode(LabelSubset(subset.names, unknown))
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
