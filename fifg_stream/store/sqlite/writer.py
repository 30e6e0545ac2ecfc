"""Adding granules to a store."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, repeat
from zlib import crc32

import numpy as np

from fifg_stream.granulation.codec import UINT16, pack_context, pack_items
from fifg_stream.granulation.granule import Granule
from fifg_stream.model.arrays import Ids
from fifg_stream.model.labels import LabelSubset
from fifg_stream.model.source import Source
from fifg_stream.store.sqlite.checksums import add_granule_checksums
from fifg_stream.store.sqlite.database import transaction
from fifg_stream.store.sqlite.labels import LabelTable
from fifg_stream.store.sqlite.ledger import Ledger
from fifg_stream.store.sqlite.names import set_names

ITEM_ID = np.dtype("<i4")


class StoreWriter:
    """Methods that write belong inside `transaction`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.ledger = Ledger(db)
        self._labels = LabelTable(db)
        self._item_ids: dict[str, int] = {}
        self._names: Sequence[str] = ()  # the list last looked up, and its ids
        self._ids: Ids = np.zeros(0, ITEM_ID)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with transaction(self._db, write=True):
                self._item_ids.update(zip(self._labels.read_new(), count(len(self._item_ids))))
                yield
        except BaseException:
            self._item_ids.clear()
            self._labels = LabelTable(self._db)
            raise
        finally:
            self._names = ()

    def add(self, granules: Iterable[Granule]) -> int:
        """Store what is not yet counted. Returns the number of baskets that were new."""
        added = 0
        for granule in granules:
            for part in self.ledger.claim(granule):
                self._insert(part)
                added += part.n
        return added

    def files(self) -> list[tuple[Source, int]]:
        """Each stored file, with its size in bytes."""
        rows = self._db.execute("SELECT id, name, file_bytes FROM sources WHERE file_bytes IS NOT NULL")
        return [(Source(source_id, name), size) for source_id, name, size in rows]

    def set_file(self, source: Source, size: int, options: str) -> None:
        self._db.execute("UPDATE sources SET file_bytes = ? WHERE id = ?", [size, source.id])
        self._db.execute("INSERT OR REPLACE INTO readings VALUES (?, ?)", [source.id, options])

    def options_of(self, file: Source) -> str:
        """Those that it was read with."""
        return str(
            self._db.execute("SELECT coalesce(max(options), '') FROM readings WHERE source = ?", [file.id]).fetchone()[
                0
            ]
        )

    def name(self, names: Mapping[str, str]) -> None:
        set_names(self._db, names)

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
        add_granule_checksums(self._db, granule_id, checksum, items, context)

    def _ids_of(self, labels: Sequence[str]) -> Ids:
        """A batch's granules pick their labels from one list, which is looked up once."""
        known = self._item_ids
        picked = LabelSubset.of(labels)
        if picked.names is not self._names or len(self._ids) < len(self._names):
            self._names = picked.names
            self._ids = np.fromiter(map(known.get, self._names, repeat(-1)), ITEM_ID, len(self._names))
        ids = self._ids.take(picked.places)
        if len(unknown := picked.places[ids < 0]):
            self._ids[unknown] = range(len(known), len(known) + len(unknown))
            new = dict(zip(LabelSubset(self._names, unknown), self._ids[unknown].tolist(), strict=True))
            self._labels.add(list(new))
            known.update(new)
            ids = self._ids.take(picked.places)
        return ids
