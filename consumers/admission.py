"""What a store accepts of a file, a pipe or Python's data, and what the user is told about its receipts."""

import logging
import operator
from collections.abc import Iterable, Iterator

import numpy as np

from fifg_stream.errors import InputError
from fifg_stream.matching.history import SOURCE, STATUS, receipt_numbers
from fifg_stream.matching.outcome import Outcome
from fifg_stream.matching.status import Status
from fifg_stream.model.arrays import Longs
from fifg_stream.model.baskets import NO_TIME, Baskets, has_value
from fifg_stream.model.columns import ACTION, RECEIPT, SEGMENT
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.labels import Labels
from fifg_stream.model.receipts import is_sold, sold
from fifg_stream.model.source import Source
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.files import baskets_in_period, source_names
from fifg_stream.store.sqlite.pruning import timed_baskets, timeless_baskets
from fifg_stream.store.sqlite.tallies import Tallied, total_tallies
from fifg_stream.text import counted, first_few

log = logging.getLogger(__name__)


class Admission:
    """Watches one input's batches on their way into a store."""

    def __init__(self, db: Database, name: str, reading: ReadSettings) -> None:
        self._db = db
        self._name = name
        self._reading = reading
        self._are_times_checked = reading.allow_mixed_times
        self._tallied_before = total_tallies(db)
        self._n_skipped = 0
        self._span_ms: tuple[int, int] | None = None
        # Each batch's positions and ids, to name receipts in a refusal, since a store keeps only their hashes.
        self._ids: list[tuple[Longs, Labels]] = []
        self.has_ids = False
        self.lacks_ids = False  # whether any entry has no id

    def checked(self, batches: Iterable[Baskets], *, keeps_ids: bool) -> Iterator[Baskets]:
        """Yield the batches as the store is to get them. Raise `InputError` if it must not get them.

        `check_matches` needs `keeps_ids`, which takes memory for every receipt.
        """
        for batch in batches:
            if self._reading.on_conflict is OnConflict.ADD:
                batch = self._without_ids(batch)
            if not self._are_times_checked and is_sold(batch).any():
                self._check_times(batch)
            has_id = has_value(batch.labels(RECEIPT), NO_TIME)
            self.has_ids |= bool(has_id.any())
            self.lacks_ids |= not has_id.all()
            if times_ms := [*(self._span_ms or ()), *(batch.time_span_ms or ())]:
                self._span_ms = min(times_ms), max(times_ms)
            if has_id.any() and keeps_ids:
                self._ids.append((batch.ends, batch.labels(RECEIPT)))
            yield batch

    def log_receipts(self, source: Source, *, is_fuzzy_only: bool) -> None:
        """Say what became of the input's receipts, and warn if stored baskets from its period cannot be matched."""
        if not self.has_ids:
            return
        tallied = Tallied(*map(operator.sub, total_tallies(self._db), self._tallied_before))
        for count, sentence in (
            (tallied.duplicates, "Skipped %s (counted already)."),
            (self._n_skipped, "Skipped %s (stored with other content)."),
            (tallied.replaced, "Replaced %s."),
        ):
            if count > 0:
                log.info(sentence, counted(count, "receipt"))
        if tallied.merged > 0:
            log.info("Merged %s into receipts that had begun earlier.", counted(tallied.merged, "further part"))
        if tallied.voided > 0:
            log.info("Left out %s that void a receipt or were voided.", counted(tallied.voided, "record"))

        unmatched = baskets_in_period(self._db, self._span_ms, with_ids_too=is_fuzzy_only)
        del unmatched[source.id]
        if unmatched.total():
            names = source_names(self._db)
            log.warning(
                "%s %s %s from %s. %s, so any receipt that is in both now counts twice.",
                self._name,
                "overlaps in time with up to" if self._span_ms else "may overlap with",
                counted(unmatched.total(), "stored basket"),
                first_few(names[source_id] for source_id in +unmatched),
                "Under --fuzzy-only no receipt ids are kept"
                if is_fuzzy_only
                else "Those were stored with no receipt ids",
            )

    def check_matches(self, source: Source, outcome: Outcome, on_conflict: OnConflict | None) -> None:
        """Raise `InputError` if a receipt has grown too large, or is stored with other content and must be refused."""
        if any(status == Status.TOO_LARGE for _, status in outcome.tallies):
            raise InputError(
                f"{self._name}: the parts of one receipt are together past the limits on a basket, so nothing was "
                "added. Check what identifies a receipt"
            )
        entries = outcome.entries
        conflicts = np.flatnonzero(
            entries.labels(SOURCE).equals(source.id) & (entries.numbers(STATUS) == Status.SKIPPED)
        )
        self._n_skipped = len(conflicts)
        if len(conflicts) and on_conflict is OnConflict.REFUSE:
            receipts, names = receipt_numbers(entries), source_names(self._db)
            holders = dict.fromkeys(entries.labels(SOURCE)[receipts.searchsorted(receipts[conflicts])])
            raise InputError(
                f"{self._name} has {counted(len(conflicts), 'receipt')} that "
                f"{first_few(names[holder] for holder in holders)} had with other items or another time: "
                f"{first_few(self._described(entries.taken(conflicts)))}. Nothing was added from it. "
                "Pass --on-conflict with replace (it is a corrected export), merge (receipts are split over files), "
                "skip (keep what is stored) or add (receipt numbers are used again)"
            )

    def _described(self, entries: Baskets) -> Iterator[str]:
        """Yield the id and segment of each of the input's entries, as a message shows them."""
        for end, segment in zip(entries.ends.tolist(), entries.labels(SEGMENT), strict=True):
            ends, ids = next((ends, ids) for ends, ids in self._ids if ends[-1] >= end)
            yield f"{ids.names[ids.ids[ends.searchsorted(end)]]!r}" + (f" in {segment!r}" if segment else "")

    def _without_ids(self, batch: Baskets) -> Baskets:
        if (batch.numbers(ACTION) != NO_TIME).any():
            raise InputError(
                f"{self._name} has lines or voids, and they need the ids that --on-conflict add leaves out"
            )
        return sold(batch).without(RECEIPT)

    def _check_times(self, batch: Baskets) -> None:
        """Refuse an input that begins with no times if the store has times, or with times if the store has none."""
        self._are_times_checked = True
        if batch.time_span_ms is None and timed_baskets(self._db):
            cause, remedy = "has no times, and the baskets before it do", "give --time-column or --time-field"
        elif batch.time_span_ms and timeless_baskets(self._db) and not timed_baskets(self._db):
            cause, remedy = (
                "has times, and the baskets before it do not",
                "`fifg remove` those and load them with times",
            )
        else:
            return
        raise InputError(
            f"{self._name} {cause}, so nothing was added: {remedy}, or pass --allow-mixed-times. "
            "Baskets with no time are then left out of every question about a period"
        )
