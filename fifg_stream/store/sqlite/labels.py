"""A store's labels. They are only ever added, with ids that count up from 0, so one running checksum covers them."""

import sqlite3
from collections.abc import Sequence
from zlib import crc32

from fifg_stream.store.sqlite.checksums import LABEL_COUNT, LABELS, damaged, stored_checksums

_END_OF_LABEL = b"\xff"  # UTF-8 never has this byte


class LabelTable:
    """Reads and adds labels, and remembers how far it has got. Call its methods inside a transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._count = 0
        self.checksum = 0

    def read_new(self) -> list[str]:
        """Return the labels that this object has not yet read or added, in the order of their ids."""
        query = "SELECT coalesce(CAST(label AS BLOB), x'') FROM items WHERE id >= ? ORDER BY id"
        encoded = [label for (label,) in self._db.execute(query, [self._count])]
        checksum = self._checksum_after(encoded)
        if checksum != stored_checksums(self._db).get(LABELS, checksum):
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
            "UPDATE checksums SET checksum = ? WHERE name = ?", [(self.checksum, LABELS), (self._count, LABEL_COUNT)]
        )

    def _checksum_after(self, encoded: list[bytes]) -> int:
        return crc32(_END_OF_LABEL.join([*encoded, b""]), self.checksum)
