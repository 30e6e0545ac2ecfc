"""Turns records of the transaction topic into entries. What cannot be read comes back as a reject, with the reason."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from fifg_stream.model.arrays import Bools, Bytes, Longs, offsets_of
from fifg_stream.model.baskets import NO_TIME, BasketColumn, Baskets
from fifg_stream.model.columns import ACTION, ANY_AGE, LABEL_COLUMNS, RECEIPT, SENT, TIME, UNDATED
from fifg_stream.model.limits import as_basket_sets, long_labels
from fifg_stream.model.receipts import ONE_UNIT, Action, with_quantities
from fifg_stream.model.source import INDEX_BITS, MAX_RECORD_BASKETS
from fifg_stream.model.times import DAY_MS, EARLIEST_TIME_MS, LATEST_TIME_MS
from fifg_stream.parsing.dates import parse_times
from fifg_stream.parsing.settings import FieldPaths, TimeFormat
from fifg_stream.parsing.tokens import Interner, Tokens, as_buffer
from fifg_stream.records import walker
from fifg_stream.records.debezium import ChangeEventMap
from fifg_stream.records.decoders import PLAIN_DECODERS, Decoders
from fifg_stream.records.fields import FieldMap
from fifg_stream.records.hints import FeedHints
from fifg_stream.records.ids import receipt_ids
from fifg_stream.records.rejects import NOT_MSGPACK, TOO_DEEP, Reject, WrongShape
from fifg_stream.records.transcoding import Record as Record
from fifg_stream.records.transcoding import TranscodedBatch
from fifg_stream.records.vocabulary import Vocabulary, intern_values, reasons_by_token

Problems = dict[int, str]  # the reason to reject each bad entry, by its row in `walker.Entries`

_FAULT_REASONS = {
    walker.NOT_A_BASKET: WrongShape('a basket is a list of items, or a map with such a list under "items"'),
    walker.LIST_IN_TEXT: 'its "items" is a JSON list in text: pass --items-field items to read it as a list',
    walker.TOO_DEEP: TOO_DEEP,
    walker.NOT_MSGPACK: NOT_MSGPACK,
    walker.BOTH_SHAPES: 'it has both "items" and "baskets"',
    walker.TOO_MANY: f"it packs more baskets than the limit of {MAX_RECORD_BASKETS:,}",
}


class ReadRecords(NamedTuple):
    """What a batch of records came to."""

    entries: Baskets
    rejects: list[Reject]
    passed: dict[str, list[int]]  # the offset of each PASS among the entries, by the reason for it


class RecordReader:
    """Reads batches of records as entries, which `model/receipts.py` describes.

    Kafka's records are `stamped`: a record's timestamp stands for a basket's missing time, and limits a given one.
    A file's records are not.
    """

    def __init__(
        self, time_format: TimeFormat, paths: FieldPaths, *, stamped: bool = True, decoders: Decoders = PLAIN_DECODERS
    ) -> None:
        self.paths = paths
        self._decoders = decoders
        self._time_format = time_format
        # A time format also marks a feed as having a shape of its own, which is then read by the default paths.
        self._has_own_shape = bool(paths or time_format.format)
        self._stamped = stamped
        self._items = Vocabulary("an item", WrongShape)
        self._label_columns = {name: Vocabulary(f"a {name}") for name in LABEL_COLUMNS}
        self._hints = FeedHints(paths)

    def read(self, records: Sequence[Record], start: int = 0) -> tuple[Baskets, list[Reject]]:
        """Return the entries and the rejects in one partition's records, from position `start` on.

        `start` may lie inside the first record. If a decoder raises `TransientError`, the reader is left as it was, so
        the same records can be read again.
        """
        entries, rejects, _ = self.read_with_reasons(records, start)
        return entries, rejects

    def read_with_reasons(self, records: Sequence[Record], start: int = 0) -> ReadRecords:
        """Return what `read` does, and why each entry that is passed over is."""
        map_type = ChangeEventMap if self.paths.envelope else FieldMap
        field_map = map_type(self.paths, self._time_format, self._decoders) if self._has_own_shape else None
        batch = TranscodedBatch(records, field_map, self._decoders)  # all decoding is here, before anything is kept
        buffer = as_buffer(walker.STAND_INS, *batch.values)
        entries = walker.walk(buffer, len(walker.STAND_INS) + offsets_of(list(map(len, batch.values))))
        baskets, problems = self._baskets(records, buffer, entries)
        if batch.problems:
            problems |= zip(entries.rows_of(batch.problems).tolist(), batch.problems.values(), strict=True)

        def reject(row: int, reason: str) -> Reject:
            number, index = int(entries.records[row]), int(entries.indexes[row])
            end, record = int(baskets.ends[row]), records[number]
            is_wrong_shape = isinstance(reason, WrongShape)
            if index == walker.WHOLE_RECORD:
                return Reject(end, record.offset, None, str(reason), record.value or b"", is_wrong_shape)
            entry = buffer[entries.spans.starts[row] : entries.spans.stops[row]].tobytes()
            original = batch.original_entry(number, index, entry)
            return Reject(end, record.offset, index, str(reason), original, is_wrong_shape)

        wanted = baskets.ends > start
        rejects = [reject(row, problems[row]) for row in sorted(problems) if wanted[row]]
        wanted[list(problems)] = False
        good = _with_actions(_with_quantities(baskets, batch, entries, wanted), batch, entries).where(wanted)
        self._hints.observe(good, field_map.found if field_map else (), batch.first_passed)
        passed = defaultdict(list)
        for (number, index), reason in batch.passed.items():
            passed[reason if index == walker.WHOLE_RECORD else f"in part: {reason}"].append(records[number].offset)
        return ReadRecords(good, rejects, passed)

    def warnings(self, *, at_end: bool = False) -> list[str]:
        """Return what suggests that an option is wrong or missing. Each warning is returned only once."""
        return self._hints.warnings(at_end=at_end)

    def _baskets(self, records: Sequence[Record], buffer: Bytes, entries: walker.Entries) -> tuple[Baskets, Problems]:
        """Return a basket for every entry, good or bad. Of a bad entry's problems, the one found last is given."""
        listed, bad_items = self._items.labels(buffer, entries.items)
        item_offsets, items, problems = as_basket_sets(entries.item_offsets, listed)
        for token, reason in reversed(bad_items.items()):  # so that an entry's first bad item gives the reason
            problems[int(np.searchsorted(entries.item_offsets, token, "right")) - 1] = reason

        columns: dict[str, BasketColumn] = {}
        for name, vocabulary in self._label_columns.items():
            labels, bad_labels = vocabulary.labels(buffer, entries.column(name))
            columns[name] = labels
            problems |= bad_labels | long_labels(name, labels)

        timestamps = np.array([record.timestamp for record in records], np.int64)[entries.records]
        times, bad_times = self._times(buffer, entries.column(TIME), timestamps)
        if times is not None:
            columns[TIME] = times
        id_tokens = entries.column(RECEIPT)
        if _is_given(buffer, id_tokens).any():
            columns[RECEIPT], has_id, bad_ids = receipt_ids(buffer, id_tokens)
            problems |= bad_ids
            if self._stamped:
                columns[SENT] = np.where(has_id, timestamps, NO_TIME)
                columns[UNDATED] = np.where(has_id & ~_is_given(buffer, entries.column(TIME)), 1, NO_TIME)
            if self.paths.id_is_key:
                # A tombstone deletes its key whenever it comes, and a table's primary key is never used again.
                is_final = [self.paths.envelope is not None or record.value is None for record in records]
                columns[ANY_AGE] = np.where(np.array(is_final)[entries.records] & has_id, 1, NO_TIME)
        faults = {row: _FAULT_REASONS[entries.faults[row]] for row in np.flatnonzero(entries.faults).tolist()}

        offsets = np.array([record.offset for record in records], np.int64)[entries.records]
        is_last_in_record = np.diff(entries.records, append=-1) != 0
        ends = np.where(is_last_in_record, (offsets + 1) << INDEX_BITS, (offsets << INDEX_BITS) + entries.indexes + 1)
        return Baskets(item_offsets, items, ends, columns), problems | bad_times | faults

    def _times(self, buffer: Bytes, tokens: Tokens, timestamps: Longs) -> tuple[Longs | None, Problems]:
        """Return each entry's time in epoch milliseconds, or None if no entry has one, and the problems with them."""
        is_given = _is_given(buffer, tokens)
        times = walker.whole_numbers(buffer, tokens)
        # Without a time format, a whole number is epoch milliseconds already.
        rows = np.flatnonzero(is_given if self._time_format.format else is_given & (times < 0))
        if len(rows):
            times[rows] = walker.timestamps_ms(buffer, Tokens(tokens.starts[rows], tokens.stops[rows]))
            rows = rows[times[rows] < 0]
        problems = {}
        if len(rows):
            ids, values = intern_values(Interner(), buffer, Tokens(tokens.starts[rows], tokens.stops[rows]))
            parsed, reasons = parse_times(values, self._time_format, strict=True)
            times[rows] = parsed[ids]
            problems = {int(rows[token]): reason for token, reason in reasons_by_token(ids, reasons).items()}
        times = np.where(is_given, times, timestamps)
        is_too_early = times < EARLIEST_TIME_MS
        for is_bad, reason in (
            (is_given & is_too_early, "its time is before 1980: a number must be epoch milliseconds, not seconds"),
            (self._stamped & (times > timestamps + DAY_MS), "its time is more than a day past the record's timestamp"),
            (self._stamped & is_too_early, "the record's timestamp is before 1980"),
            (times > LATEST_TIME_MS, "its time is after 9999"),
        ):
            problems = dict.fromkeys(np.flatnonzero(is_bad).tolist(), reason) | problems
        return (times if self._stamped or is_given.any() else None), problems


