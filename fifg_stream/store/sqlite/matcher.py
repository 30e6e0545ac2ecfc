"""Stores one transaction's granules, and then matches their receipts with each other and with those stored before.

Granules are first stored as if each entry were a receipt of its own, which is nearly always so. Only the granules that
the index then names are read again and rewritten. The rules are in the `matching` package.
"""

import logging
from collections.abc import Iterator, Set

import numpy as np

from fifg_stream.granulation.granule import Granule
from fifg_stream.matching.history import GRANULE, SOURCE, WINDOW, as_separate_receipts, in_home_order, receipt_keys
from fifg_stream.matching.outcome import Outcome, Tallies, match, tallies_of, without_source
from fifg_stream.matching.status import Status
from fifg_stream.model.arrays import Bools, Longs
from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.columns import ANY_AGE, RECEIPT_HASH
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.receipts import are_all_baskets, has_ids
from fifg_stream.model.source import PARTITION_ID
from fifg_stream.model.times import LATEST_TIME_MS
from fifg_stream.store.sqlite.candidates import CandidateSearch
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.granule_table import GranuleTable
from fifg_stream.store.sqlite.histories import (
    read_entries,
    read_receipts_row,
    span_of,
    write_entries,
    write_receipts_row,
)
from fifg_stream.store.sqlite.receipt_index import FingerprintSet, ReceiptIndex, fingerprints_of
from fifg_stream.text import counted

log = logging.getLogger(__name__)


