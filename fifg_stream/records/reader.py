"""Turns records of the transaction topic into baskets. What is not a basket comes back as a reject, with the reason.

The interner spares Python from making an object for each item. `walker.py` says how much time that saves.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgpack
import numpy as np

from fifg_stream.model.arrays import Bytes, Ids, Longs, offsets_of
from fifg_stream.model.baskets import BasketColumn, Baskets
from fifg_stream.model.columns import LABEL_COLUMNS, TIME
from fifg_stream.model.labels import LabelEncoder, Labels
from fifg_stream.model.limits import as_basket_sets, long_labels
from fifg_stream.model.source import INDEX_BITS, MAX_RECORD_BASKETS
from fifg_stream.model.times import DAY_MS, EARLIEST_TIME_MS, LATEST_TIME_MS
from fifg_stream.parsing.dates import parse_times
from fifg_stream.parsing.settings import FieldPaths, TimeFormat
from fifg_stream.parsing.tokens import Interner, Tokens, as_buffer
from fifg_stream.records import walker
from fifg_stream.records.rejects import TOO_DEEP, Reject, WrongShape
from fifg_stream.records.transcoding import FieldMap, TranscodedBatch

Problems = dict[int, str]  # the reason to reject each bad entry, by its row in `walker.Entries`

_FAULT_REASONS = {
    walker.NOT_A_BASKET: WrongShape('a basket is a list of items, or a map with such a list under "items"'),
    walker.TOO_DEEP: TOO_DEEP,
    walker.NOT_MSGPACK: "not valid msgpack: it is cut short, goes on past its end, or holds a byte that is no value",
    walker.BOTH_SHAPES: 'it has both "items" and "baskets"',
    walker.TOO_MANY: f"it packs more baskets than the limit of {MAX_RECORD_BASKETS:,}",
}

# Past either limit a vocabulary forgets everything, so that an endless feed of new labels cannot fill the memory.
_MOST_VALUES = 200_000
_MOST_BYTES = 4 << 20

_LABEL_TYPES = {str, int, type(None)}
_SURROGATE = re.compile("[\ud800-\udfff]")


class Record(NamedTuple):
    """A Kafka record, or a line of a file that is read as one."""

    offset: int
    timestamp: int  # epoch milliseconds
    value: bytes | None
    key: bytes | None = None


class RecordReader:
    """Reads batches of records as baskets.

    Kafka's records are `stamped`: a record's timestamp stands for a basket's missing time, and limits a given one.
    A file's records are not.
    """

    def __init__(self, time_format: TimeFormat, paths: FieldPaths, *, stamped: bool = True) -> None:
        self._time_format = time_format
        # A time format also marks a feed as having a shape of its own, which is then read by the default paths.
        self._field_map = FieldMap(paths) if paths or time_format.format else None
        self._stamped = stamped
        self._items = Vocabulary("an item", WrongShape)
        self._label_columns = {name: Vocabulary(f"a {name}") for name in LABEL_COLUMNS}

    def read(self, records: Sequence[Record], start: int = 0) -> tuple[Baskets, list[Reject]]:
        """Return the baskets and the rejects in one partition's records, from position `start` on.

        `start` may lie inside the first record.
        """
        batch = TranscodedBatch([record.value for record in records], self._field_map)
        buffer = as_buffer(walker.STAND_INS, *batch.values)
        entries = walker.walk(buffer, len(walker.STAND_INS) + offsets_of(list(map(len, batch.values))))
        baskets, problems = self._baskets(records, buffer, entries)
        problems |= {entries.row_of(*entry): reason for entry, reason in batch.problems.items()}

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
        wanted[[*problems, *(entries.row_of(*entry) for entry in batch.no_sales)]] = False
        return baskets.where(wanted), rejects

    def warnings(self) -> list[str]:
        """Return a warning for each field path that no record has had. Later calls return none."""
        return self._field_map.warnings() if self._field_map else []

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
        faults = {row: _FAULT_REASONS[entries.faults[row]] for row in np.flatnonzero(entries.faults).tolist()}

        offsets = np.array([record.offset for record in records], np.int64)[entries.records]
        is_last_in_record = np.diff(entries.records, append=-1) != 0
        ends = np.where(is_last_in_record, (offsets + 1) << INDEX_BITS, (offsets << INDEX_BITS) + entries.indexes + 1)
        return Baskets(item_offsets, items, ends, columns), problems | bad_times | faults

    def _times(self, buffer: Bytes, tokens: Tokens, timestamps: Longs) -> tuple[Longs | None, Problems]:
        """Return each entry's time in epoch milliseconds, or None if no entry has one, and the problems with them."""
        is_given = buffer[tokens.starts] != buffer[walker.NIL_AT]
        times = walker.whole_numbers(buffer, tokens)
        # Without a time format, a whole number is epoch milliseconds already.
        rows = np.flatnonzero(is_given if self._time_format.format else is_given & (times < 0))
        problems = {}
        if len(rows):
            ids, values = _intern_values(Interner(), buffer, Tokens(tokens.starts[rows], tokens.stops[rows]))
            parsed, reasons = parse_times(values, self._time_format, strict=True)
            times[rows] = parsed[ids]
            problems = {int(rows[token]): reason for token, reason in _reasons_by_token(ids, reasons).items()}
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


