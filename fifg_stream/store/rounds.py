"""Mining one store again and again, reading only the granules that came or left in between."""

import sqlite3
from dataclasses import dataclass, replace

from fifg_stream.mining.chunks import Shelf
from fifg_stream.mining.incremental import Tracker
from fifg_stream.mining.miner import mine
from fifg_stream.mining.query import Measure, Query
from fifg_stream.mining.result import Result
from fifg_stream.store.database import transaction
from fifg_stream.store.names import names_of
from fifg_stream.store.pruning import prunable
from fifg_stream.store.reader import Reader, read_labels
from fifg_stream.store.summary import omissions


@dataclass(frozen=True)
class _Counted:
    where: str
    newest_granule: int
    baskets: int


class Rounds:
    """To be thrown away after a round that fails."""

    def __init__(self, db: sqlite3.Connection, query: Query) -> None:
        self._db = db
        self._query = query
        self._labels: list[str] = []
        self._counted: _Counted | None = None
        self._tracker = Tracker(query)

    def mine(self, before_ms: int | None = None) -> Result:
        """As if the store were pruned to `before_ms`. Prune it afterwards: what leaves is read, to be subtracted."""
        with transaction(self._db):
            self._labels += read_labels(self._db, len(self._labels))
            reader = Reader(self._db, self._labels, with_baskets=self._query.measure is Measure.EXACT)
            where = "1" if before_ms is None else f"NOT {prunable(before_ms)}"
            shelf = reader.shelf(where)
            if self._query.measure is not Measure.EXACT or self._query.gamma:
                result = mine(shelf, self._query)
            else:
                self._catch_up(reader, self._counted, where, shelf)
                result = self._tracker.result(shelf)
            (newest,) = self._db.execute("SELECT coalesce(max(id), 0) FROM granules").fetchone()
            self._counted = _Counted(f"id <= {newest} AND {where}", newest, shelf.n_baskets)
            left_out = where != "1" and reader.totals(f"NOT {where}")[1]
            said = omissions(self._db, before_ms if left_out else None)
            return replace(result, omissions=said, names=names_of(self._db, result.labels))

    def _catch_up(self, reader: Reader, counted: _Counted | None, where: str, shelf: Shelf) -> None:
        if counted and self._tracker.is_tracking:
            came, left = f"id > {counted.newest_granule} AND {where}", f"{counted.where} AND NOT {where}"
            n_came, n_left, n_counted = (reader.totals(some)[0] for some in (came, left, counted.where))
            adds_up = counted.baskets == n_counted == shelf.n_baskets - n_came + n_left  # not if another has pruned
            if adds_up and n_came + n_left <= shelf.n_baskets / max(shelf.n_chunks, 2):
                self._tracker.change(reader.read(came), reader.read(left))
                return
        self._tracker.forget()
