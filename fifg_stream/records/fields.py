"""Applies the user's options, which turn a decoded record of any shape into an entry in our own shape."""

from datetime import date, datetime, time
from functools import lru_cache
from typing import Any

import msgpack

from fifg_stream.model.columns import BASKET_COLUMNS, RECEIPT, TIME
from fifg_stream.model.receipts import MAX_QUANTITY, ONE_UNIT, Action
from fifg_stream.model.times import epoch_ms
from fifg_stream.parsing.quantities import parse_quantity
from fifg_stream.parsing.settings import FieldPaths, TimeFormat
from fifg_stream.records.conditions import ValueTest, as_written, value_tests
from fifg_stream.records.decoders import Decoders
from fifg_stream.records.ids import id_in_key, without_schema
from fifg_stream.records.paths import MISSING, FieldPath
from fifg_stream.records.rejects import NotABasket, WrongShape
from fifg_stream.records.values import as_plain, as_whole
from fifg_stream.records.vocabulary import wrong_type_reason
from fifg_stream.text import plain_labels, quoted

NOTHING_SOLD = "nothing sold"

# A basket in our own shape, its action, and its items' quantities in millionths if they are needed.
Entry = tuple[Any, Action, list[int] | None]
NetQuantities = dict[str, int]  # in millionths, by the item's label

_parse_quantity = lru_cache(4096)(parse_quantity)


class PassedOver(Exception):
    """An entry does nothing, but is not rejected either. `reason` is one of a few, and `detail` is about this entry."""

    def __init__(self, reason: str, detail: str = "") -> None:
        self.reason = reason
        self.detail = detail or reason


