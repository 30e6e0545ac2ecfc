"""Adding granules to a store, and taking a file's baskets out again."""

from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager, nullcontext

from fifg_stream.granulation.granule import Granule
from fifg_stream.matching.outcome import Outcome
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.source import Source
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.files import forget_file
from fifg_stream.store.sqlite.granule_table import GranuleTable
from fifg_stream.store.sqlite.ledger import Ledger
from fifg_stream.store.sqlite.matcher import ReceiptMatcher


class StoreWriter:
    """Adds granules to one store. Call the methods that write inside `transaction`.

    Set `keeps_old_granules` if rounds follow the change log, and forget those granules as each round ends.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self.ledger = Ledger(db)
        self.granules = GranuleTable(db)
        self.keeps_old_granules = False
        self._matcher = ReceiptMatcher(db, self.granules)

    @property
    def has_unmatched_receipts(self) -> bool:
        """Whether the transaction has added receipts with ids, which its end must match."""
        return self._matcher.has_ids

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the block as one write transaction, which ends by matching the receipts that it added."""
        try:
            with self._db.transaction(write=True):
                self.granules.begin(keep_old=self.keeps_old_granules)
                yield
                self.match_receipts()
        except BaseException:
            self.granules = GranuleTable(self._db)  # the ids that the transaction gave to new labels were rolled back
            self._matcher = ReceiptMatcher(self._db, self.granules)
            raise

    def roll_back(self) -> None:
        """Undo all that the transaction has done. Nothing more may be written, in it or with this writer."""
        self._db.connection.rollback()

    def add(self, granules: Iterable[Granule]) -> int:
        """Store the parts of the granules that are not yet counted, and return how many baskets those have."""
        added = 0
        for granule in granules:
            for part in self.ledger.claim(granule):
                self._matcher.add(part)
                added += part.n_sold
        return added

    def match_receipts(self, on_conflict: OnConflict | None = None, final: Set[str] = frozenset()) -> Outcome:
        """Match the receipts added since the last call, as `ReceiptMatcher.finish` describes."""
        matcher, self._matcher = self._matcher, ReceiptMatcher(self._db, self.granules)
        return matcher.finish(on_conflict, final)

    def remove(self, source: Source) -> list[Source]:
        """Take a file out of the store, and return the sources that had receipts which it replaced."""
        self._matcher.remove(source.id)
        return forget_file(self._db, source)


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
