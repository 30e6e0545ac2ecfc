"""Records of the transaction topic to baskets. What is not a basket comes back as a reject, with the reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np

from fifg_stream.model.arrays import Bools, Bytes, Longs, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import SEGMENT, TIME
from fifg_stream.model.labels import Labels
from fifg_stream.model.limits import as_basket_sets, long_labels
from fifg_stream.model.position import INDEX_BITS, MAX_RECORD_BASKETS
from fifg_stream.model.times import DAY_MS, EARLIEST_TIME_MS, LATEST_TIME_MS, iso_to_ms
from fifg_stream.parsing.settings import FieldPaths, TimeFormat
from fifg_stream.parsing.tokens import Interner, Tokens, as_buffer
from fifg_stream.records import walker
from fifg_stream.records.fields import FieldMap, WrongShape
from fifg_stream.records.transcoding import TOO_DEEP, WHOLE, Transcoded
from fifg_stream.records.vocabulary import NO_LABEL, Vocabulary, new_values

_FAULTS = {
    walker.NOT_A_BASKET: WrongShape('a basket is a list of items, or a map with such a list under "items"'),
    walker.TOO_DEEP: TOO_DEEP,
    walker.NOT_MSGPACK: "not valid msgpack: it is cut short, goes on past its end, or holds a byte that is no value",
    walker.BOTH_SHAPES: 'it has both "items" and "baskets"',
    walker.TOO_MANY: f"it packs more baskets than the limit of {MAX_RECORD_BASKETS:,}",
}


class Record(NamedTuple):
    offset: int
    timestamp: int  # epoch milliseconds
    value: bytes | None
    key: bytes | None = None


@dataclass(frozen=True)
class Reject:
    end: int  # the position just after it
    offset: int
    index: int | None  # its place in a packed record
    reason: str
    original: bytes  # the record; for an entry of a packed record, that entry alone
    is_wrong_shape: bool = False  # it is not JSON, is not shaped as a basket, or has an item of the wrong type


Problems = dict[int, str]  # by row


class RecordReader:
    """A file's records are not `stamped`: they have no timestamp to stand for a basket's time, or to limit it."""

    def __init__(self, clock: TimeFormat, fields: FieldPaths, *, stamped: bool = True) -> None:
        self._timezone = clock.zone
        self._fields = FieldMap(fields, clock) if fields or clock.format else None
        self._stamped = stamped
        self._items = Vocabulary("an item", WrongShape)
        self._segments = Vocabulary("a segment")

    def read(self, records: Sequence[Record], start: int = 0) -> tuple[Baskets, list[Reject]]:
        """One partition's records from position `start` on, which may lie inside the first of them."""
        sent = Transcoded([record.value for record in records], self._fields)
        values = sent.values
        buffer = as_buffer(walker.STAND_INS, *values)
        entries = walker.walk(buffer, len(walker.STAND_INS) + offsets_of(list(map(len, values))))
        offsets = np.array([record.offset for record in records], np.int64)[entries.records]
        timestamps = np.array([record.timestamp for record in records], np.int64)[entries.records]
        is_last = np.diff(entries.records, append=-1) != 0
        ends = np.where(is_last, offsets + 1 << INDEX_BITS, (offsets << INDEX_BITS) + entries.indexes + 1)

        listed, bad_items = self._items.labels(buffer, entries.items)
        item_offsets, items, problems = as_basket_sets(entries.offsets, listed)
        problems |= {
            int(np.searchsorted(entries.offsets, at, "right")) - 1: why for at, why in reversed(bad_items.items())
        }
        segments, bad_segments = _segments(*self._segments.labels(buffer, entries.segments))
        times, bad_times = _times(buffer, entries.times, timestamps, self._timezone, self._stamped)
        problems |= bad_segments | bad_times | {row: _FAULTS[entries.faults[row]] for row in _rows(entries.faults != 0)}

        def row_of(number: int, index: int) -> int:
            first = int(np.searchsorted(entries.records, number))
            return first if entries.indexes[first] == WHOLE else first + index

        problems |= {row_of(*entry): why for entry, why in sent.problems.items()}

        def reject(row: int) -> Reject:
            record, index = records[number := int(entries.records[row])], int(entries.indexes[row])
            reason, is_wrong_shape = str(problems[row]), isinstance(problems[row], WrongShape)
            if index == WHOLE:
                return Reject(int(ends[row]), record.offset, None, reason, record.value or b"", is_wrong_shape)
            entry = buffer[entries.whole.starts[row] : entries.whole.stops[row]].tobytes()
            return Reject(
                int(ends[row]), record.offset, index, reason, sent.as_sent(number, index, entry), is_wrong_shape
            )

        wanted = ends > start
        rejects = [reject(row) for row in sorted(problems) if wanted[row]]
        wanted[[*problems, *(row_of(*entry) for entry in sent.no_sales)]] = False
        return Baskets(item_offsets, items, ends, {SEGMENT: segments} | ({} if times is None else {TIME: times})).where(
            wanted
        ), rejects

    def warnings(self) -> list[str]:
        return self._fields.warnings() if self._fields else []


def _rows(chosen: Bools) -> list[int]:
    return np.flatnonzero(chosen).tolist()


def _segments(named: Labels, problems: Problems) -> tuple[Labels, Problems]:
    segments = Labels(["", *named.names], named.ids - NO_LABEL)
    return segments, problems | long_labels(SEGMENT, segments)


def _times(
    buffer: Bytes, tokens: Tokens, timestamps: Longs, timezone: tzinfo, stamped: bool
) -> tuple[Longs | None, Problems]:
    times, given = walker.whole_numbers(buffer, tokens), buffer[tokens.starts] != buffer[walker.NIL]
    problems = {}
    if len(others := np.flatnonzero(given & (times < 0))):
        ids, values = new_values(Interner(), buffer, Tokens(tokens.starts[others], tokens.stops[others]))
        times[others] = np.array([_time_ms(raw, timezone) for raw in values])[ids]
        problems = dict.fromkeys(
            others[times[others] < 0].tolist(), "its time is neither ISO 8601 nor epoch milliseconds: see --time-format"
        )
    times = np.where(given, times, timestamps)
    for chosen, reason in (
        (
            given & (times < EARLIEST_TIME_MS),
            "its time is before 1980: a number must be epoch milliseconds, not seconds",
        ),
        (stamped & (times > timestamps + DAY_MS), "its time is more than a day past the record's timestamp"),
        (stamped & (times < EARLIEST_TIME_MS), "the record's timestamp is before 1980"),
        (times > LATEST_TIME_MS, "its time is after 9999"),
    ):
        problems = dict.fromkeys(_rows(chosen), reason) | problems
    return times if stamped or given.any() else None, problems


def _time_ms(raw: Any, timezone: tzinfo) -> int:
    """-1 if it is not a time."""
    try:
        if type(raw) in (int, float) or (type(raw) is str and not (raw.isdecimal() and len(raw) > len("YYYYMMDD"))):
            return min(max(iso_to_ms(raw, timezone) if type(raw) is str else int(raw), 0), 1 << 62)
    except (ValueError, OverflowError):
        pass
    return -1
