"""Records of the transaction topic to baskets. What is not a basket comes back as a reject, with the reason.

JSON is turned into msgpack first, so that one reader serves both.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, NamedTuple

import msgpack
import numpy as np

from fifg_stream.arrays import Bools, Bytes, Longs, offsets_of
from fifg_stream.formats import walker
from fifg_stream.formats.assemble import as_sets
from fifg_stream.formats.text import iso_to_ms
from fifg_stream.formats.tokens import Interner, Tokens, as_buffer
from fifg_stream.formats.vocabulary import NO_LABEL, Vocabulary, new_values
from fifg_stream.granulation.baskets import Baskets, Labels
from fifg_stream.granulation.caps import LATEST_TIME_MS, MAX_LABEL_BYTES
from fifg_stream.granulation.position import INDEX_BITS, MAX_RECORD_BASKETS

_MSGPACK_FIRST_BYTES = frozenset([*range(0x80, 0xA0), *range(0xDC, 0xE0)])  # maps and arrays
_EMPTY_BASKET = b"\x90"
_EARLIEST_MS = 315_532_800_000  # 1980: anything before is probably in seconds
_DAY_MS = 86_400_000
_FAULTS = {
    walker.NOT_A_BASKET: 'a basket is a list of items, or a map with such a list under "items"',
    walker.TOO_DEEP: f"it is nested more than {walker.MAX_NESTING} levels deep",
    walker.NOT_MSGPACK: "not valid msgpack: it is cut short, goes on past its end, or holds a byte that is no value",
    walker.BOTH_SHAPES: 'it has both "items" and "baskets"',
    walker.TOO_MANY: f"it packs more baskets than the limit of {MAX_RECORD_BASKETS:,}",
}


class Record(NamedTuple):
    offset: int
    timestamp: int  # epoch milliseconds
    value: bytes | None


@dataclass(frozen=True)
class Reject:
    end: int  # the position just after it
    offset: int
    index: int | None  # its place in a packed record
    reason: str
    original: bytes  # the record; for an entry of a packed record, that entry alone


class _Bad(Exception):
    """Why an entry is not a basket."""


Problems = dict[int, str]  # by row


class RecordReader:
    def __init__(self, timezone: tzinfo) -> None:
        self._timezone = timezone
        self._items = Vocabulary("an item")
        self._segments = Vocabulary("a segment")

    def read(self, records: Sequence[Record], start: int = 0) -> tuple[Baskets, list[Reject]]:
        """One partition's records from position `start` on, which may lie inside the first of them."""
        values, unreadable = _as_msgpack(records)
        buffer = as_buffer(walker.STAND_INS, *values)
        entries = walker.walk(buffer, len(walker.STAND_INS) + offsets_of(list(map(len, values))))
        offsets = np.array([record.offset for record in records], np.int64)[entries.records]
        timestamps = np.array([record.timestamp for record in records], np.int64)[entries.records]
        is_last = np.diff(entries.records, append=-1) != 0
        ends = np.where(is_last, offsets + 1 << INDEX_BITS, (offsets << INDEX_BITS) + entries.indexes + 1)

        listed, bad_items = self._items.labels(buffer, entries.items)
        item_offsets, items, problems = as_sets(entries.offsets, listed)
        problems |= {
            int(np.searchsorted(entries.offsets, at, "right")) - 1: why for at, why in reversed(bad_items.items())
        }
        segments, bad_segments = _segments(*self._segments.labels(buffer, entries.segments))
        times, bad_times = _times(buffer, entries.times, timestamps, self._timezone)
        problems |= bad_segments | bad_times | {row: _FAULTS[entries.faults[row]] for row in _rows(entries.faults != 0)}
        problems |= {int(np.searchsorted(entries.records, number)): why for number, why in unreadable.items()}

        def reject(row: int) -> Reject:
            record, index = records[entries.records[row]], int(entries.indexes[row])
            if index < 0:
                return Reject(int(ends[row]), record.offset, None, problems[row], record.value or b"")
            entry = buffer[entries.whole.starts[row] : entries.whole.stops[row]].tobytes()
            return Reject(int(ends[row]), record.offset, index, problems[row], _as_sent(entry, record))

        wanted = ends > start
        rejects = [reject(row) for row in sorted(problems) if wanted[row]]
        wanted[list(problems)] = False
        return Baskets(item_offsets, items, ends, segments, times).where(wanted), rejects


