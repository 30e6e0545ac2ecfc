"""Reads Debezium's change events, in which a row of a table is a receipt or, under --lines, one line of a receipt.

An event has an `op`, and the row as it was `before` and `after` the change. Unless the table is set up to log whole
rows, `before` is null in an update. In a delete, it then has the primary key and a filler in each other column.
"""

import base64
import hashlib
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from fifg_stream.model.columns import RECEIPT, SEGMENT, TIME
from fifg_stream.model.times import DAY_MS, EARLIEST_TIME_MS, LATEST_TIME_MS
from fifg_stream.records.conditions import as_written
from fifg_stream.records.fields import Entry, FieldMap, NetQuantities, PassedOver
from fifg_stream.records.ids import without_schema
from fifg_stream.records.paths import MISSING, FieldPath, from_json_text
from fifg_stream.records.rejects import NotABasket

_ROW_CHANGES = ("c", "r", "u", "d")  # create, read in a snapshot, update and delete
_OTHER_CHANGES = ("t", "m")  # truncate and message
_EVENT_TIMES = {"ts_ms", "ts_us", "ts_ns"}  # these are all that a heartbeat has
_OTHER_EVENT_KEYS = {"ddl", "tableChanges", "event_count"}  # those of a schema change, or a transaction's boundary
_NOT_A_CHANGE = "not a change to a row"
_LOG_WHOLE_ROWS = "have the table log whole rows, as with REPLICA IDENTITY FULL"

# What stands for a large value that an update left unchanged, in a column of text, bytes, UUIDs or numbers.
_UNAVAILABLE = b"__debezium_unavailable_value"
_UNAVAILABLE_UUID = UUID(bytes=hashlib.md5(_UNAVAILABLE, usedforsecurity=False).digest(), version=3)
_UNAVAILABLE_TEXT = re.compile(f"{_UNAVAILABLE.decode()}|{base64.b64encode(_UNAVAILABLE).decode()}|{_UNAVAILABLE_UUID}")
_UNAVAILABLE_NUMBERS = list(_UNAVAILABLE)

_SCHEMA_COLUMNS = FieldPath("schema.fields.fields")
_DECIMAL_TYPE = "org.apache.kafka.connect.data.Decimal"
_EPOCH = datetime(1970, 1, 1)
_MOST_DAYS = 100_000  # more than this is not a date, though it may be one written as 20260301


