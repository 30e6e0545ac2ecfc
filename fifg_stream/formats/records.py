"""Records of the transaction topic to baskets. What is not a basket comes back as a reject, with the reason."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import tzinfo
from itertools import chain
from typing import Any, NamedTuple

import msgpack
import numpy as np

from fifg_stream.arrays import Longs, offsets_of
from fifg_stream.formats.assemble import as_sets
from fifg_stream.formats.text import iso_to_ms
from fifg_stream.granulation.baskets import Baskets, Labels
from fifg_stream.granulation.caps import LATEST_TIME_MS, MAX_LABEL_BYTES
from fifg_stream.granulation.position import MAX_RECORD_BASKETS, offset_and_index, position

_MSGPACK_FIRST_BYTES = frozenset([*range(0x80, 0xA0), *range(0xDC, 0xE0)])  # maps and arrays
_EARLIEST_MS = 315_532_800_000  # 1980: anything before is probably in seconds
_DAY_MS = 86_400_000
_NO_ITEM = -1
_ITEM_TYPES = {str, int, type(None)}
_BASKET_KEYS = {"items", "time", "segment"}
_CONTAINERS = {list, dict}
_KEEP_BYTES = "surrogateescape"

MAX_NESTING = 100
_TOO_DEEP = f"it is nested more than {MAX_NESTING} levels deep"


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


def read_records(records: Iterable[Record], timezone: tzinfo, start: int = 0) -> tuple[Baskets, list[Reject]]:
    """One partition's records from position `start` on, which may lie inside the first of them."""
    entries = _Entries(timezone)
    first_offset, first_index = offset_and_index(start)
    for record in records:
        entries.add(record, first_index if record.offset == first_offset else 0)
    return entries.finish()


class _Entries:
    """Columns with a row for every entry. Items are checked for all rows at once, which is what makes reading fast."""

    def __init__(self, timezone: tzinfo) -> None:
        self._timezone = timezone
        self._lists: list[list[Any]] = []
        self._ends: list[int] = []
        self._times: list[int] = []
        self._origins: list[tuple[Record, list[Any] | None]] = []  # the record, and its entries if it is packed
        self._segments: dict[int, int] = {}
        self._segment_ids = {"": 0}
        self._problems: dict[int, str] = {}

    def add(self, record: Record, skip: int) -> None:
        first_row, packed, reason = len(self._lists), None, None
        try:
            value = _decode(record.value)
            packed = _packed(value)
        except _Bad as bad:
            value, reason = [], str(bad)
        entries = [value] if packed is None else packed[skip:]
        if not entries:
            return
        self._lists += entries
        self._times += [record.timestamp] * len(entries)
        self._origins += [(record, packed)] * len(entries)
        first_end = position(record.offset, skip) + 1
        self._ends += range(first_end, first_end + len(entries) - 1)
        self._ends.append(position(record.offset + 1))
        if reason:
            self._problems[first_row] = reason
        for row, entry in enumerate(entries, start=first_row):
            if type(entry) is not list:
                self._unwrap(row, entry, record.timestamp)

    def _unwrap(self, row: int, entry: Any, timestamp: int) -> None:
        self._lists[row] = []
        try:
            if type(entry) is not dict or type(entry.get("items")) is not list:
                raise _Bad('a basket is a list of items, or a map with such a list under "items"')
            if not entry.keys() <= _BASKET_KEYS:
                _check_nesting(entry)
            if (time := entry.get("time")) is not None:
                self._times[row] = _time_ms(time, timestamp, self._timezone)
            if segment := _label(entry.get("segment"), "a segment"):
                if len(segment.encode()) > MAX_LABEL_BYTES:
                    raise _Bad(f"its segment's label is over the limit of {MAX_LABEL_BYTES:,} bytes")
                self._segments[row] = self._segment_ids.setdefault(segment, len(self._segment_ids))
            self._lists[row] = entry["items"]
        except _Bad as bad:
            self._problems[row] = str(bad)

    def finish(self) -> tuple[Baskets, list[Reject]]:
        offsets, items, oversized = as_sets(*self._item_ids())
        times = np.array(self._times, np.int64)
        absurd = np.flatnonzero((times < _EARLIEST_MS) | (times > LATEST_TIME_MS)).tolist()
        problems = {row: f"its time, {times[row]} ms since 1970, is before 1980 or after 9999" for row in absurd}
        problems |= oversized | self._problems
        good = np.ones(len(times), np.bool_)
        good[list(problems)] = False
        segments = np.zeros(len(times), np.int32)
        segments[list(self._segments)] = list(self._segments.values())
        sizes = np.diff(offsets)
        baskets = Baskets(
            offsets_of(sizes[good]),
            Labels(items.names, items.ids[np.repeat(good, sizes)]) if problems else items,
            np.array(self._ends, np.int64)[good],
            Labels(list(self._segment_ids), segments[good]),
            times[good],
        )
        return baskets, [self._reject(row, problems[row]) for row in sorted(problems)]

    def _item_ids(self) -> tuple[Longs, Labels]:
        ids = _ItemIds()
        flat = list(chain.from_iterable(self._lists))
        try:
            if not set(map(type, flat)) <= _ITEM_TYPES:  # as dictionary keys, true and 1.0 would pass for 1
                raise _Bad
            numbers = np.fromiter(map(ids.__getitem__, flat), np.int32, len(flat))
        except _Bad:
            self._empty_lists_with_bad_items()
            return self._item_ids()
        return offsets_of(list(map(len, self._lists))), Labels(list(ids.by_label), numbers)

    def _empty_lists_with_bad_items(self) -> None:
        for row, items in enumerate(self._lists):
            try:
                for item in items:
                    _label(item, "an item")
            except _Bad as bad:
                self._lists[row], self._problems[row] = [], str(bad)

    def _reject(self, row: int, reason: str) -> Reject:
        (record, packed), end = self._origins[row], self._ends[row]
        if packed is None:
            return Reject(end, record.offset, None, reason, record.value or b"")
        index = (offset_and_index(end)[1] or len(packed)) - 1
        try:
            if _is_msgpack(record.value):
                original = msgpack.packb(packed[index], unicode_errors=_KEEP_BYTES)
            else:
                original = json.dumps(packed[index]).encode()
        except (ValueError, RecursionError):  # nested too deeply to write; the whole record for each would be a flood
            original = b""
        return Reject(end, record.offset, index, reason, original)