class FieldMap:
    """Finds the entries in one batch's decoded records. A path that is not given is its own name.

    `found` gathers the paths of the columns and conditions that some record has had.
    """

    _NOT_A_NUMBER = "not a number"

    def __init__(self, paths: FieldPaths, time_format: TimeFormat, decoders: Decoders) -> None:
        self._paths = paths
        self._time_format = time_format
        self._decoders = decoders
        self._items = FieldPath(paths.items or "items")
        self._quantity = FieldPath(paths.quantity) if paths.quantity else None
        self._columns = {name: FieldPath(paths.columns.get(name, name)) for name in BASKET_COLUMNS}
        # In a feed that has its own shape, "receipt" may be on each line of a sale, and must not replace the others.
        if not paths.id_is_key and (paths.id or not paths.items):
            self._columns[RECEIPT] = FieldPath(paths.id or RECEIPT)
        self._id_is_key = paths.id_is_key
        self._items_are_ours = not (paths.items or paths.lines or paths.envelope)
        self._only, self._delete_when = value_tests(paths.only), value_tests(paths.delete_when)
        self.found: set[str] = set()

    def is_packed(self, record: Any) -> bool:
        """Return whether a record holds several entries under "baskets". Raise `NotABasket` if it must not."""
        if not (type(record) is dict and type(record.get("baskets")) is list and self._items.keys[0] not in record):
            return False
        if self._id_is_key and not self._paths.lines and len(record["baskets"]) != 1:
            raise NotABasket("it is a packed record, and under --id-field @key a record is one receipt")
        return True

    def tombstone(self, key: bytes | None) -> Entry:
        """Return the entry for a record that has no value. Raise `NotABasket` if it cannot be a void."""
        if not self._id_is_key:
            raise NotABasket("the record is a tombstone, which voids a receipt only under --id-field @key")
        return self._void({}, key)

    def entry(self, row: Any, key: bytes | None) -> Entry:
        """Return the entry that a record, or one part of a packed record, gives. Raise `NotABasket` or `PassedOver`."""
        if self._delete_when and self._is_void(row):
            return self._void(row, key)
        if self._only and (failed := self._failed_test(row)):
            raise self._not_wanted(row, failed)
        if type(row) is list and not self._paths.items:
            row = {"items": row}
        items = self._listed_items(row)
        if self._items_are_ours and not (type(row) is dict and type(row.get("items")) is list):
            return row, Action.WHOLE, None  # which the walker rejects
        if self._paths.lines:
            return self._line(row, key, self._net_quantities(row, items))
        if self._quantity and items:
            return self._whole(row, key, self._net_quantities(row, items))
        return self._basket(row, key, [item for item in items if item is not MISSING]), Action.WHOLE, None

    def _whole(self, row: Any, key: bytes | None, net: NetQuantities) -> Entry:
        if sold := [label for label, amount in net.items() if amount > 0]:
            return self._basket(row, key, sold), Action.WHOLE, None
        basket = self._basket(row, key, list(net))
        if not _has_id(basket):
            raise PassedOver(NOTHING_SOLD)
        # With no items at all it is an empty basket, which still replaces what the receipt held.
        return basket, Action.WHOLE, _within_limits(net)

    def _line(self, row: Any, key: bytes | None, net: NetQuantities) -> Entry:
        if not net:
            raise PassedOver("no item")
        return self._basket(row, key, list(net)), Action.LINE, _within_limits(net)

    def _void(self, row: Any, key: bytes | None) -> Entry:
        basket = self._basket(row, key, [])
        if not _has_id(basket):
            raise NotABasket(f"it voids a receipt, but has no {RECEIPT!r} to say which: see --id-field")
        return basket, Action.VOID, None

    def _is_void(self, row: Any) -> bool:
        return any(test.accepts(value) for test in self._delete_when for value in self._values_at(test.path, row))

    def _failed_test(self, row: Any) -> ValueTest | None:
        """Return the first test of --only that a row fails. A path that the row lacks counts as null."""
        for test in self._only:
            if not any(map(test.accepts, self._values_at(test.path, row) or [None])):
                return test
        return None

    @staticmethod
    def _not_wanted(row: Any, failed: ValueTest) -> PassedOver:
        values = failed.path.found(row)
        what = f"{quoted(as_written(values[0])[:40])} at" if values else "no"
        return PassedOver("by --only", f"it has {what} {failed.path}, which is where --only looks")

    def _values_at(self, path: FieldPath, row: Any) -> list[Any]:
        if values := path.found(row):
            self.found.add(path.text)
        return values

    def _listed_items(self, row: Any) -> list[Any]:
        """Return the values at the items' path, some of which may be `MISSING`. Raise `NotABasket` if all are."""
        if type(row) is list and any(
            type(part) is dict and type(part.get(self._items.keys[0])) is list for part in row
        ):
            raise NotABasket('it is a list of baskets: give each a record of its own, or put them under "baskets"')
        items = self._items.values(row) if self._items_are_ours else self._items.listed(row)
        if items and items.count(MISSING) == len(items):
            event = without_schema(row)
            is_event = not self._paths.envelope and type(event) is dict and "op" in event
            hint = ": if it is Debezium's event, pass --envelope debezium" if is_event else ""
            raise NotABasket(f"it has no {self._items}, which is where --items-field looks{hint}")
        return items

    def _net_quantities(self, row: Any, items: list[Any]) -> NetQuantities:
        """Return the sum of each item's quantities. Without --quantity-field, each mention of an item is one unit."""
        quantities = self._quantity.listed(row) if self._quantity and items else [1] * len(items)
        if len(items) != len(quantities):
            raise NotABasket(f"it does not have one {self._quantity} for each item")
        net: NetQuantities = {}
        for item, quantity in zip(items, quantities, strict=True):
            if label := item.strip() if type(item) is str else _label_of(item):
                amount = quantity * ONE_UNIT if type(quantity) is int else _parse_quantity(str(quantity).strip())
                if amount is None:
                    what = "missing" if quantity is MISSING else self._NOT_A_NUMBER
                    raise NotABasket(f"an item's {self._quantity} is {what}")
                if ".0" in label:  # "42.0" and 42 must be one item by now, since each item has one quantity
                    label = _plain_label(label)
                net[label] = net.get(label, 0) + amount
        return net

    def _basket(self, row: Any, key: bytes | None, items: list[Any]) -> dict[str, Any]:
        """Return the items in our own shape, with the row's columns and its id."""
        basket: dict[str, Any] = {"items": items}
        for name, path in self._columns.items():
            if values := self._values_at(path, row):
                if len(values) > 1 and any(value != values[0] for value in values):
                    raise NotABasket(f"its {path} has several values, and a basket has one {name}")
                basket[name] = self._time(values[0]) if name == TIME else values[0]
        if self._id_is_key:
            basket[RECEIPT] = id_in_key(key, self._decoders)
        elif self._paths.id and not _has_id(basket):
            raise NotABasket(f"it has no {self._columns[RECEIPT]}, which is where --id-field looks")
        return basket

    def _time(self, value: Any) -> Any:
        """Return a time as a msgpack timestamp if its type says that it is one, and otherwise as a number or text."""
        if isinstance(value, str | int | float | msgpack.Timestamp | None):
            return value
        if isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime.combine(value, time())
            return msgpack.Timestamp.from_unix_nano(epoch_ms(moment, self._time_format.zone) * 1_000_000)
        # The walker does not keep what is inside a map or a list, and the reason for a bad time quotes it.
        return as_plain(value)


def _has_id(basket: dict[str, Any]) -> bool:
    given = basket.get(RECEIPT)
    return bool(given.strip()) if type(given) is str else given is not None


def _label_of(item: Any) -> str:
    """Return the label of an item that is not text, or "" if it is null. Raise `NotABasket` if it cannot have one."""
    if item is None or item is MISSING:
        return ""
    item = as_whole(item)
    if isinstance(item, bool | float | bytes | list | dict | msgpack.ExtType | msgpack.Timestamp):
        raise NotABasket(WrongShape(wrong_type_reason("an item", item)))
    return str(as_plain(item))


@lru_cache(4096)
def _plain_label(text: str) -> str:
    return plain_labels([text])[0]


def _within_limits(net: NetQuantities) -> list[int]:
    return [min(max(amount, -MAX_QUANTITY), MAX_QUANTITY) for amount in net.values()]