class ChangeEventMap(FieldMap):
    """Finds the entries in one batch of change events. Paths start at the row."""

    _NOT_A_NUMBER = "not a number: if it is in base64, set the connector's decimal.handling.mode to string"

    def is_packed(self, record: Any) -> bool:
        """Return False, since an event is about one row."""
        return False

    def tombstone(self, key: bytes | None) -> Entry:
        """Return a void if compaction can have removed the delete that comes before a tombstone. Else pass it over."""
        if not self._paths.allows_compaction:
            raise PassedOver(_NOT_A_CHANGE)
        return super().tombstone(key)

    def entry(self, row: Any, key: bytes | None) -> Entry:
        """Return the entry that an event gives. Raise `NotABasket` or `PassedOver`."""
        event = without_schema(row)
        if event is None:
            return self.tombstone(key)
        op = _operation(event)
        scales = {} if event is row else _decimal_scales(row)
        before, after = (_row_in(event, side, scales) for side in ("before", "after"))
        if op != "d" and not after:
            raise NotABasket("its 'after' has no row")
        if self._paths.lines and op in ("u", "d"):
            return self._changed_line(_view(event, before), _view(event, after) if op == "u" else None, key)
        if op == "d":
            return self._deleted_receipt(event, before, key)
        entry = super().entry(_view(event, after), key)
        if op == "u" and before and self._is_whole_row(earlier := _view(event, before)) and self._counts(earlier):
            self._check_not_moved(self._basket(earlier, key, []), entry[0])
        return entry

    def _deleted_receipt(self, event: dict[str, Any], before: dict[str, Any], key: bytes | None) -> Entry:
        if not self._is_whole_row(_view(event, before)):
            # A filler may also be the column's default, so the row is not trusted at all if the key will do.
            before = {} if self._id_is_key else {name: value for name, value in before.items() if not _is_filler(value)}
            if not self._id_is_key and not self._columns[RECEIPT].found(_view(event, before)):
                raise NotABasket(f"its 'before' lacks {self._columns[RECEIPT]}: {_LOG_WHOLE_ROWS}")
        return self._void(_view(event, before), key)

    def _changed_line(self, before: dict[str, Any], after: dict[str, Any] | None, key: bytes | None) -> Entry:
        """Return the entry that takes back the line as it was, and adds it as it is, unless it was deleted."""
        if after and self._is_void(after):
            return self._void(after, key)
        if not self._is_whole_row(before):
            raise NotABasket(f"its 'before' lacks {self._items}: {_LOG_WHOLE_ROWS}")
        net: NetQuantities = {}
        counted = [(row, sign) for row, sign in ((before, -1), (after, 1)) if row and self._counts(row)]
        for row, sign in counted:
            for label, amount in self._net_quantities(row, self._listed_items(row)).items():
                net[label] = net.get(label, 0) + sign * amount
        if not counted:
            raise PassedOver("by --only")
        if after is None and not any(net.values()):
            # The item can be in the primary key, with 0 as the quantity's filler.
            raise NotABasket(f"its 'before' has 0 for {self._quantity}. If the line had more, {_LOG_WHOLE_ROWS}")
        entry = self._line(counted[-1][0], key, net)
        if len(counted) > 1:
            self._check_not_moved(self._basket(before, key, []), entry[0])
        return entry

    def _counts(self, row: dict[str, Any]) -> bool:
        return not self._is_void(row) and not self._failed_test(row)

    def _is_whole_row(self, row: dict[str, Any]) -> bool:
        """Return whether a `before` has the row's items, and so is more than its primary key."""
        return any(item is not MISSING and not _is_filler(item) for item in self._items.listed(row))

    @staticmethod
    def _check_not_moved(before: dict[str, Any], after: dict[str, Any]) -> None:
        """Raise `NotABasket` if an update changes the receipt that a row is of. An entry can change only one."""
        for name, what in ((RECEIPT, "receipt"), (SEGMENT, "segment")):
            if as_written(before.get(name) or "") != as_written(after.get(name) or ""):
                raise NotABasket(f"the update moves its row to another {what}, so the row stays counted where it was")

    def _listed_items(self, row: Any) -> list[Any]:
        """Return the values at the items' path. Raise `NotABasket` if a placeholder stands for them."""
        try:
            items = super()._listed_items(row)
        except NotABasket:  # the path may lead into the placeholder
            if not any(map(_is_unavailable, row.values())):
                raise
            items = [_UNAVAILABLE]
        if _is_unavailable(items) or (self._quantity and _is_unavailable(self._quantity.values(row))):
            raise NotABasket(f"Debezium left out its {self._items} as large and unchanged: {_LOG_WHOLE_ROWS}")
        return items

    def _time(self, value: Any) -> Any:
        """Tell days, milliseconds, microseconds and nanoseconds apart by size. From 1980 to 9999 they do not overlap.

        Debezium writes a column that has no time zone as if its times were in UTC, so they are read in --timezone.
        """
        if type(value) is not int or self._time_format.format:
            return super()._time(value)
        for time_ms in (value, value // 1000, value // 1_000_000, value * DAY_MS if value < _MOST_DAYS else 0):
            if EARLIEST_TIME_MS <= time_ms <= LATEST_TIME_MS:
                is_utc = self._columns[TIME].keys[-1] in _EVENT_TIMES
                return super()._time(_EPOCH.replace(tzinfo=UTC if is_utc else None) + timedelta(milliseconds=time_ms))
        return value


def _operation(event: Any) -> str:
    """Return what an event did to its row. Raise `PassedOver` if it is of no row, or `NotABasket` if it is no event."""
    if type(event) is dict and event:
        op = event.get("op")
        if op in _ROW_CHANGES:
            return str(op)
        if op in _OTHER_CHANGES or event.keys() <= _EVENT_TIMES or event.keys() & _OTHER_EVENT_KEYS:
            raise PassedOver(_NOT_A_CHANGE)
    raise NotABasket("it has no 'op' of Debezium's: if the connector unwraps its events, leave out --envelope")


def _row_in(event: dict[str, Any], side: str, scales: dict[str, Any]) -> dict[str, Any]:
    """Return the row `before` or `after`, with its decimal numbers decoded. It is empty if the event has none."""
    row = from_json_text(event.get(side))
    if type(row) is not dict:
        return {}
    for name, value in row.items():
        if name in scales:
            row[name] = _as_decimal(value, scales[name], value)
        elif type(value) is dict and value.keys() == {"scale", "value"}:  # a column whose scale is not fixed
            row[name] = _as_decimal(value["value"], value["scale"], value)
    return row


def _view(event: dict[str, Any], row: dict[str, Any]) -> dict[str, Any]:
    """Return what paths start at: the row's columns, and behind them the event, with the row as its `after`."""
    event = {**event, "after": row}
    return {"payload": event, **event, **row}


def _decimal_scales(record: dict[str, Any]) -> dict[str, Any]:
    """Return the number of decimal places of each decimal column, by the schema that came with an event."""
    return {
        str(column.get("field")): column["parameters"].get("scale")
        for column in _SCHEMA_COLUMNS.values(record)
        if type(column) is dict and column.get("name") == _DECIMAL_TYPE and type(column.get("parameters")) is dict
    }


def _as_decimal(unscaled: Any, scale: Any, otherwise: Any) -> Any:
    """Return the number whose digits are a big-endian integer, as bytes or in base64, or `otherwise` if it is not."""
    if type(unscaled) in (str, bytes):
        with suppress(ValueError, TypeError, ArithmeticError):
            data = base64.b64decode(unscaled, validate=True) if type(unscaled) is str else unscaled
            return Decimal(f"{int.from_bytes(data, signed=True)}E{-int(scale)}")
    return otherwise


def _is_filler(value: Any) -> bool:
    """Return whether a value is its type's zero, which Debezium gives for a column that is not logged."""
    return value in (None, "", 0, "{}", "AA==") or str(value).startswith("1970-01-01")


def _is_unavailable(value: Any) -> bool:
    if type(value) is list:
        return value == _UNAVAILABLE_NUMBERS or any(map(_is_unavailable, value))
    return isinstance(value, str | bytes | UUID) and bool(_UNAVAILABLE_TEXT.search(str(value)))