class _ItemIds(dict[Any, int]):
    """Ids by raw value. `7`, `"7"` and `" 7 "` get the same one."""

    def __init__(self) -> None:
        self.by_label: dict[str, int] = {}

    def __missing__(self, raw: Any) -> int:
        label = _label(raw, "an item")
        self[raw] = item = self.by_label.setdefault(label, len(self.by_label)) if label else _NO_ITEM
        return item


def _is_msgpack(value: bytes | None) -> bool:
    return value is not None and value[0] in _MSGPACK_FIRST_BYTES


def _decode(value: bytes | None) -> Any:
    if not value:
        raise _Bad("the record is a tombstone" if value is None else "the record is empty")
    if value[0] == 0:
        raise _Bad("it starts with byte 0, probably schema-registry framing: send plain JSON or msgpack")
    is_msgpack = _is_msgpack(value)
    try:  # bytes that are not UTF-8 are let through, so that they cost only the basket that they are in
        if is_msgpack:
            return msgpack.unpackb(value, strict_map_key=False, unicode_errors=_KEEP_BYTES)
        return json.loads(value.removeprefix(BOM_UTF8).decode(errors=_KEEP_BYTES))
    except (RecursionError, msgpack.StackError):
        raise _Bad(_TOO_DEEP) from None
    except (ValueError, TypeError) as error:
        raise _Bad(f"not valid {'msgpack' if is_msgpack else 'JSON'}: {str(error) or type(error).__name__}") from None


def _packed(value: Any) -> list[Any] | None:
    """The entries of a packed record, or None for any other."""
    if type(value) is not dict or type(entries := value.get("baskets")) is not list:
        return None
    if "items" in value:
        raise _Bad('it has both "items" and "baskets"')
    if len(entries) > MAX_RECORD_BASKETS:
        raise _Bad(f"it packs {len(entries):,} baskets, and the limit is {MAX_RECORD_BASKETS:,}")
    return entries


def _check_nesting(entry: dict[Any, Any]) -> None:
    """Of the keys that are ignored. The decoders' own limits are higher, and differ between versions."""
    level = [value for key, value in entry.items() if type(value) in _CONTAINERS and key not in _BASKET_KEYS]
    for _ in range(MAX_NESTING):
        if not level:
            return
        inside = chain.from_iterable(outer.values() if type(outer) is dict else outer for outer in level)
        level = [value for value in inside if type(value) in _CONTAINERS]
    raise _Bad(_TOO_DEEP)


def _label(raw: Any, what: str) -> str:
    if type(raw) not in _ITEM_TYPES:
        raise _Bad(f"{what} is text or a whole number, not {type(raw).__name__}")
    label = "" if raw is None else str(raw).strip()
    try:
        label.encode()
    except UnicodeEncodeError:
        raise _Bad(f"{what} is not valid Unicode") from None
    return label


def _time_ms(raw: Any, timestamp: int, timezone: tzinfo) -> int:
    try:
        if type(raw) is str:
            time_ms = iso_to_ms(raw, timezone)
        elif type(raw) in (int, float):
            time_ms = int(raw)
        else:
            raise ValueError
    except (ValueError, OverflowError):
        raise _Bad("its time is neither ISO 8601 nor epoch milliseconds") from None
    if time_ms < _EARLIEST_MS:
        raise _Bad("its time is before 1980: a number must be epoch milliseconds, not seconds")
    if time_ms > min(timestamp + _DAY_MS, LATEST_TIME_MS):
        raise _Bad("its time is more than a day past the record's timestamp")
    return time_ms