def _rows(chosen: Bools) -> list[int]:
    return np.flatnonzero(chosen).tolist()


def _as_msgpack(records: Sequence[Record]) -> tuple[list[bytes], Problems]:
    """Text that is not UTF-8 is let through, so that it costs only the basket that it is in."""
    pack = msgpack.Packer(default=str, unicode_errors="surrogatepass").pack  # `str` takes numbers past 64 bits
    unreadable = {}

    def converted(number: int, value: bytes | None) -> Any:
        try:
            if not value:
                raise _Bad("the record is a tombstone" if value is None else "the record is empty")
            if value[0] == 0:
                raise _Bad("it starts with byte 0, probably schema-registry framing: send plain JSON or msgpack")
            return pack(json.loads(value.decode(json.detect_encoding(value), "surrogateescape")))
        except _Bad as bad:
            unreadable[number] = str(bad)
        except (ValueError, RecursionError) as error:
            too_deep = "recursion" in str(error)  # the parser's, or the packer's
            unreadable[number] = _FAULTS[walker.TOO_DEEP] if too_deep else f"not valid JSON: {str(error).split(';')[0]}"
        return _EMPTY_BASKET

    values = [record.value for record in records]
    return [v if v and v[0] in _MSGPACK_FIRST_BYTES else converted(r, v) for r, v in enumerate(values)], unreadable


def _as_sent(entry: bytes, record: Record) -> bytes:
    if record.value and record.value[0] in _MSGPACK_FIRST_BYTES:
        return entry
    try:
        return json.dumps(msgpack.unpackb(entry, unicode_errors="surrogatepass")).encode()
    except (ValueError, RecursionError):  # nested too deeply to write; the whole record for each would be a flood
        return b""


def _segments(named: Labels, problems: Problems) -> tuple[Labels, Problems]:
    segments = Labels(["", *named.names], named.ids - NO_LABEL)
    too_long = f"its segment's label is over the limit of {MAX_LABEL_BYTES:,} bytes"
    return segments, problems | dict.fromkeys(_rows((segments.name_bytes > MAX_LABEL_BYTES)[segments.ids]), too_long)


def _times(buffer: Bytes, tokens: Tokens, timestamps: Longs, timezone: tzinfo) -> tuple[Longs, Problems]:
    times, given = walker.whole_numbers(buffer, tokens), buffer[tokens.starts] != buffer[walker.NIL]
    problems = {}
    if len(others := np.flatnonzero(given & (times < 0))):
        ids, values = new_values(Interner(), buffer, Tokens(tokens.starts[others], tokens.stops[others]))
        times[others] = np.array([_time_ms(raw, timezone) for raw in values])[ids]
        problems = dict.fromkeys(
            others[times[others] < 0].tolist(), "its time is neither ISO 8601 nor epoch milliseconds"
        )
    times = np.where(given, times, timestamps)
    for chosen, reason in (
        (given & (times < _EARLIEST_MS), "its time is before 1980: a number must be epoch milliseconds, not seconds"),
        (times > timestamps + _DAY_MS, "its time is more than a day past the record's timestamp"),
        ((times < _EARLIEST_MS) | (times > LATEST_TIME_MS), "the record's timestamp is before 1980 or after 9999"),
    ):
        problems = dict.fromkeys(_rows(chosen), reason) | problems
    return times, problems


def _time_ms(raw: Any, timezone: tzinfo) -> int:
    """-1 if it is not a time."""
    try:
        if type(raw) in (int, float) or (type(raw) is str and not (raw.isdecimal() and len(raw) > len("YYYYMMDD"))):
            return min(max(iso_to_ms(raw, timezone) if type(raw) is str else int(raw), 0), 1 << 62)
    except (ValueError, OverflowError):
        pass
    return -1