class Vocabulary:
    """The labels of one column. It remembers the values that it has met, so that each is decoded only once.

    `7`, `"7"` and `" 7 "` are one label, and null or blank text is the label "".

    `subject` names a value in a reason, as in "an item". `wrong_type` makes the reason for a value of the wrong type.
    """

    def __init__(self, subject: str, wrong_type: type[str] = str) -> None:
        self._subject = subject
        self._wrong_type = wrong_type
        self._forget()

    def _forget(self) -> None:
        self._interner = Interner()  # numbers the distinct values
        self._encoder = LabelEncoder()  # numbers the distinct labels, of which there may be fewer
        self._label_ids: Ids = np.zeros(0, np.int32)  # by value id
        self._reasons: dict[int, str] = {}  # by value id

    def labels(self, buffer: Bytes, tokens: Tokens) -> tuple[Labels, dict[int, str]]:
        """Return each token's label, and the reason for each token that cannot be one, by the token's number."""
        if len(self._label_ids) > _MOST_VALUES or self._interner.size > _MOST_BYTES:
            self._forget()
        value_ids, new_values = _intern_values(self._interner, buffer, tokens)
        if new_values:
            self._learn(new_values)
        names = self._encoder.labels
        # As long as no two values have had the same label, the two kinds of id are equal.
        label_ids = value_ids if len(names) == len(self._label_ids) else self._label_ids.take(value_ids)
        return Labels(names, label_ids), _reasons_by_token(value_ids, self._reasons)

    def _learn(self, values: list[Any]) -> None:
        """Give a label to each new value. A value that cannot be a label gets "" and a reason."""
        labels = ["" if value is None else str(value).strip() for value in values]
        if not (set(map(type, values)) <= _LABEL_TYPES and _is_unicode("".join(labels))):
            for place, value in enumerate(values):
                if type(value) not in _LABEL_TYPES:
                    reason = self._wrong_type(f"{self._subject} is text or a whole number, not {type(value).__name__}")
                elif not _is_unicode(labels[place]):
                    reason = f"{self._subject} is not valid Unicode"
                else:
                    continue
                labels[place] = ""
                self._reasons[len(self._label_ids) + place] = reason
        self._label_ids = np.append(self._label_ids, self._encoder.encode(labels))


def _intern_values(interner: Interner, buffer: Bytes, tokens: Tokens) -> tuple[Ids, list[Any]]:
    """Return the id of each msgpack token, and the decoded value of each id that is new to the interner."""
    ids, n_new, new_tokens = interner.add(buffer, tokens)
    header = msgpack.Packer(buf_size=8).pack_array_header(n_new)
    return ids, msgpack.unpackb(header + new_tokens, unicode_errors="surrogateescape")


def _reasons_by_token(value_ids: Ids, reasons: dict[int, str]) -> dict[int, str]:
    """Return the reason for each token that has a bad value, given each token's value id and the reasons by id."""
    bad_tokens = np.flatnonzero(np.isin(value_ids, list(reasons))).tolist() if reasons else []
    return {token: reasons[value_ids[token]] for token in bad_tokens}


def _is_unicode(text: str) -> bool:
    return text.isascii() or not _SURROGATE.search(text)
