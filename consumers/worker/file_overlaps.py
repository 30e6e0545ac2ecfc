"""Warns when the granule topic has sales from a period that a file in the same store has too, as after a backfill."""

import logging

from fifg_stream.granulation.granule import Granule
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.files import file_rows

log = logging.getLogger(__name__)


class FileOverlaps:
    """The files that a store had when a worker started. Each is warned of once."""

    def __init__(self, db: Database) -> None:
        self._files = [row for row in file_rows(db).values() if row.oldest_ms is not None]

    def check(self, granule: Granule) -> None:
        """Warn of each file whose period overlaps that of a granule which has just been stored."""
        if granule.time_span_ms is None:
            return
        oldest_ms, newest_ms = granule.time_span_ms
        overlapping = [
            row for row in self._files if (row.oldest_ms or 0) <= newest_ms and oldest_ms <= (row.newest_ms or 0)
        ]
        for row in overlapping:
            self._files.remove(row)
            log.warning(
                "%s has sales from the period of %s. A receipt that is in both counts twice%s.",
                granule.source.name,
                row.name,
                ", unless its record has the id that `fifg replay` would give it"
                if row.has_ids
                else ", as that file has no ids",
            )
