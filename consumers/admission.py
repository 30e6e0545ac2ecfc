"""What a store refuses of a file, a pipe or Python's data."""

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
from fifg_stream.store.sqlite.files import source_names
from fifg_stream.store.sqlite.pruning import timeless_baskets
from fifg_stream.store.sqlite.summary import count_baskets
from fifg_stream.text import counted, first_few


class Admission:
    """Watches one input's batches on their way into a store."""

    def __init__(self, db: Database, name: str, reading: ReadSettings) -> None:
        self._db = db
        self.name = name
        self.reading = reading
        self._are_times_checked = reading.allow_mixed_times
        self.n_skipped = 0  # receipts that are stored with other content, which stands
        self.span_ms: tuple[int, int] | None = None
        # Each batch's positions and ids, to name receipts in a refusal, since a store keeps only their hashes.
        self._ids: list[tuple[Longs, Labels]] = []
        self.has_ids = False
        self.has_unsold = False
        self.lacks_ids = False  # whether any entry has no id

    def checked(self, batches: Iterable[Baskets], *, may_refuse: bool = False) -> Iterator[Baskets]:
        """Yield the batches as the store is to get them. Raise `InputError` if it must not get them.

        With `may_refuse`, every receipt's id is kept in memory, so that `check_matches` can name those that it refuses.
        """
        for batch in batches:
            if self.reading.on_conflict is OnConflict.ADD:
                batch = self._without_ids(batch)
            sells = is_sold(batch)
            self.has_unsold |= not sells.all()
            if not self._are_times_checked and sells.any():
                self._check_times(batch)
            has_id = has_value(batch.labels(RECEIPT), NO_TIME)
            self.has_ids |= bool(has_id.any())
            self.lacks_ids |= not has_id.all()
            if times_ms := [*(self.span_ms or ()), *(batch.time_span_ms or ())]:
                self.span_ms = min(times_ms), max(times_ms)
            if has_id.any() and may_refuse:
                self._ids.append((batch.ends, batch.labels(RECEIPT)))
            yield batch

    def check_matches(self, source: Source, outcome: Outcome, *, refuse: bool) -> None:
        """Raise `InputError` if a receipt has grown too large, or under `refuse` is stored with other content."""
        if any(status == Status.TOO_LARGE for _, status in outcome.tallies):
            raise InputError(
                f"{self.name}: the parts of one receipt are together past the limits on a basket, so nothing was "
                "added. Check what identifies a receipt"
            )
        entries = outcome.entries
        conflicts = np.flatnonzero(
            entries.labels(SOURCE).equals(source.id) & (entries.numbers(STATUS) == Status.SKIPPED)
        )
        self.n_skipped = len(conflicts)
        if len(conflicts) and refuse:
            receipts, names = receipt_numbers(entries), source_names(self._db)
            holders = dict.fromkeys(entries.labels(SOURCE)[receipts.searchsorted(receipts[conflicts])])
            raise InputError(
                f"{self.name} has {counted(len(conflicts), 'receipt')} stored already with other items or another "
                f"time: {first_few(self._described(entries.taken(conflicts)))} "
                f"(from {first_few(names[holder] for holder in holders)}). Nothing was added from it. Pass "
                "--on-conflict with replace (it is a corrected or more complete export), merge (each file has a part "
                "of the receipt), skip (keep what is stored) or add (receipt numbers are used again)"
            )

    def _described(self, entries: Baskets) -> Iterator[str]:
        """Yield the id and segment of each of the input's entries, as a message shows them."""
        for end, segment in zip(entries.ends.tolist(), entries.labels(SEGMENT), strict=True):
            ends, ids = next((ends, ids) for ends, ids in self._ids if ends[-1] >= end)
            yield f"{ids.names[ids.ids[ends.searchsorted(end)]]!r}" + (f" in {segment!r}" if segment else "")

    def _without_ids(self, batch: Baskets) -> Baskets:
        if (batch.numbers(ACTION) != NO_TIME).any():
            raise InputError(f"{self.name} has lines or voids, and they need the ids that --on-conflict add leaves out")
        return sold(batch).without(RECEIPT)

    def _check_times(self, batch: Baskets) -> None:
        """Refuse an input that begins with no times if the store has times, or with times if the store has none."""
        self._are_times_checked = True
        n_timeless = timeless_baskets(self._db)
        n_timed = count_baskets(self._db) - n_timeless
        if batch.time_span_ms is None and n_timed:
            cause, remedy = "has no times, and the baskets before it do", "give --time-column or --time-field"
        elif batch.time_span_ms and n_timeless and not n_timed:
            cause, remedy = (
                "has times, and the baskets before it do not",
                "`fifg remove` those and load them with times",
            )
        else:
            return
        raise InputError(
            f"{self.name} {cause}, so nothing was added: {remedy}, or pass --allow-mixed-times. "
            "Baskets with no time are then left out of every question about a period"
        )