class ReceiptMatcher:
    """Adds granules to a store so that each receipt counts once. It serves one transaction, which `finish` ends."""

    def __init__(self, db: Database, table: GranuleTable) -> None:
        self._db = db
        self._table = table
        self._search = CandidateSearch(db)
        # For each new granule that has ids: the granule that it was split from, or else itself, and its id window.
        self._new: dict[int, tuple[int, int]] = {}
        self._tallies = Tallies()  # what must be added to the store's

    @property
    def has_ids(self) -> bool:
        """Whether any entry that was added has an id."""
        return bool(self._new)

    def add(self, granule: Granule) -> None:
        """Store a granule. Its receipts are matched by `finish`."""
        entries = granule.baskets
        self._tallies[granule.source.id, Status.UNSOLD] += granule.passed_over
        is_plain = entries is None or (are_all_baskets(entries) and not entries.has_mixed_times)
        granule_id = self._table.insert(granule if is_plain else granule.with_baskets(Baskets.empty()))
        written = {} if entries is None else {granule_id: entries}
        if entries is not None and not is_plain:
            entries = as_separate_receipts(self._table.with_store_ids(entries), granule.source.id)
            self._tallies.update(tallies_of(entries))
            written = write_entries(self._db, self._table, granule_id, entries)
        for piece_id, with_ids in _entries_with_ids(written):
            span_ms = span_of(with_ids)
            if is_plain:
                write_receipts_row(self._db, piece_id, span_ms)
            self._new[piece_id] = granule_id, granule.id_window_ms
            self._search.add(piece_id, with_ids, span_ms, int(_windows(with_ids, granule.id_window_ms).max()))

    def finish(self, on_conflict: OnConflict | None = None, final: Set[str] = frozenset()) -> Outcome:
        """Match the receipts that were added, and return the receipts that were compared.

        The granules are a stream's, unless `on_conflict` is given. They must then all be of one file, which changes no
        receipt of the `final` sources.
        """
        outcome = Outcome(Baskets.empty(), Tallies())
        if wanted := self._search.finish():
            granule_ids = [number for number in sorted(self._search.granules) if self._may_match(number)]
            before = Baskets.joined([Baskets.empty(), *(self._read(number, wanted) for number in granule_ids)])
            outcome = match(*self._stored_and_new(before), on_conflict, final)
            self._record(before, outcome)
            self._rewrite(granule_ids, wanted, outcome.entries, keeps_empty=on_conflict is None)
        self._write_tallies()
        return outcome

    def remove(self, source_id: str) -> None:
        """Take out all of a source's entries. A receipt that another source has too stays."""
        shared = "SELECT granule FROM shares JOIN granules g ON g.id = granule WHERE ?1 IN (shares.source, g.source)"
        query = f"SELECT id, id IN ({shared}) FROM granules WHERE source = ?1 OR id IN ({shared}) ORDER BY id"
        for granule_id, is_shared in self._db.execute(query, [source_id]).fetchall():
            if not is_shared:
                self._table.delete(granule_id)
                continue
            before = read_entries(self._db, self._table, granule_id)
            outcome = without_source(before, source_id)
            self._record(before, outcome)
            if self._table.source_of(granule_id) == source_id:
                self._table.set_source(granule_id, next(iter(outcome.entries.labels(SOURCE))))
            self._write(granule_id, outcome.entries)
        self._write_tallies()
        self._db.execute("DELETE FROM tallies WHERE source = ?", [source_id])

    def _may_match(self, granule_id: int) -> bool:
        """Return whether a granule that the index names still has receipts that are near enough in time."""
        query = "SELECT n, id IN (SELECT granule FROM receipts) FROM granules WHERE id = ?"
        n, has_row = self._db.execute(query, [granule_id]).fetchone() or (0, False)
        if not has_row and not (n and has_ids(self._table.baskets(granule_id) or Baskets.empty())):
            return False  # if it has ids, the row was lost, and reading that reports the damage
        first_ms, last_ms, _ = read_receipts_row(self._db, granule_id)
        return first_ms <= self._search.period_ms[1] and last_ms >= self._search.period_ms[0]

    def _read(self, granule_id: int, wanted: FingerprintSet) -> Baskets:
        entries = read_entries(self._db, self._table, granule_id)
        return entries.where(_are_wanted(entries, wanted))

    def _stored_and_new(self, entries: Baskets) -> tuple[Baskets, Baskets]:
        """Return the entries of the older granules, and those of the new ones in the order in which they came."""
        new_ids = np.array(list(self._new))
        is_new = entries.numbers(GRANULE) >= new_ids[0]
        new = entries.where(is_new)
        first_pieces, windows = np.array(list(self._new.values()))[new_ids.searchsorted(new.numbers(GRANULE))].T
        new = new.with_columns({WINDOW: _windows(new, windows)})
        return entries.where(~is_new), new.taken(np.lexsort([new.ends, first_pieces]))

    def _rewrite(self, granule_ids: list[int], wanted: FingerprintSet, matched: Baskets, *, keeps_empty: bool) -> None:
        """Put the matched entries in the granules, in place of the wanted ones. A stream keeps even empty granules."""
        homes = matched.numbers(GRANULE)
        for granule_id in granule_ids:
            entries = read_entries(self._db, self._table, granule_id)
            its_own = matched.between(*homes.searchsorted([granule_id, granule_id + 1]))
            entries = in_home_order(Baskets.joined([entries.where(~_are_wanted(entries, wanted)), its_own]))
            if entries or keeps_empty or granule_id not in self._new:
                self._write(granule_id, entries)
            else:
                self._table.delete(granule_id)

    def _write(self, granule_id: int, entries: Baskets) -> None:
        """Rewrite a granule, and add any receipts that no longer fit in it to the index."""
        written = write_entries(self._db, self._table, granule_id, entries)
        ReceiptIndex(self._db).widen(granule_id, *span_of(written.pop(granule_id)))
        for piece_id, moved in _entries_with_ids(written):
            ReceiptIndex(self._db).add(
                fingerprints_of(receipt_keys(moved)), np.full(len(moved), piece_id), *span_of(moved)
            )

    def _record(self, before: Baskets, outcome: Outcome) -> None:
        """Note how some entries' statuses have changed, and which files have replaced other sources' receipts."""
        change = outcome.tallies.copy()
        change.subtract(tallies_of(before))
        self._tallies.update(change)
        if too_large := sum(count for (_, status), count in change.items() if status == Status.TOO_LARGE and count > 0):
            log.warning("Rejected %s whose lines are past the limits on a basket.", counted(too_large, "receipt"))
        if outcome.n_far_apart:
            log.warning(
                "Replaced %s by a record whose time is 12 hours or more away. If receipt numbers are used again, "
                "those were other sales: pass a shorter --id-window, such as 12h.",
                counted(outcome.n_far_apart, "receipt"),
            )
        for replaced_by, source_id in sorted(outcome.replacements):
            if not replaced_by.startswith(PARTITION_ID):
                self._db.execute("INSERT OR IGNORE INTO replacements VALUES (?, ?)", [source_id, replaced_by])

    def _write_tallies(self) -> None:
        """Add the changes to the store's tallies. Baskets are not tallied, as the granules say how many there are."""
        for (source_id, status), change in self._tallies.items():
            if change and status != Status.BASKET:
                row = [source_id, int(status)]
                self._db.execute("INSERT OR IGNORE INTO tallies VALUES (?, ?, 0)", row)
                self._db.execute("UPDATE tallies SET count = count + ? WHERE source = ? AND status = ?", [change, *row])
        self._tallies.clear()


def _entries_with_ids(by_granule: dict[int, Baskets]) -> Iterator[tuple[int, Baskets]]:
    """Yield each granule's id and those of its entries that have ids, if it has any."""
    for granule_id, entries in by_granule.items():
        if has_ids(entries):
            yield granule_id, entries.where(entries.numbers(RECEIPT_HASH) != NO_TIME)


def _windows(entries: Baskets, of_granule: int | Longs) -> Longs:
    """Return each entry's id window, given that of its granule."""
    return np.where(entries.numbers(ANY_AGE) == NO_TIME, of_granule, LATEST_TIME_MS)


def _are_wanted(entries: Baskets, wanted: FingerprintSet) -> Bools:
    is_wanted: Bools = wanted.has(receipt_keys(entries)) & (entries.numbers(RECEIPT_HASH) != NO_TIME)
    return is_wanted