def _is_given(buffer: Bytes, tokens: Tokens) -> Bools:
    """Return whether each token is anything but nil."""
    is_given: Bools = buffer[tokens.starts] != buffer[walker.NIL_AT]
    return is_given


def _with_actions(baskets: Baskets, batch: TranscodedBatch, entries: walker.Entries) -> Baskets:
    """Return the entries with the actions that the field paths found."""
    if not batch.actions:
        return baskets
    actions = np.full(len(baskets), Action.WHOLE, np.int64)
    actions[entries.rows_of(batch.actions)] = list(batch.actions.values())
    return baskets.with_columns({ACTION: actions})


def _with_quantities(baskets: Baskets, batch: TranscodedBatch, entries: walker.Entries, wanted: Bools) -> Baskets:
    """Return the entries with the quantities that the field paths found, for those entries that are wanted."""
    if not batch.quantities:
        return baskets
    rows = entries.rows_of(batch.quantities)
    is_wanted = wanted[rows]  # a bad entry may have lost some of its items
    given = np.fromiter(chain.from_iterable(compress(batch.quantities.values(), is_wanted.tolist())), np.int64)
    if (given == ONE_UNIT).all():
        return baskets
    has_quantities = np.zeros(len(baskets), np.bool_)
    has_quantities[rows[is_wanted]] = True
    amounts = np.full(len(baskets.items.ids), ONE_UNIT, np.int64)
    amounts[np.repeat(has_quantities, np.diff(baskets.offsets))] = given
    return with_quantities(baskets, amounts)
