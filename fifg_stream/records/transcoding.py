"""Rewrites a batch of records as msgpack in our own shapes, so that one walker reads every format and shape.

Each record is decoded, and the user's field paths then find the basket in it.
"""

from collections.abc import Sequence
from typing import Any

import msgpack

from fifg_stream.model.columns import BASKET_COLUMNS, TIME
from fifg_stream.parsing.quantities import is_sale
from fifg_stream.parsing.settings import FieldPaths
from fifg_stream.records.decoders import MSGPACK, decoder_for
from fifg_stream.records.rejects import TOO_DEEP, NotABasket
from fifg_stream.records.walker import WHOLE_RECORD

_MISSING: Any = object()


class NoSale(Exception):
    """A receipt has only returns. It is not a basket, but it is not rejected either."""


class FieldMap:
    """Finds a basket's items, quantities and columns in a decoded record. A path that is not given is its own name."""

    def __init__(self, paths: FieldPaths) -> None:
        self._paths = paths
        self._item_keys = (paths.items or "items").split(".")
        self._column_keys = {name: paths.columns.get(name, name).split(".") for name in BASKET_COLUMNS}
        self._columns_not_seen = set(paths.columns)

    def warnings(self) -> list[str]:
        """Return a warning for each column's path that no record has had. Later calls return none.

        A basket need not have a value in any column, so a mistake in such a path would otherwise pass unseen.
        """
        names = sorted(self._columns_not_seen)
        self._columns_not_seen.clear()
        return [f"No record so far has {self._paths.columns[name]!r}: check --{name}-field." for name in names]

    def is_packed(self, record: Any) -> bool:
        """Return whether a record holds several entries under "baskets"."""
        return type(record) is dict and type(record.get("baskets")) is list and self._item_keys[0] not in record

    def basket(self, entry: Any) -> Any:
        """Return an entry in our own shape. Raise `NotABasket` if the paths do not fit it, or `NoSale`."""
        if type(entry) is list:
            if not self._paths.items:
                return entry
            if any(type(part) is dict and type(part.get(self._item_keys[0])) is list for part in entry):
                raise NotABasket('it is a list of baskets: give each a record of its own, or put them under "baskets"')
        items = _values_at(entry, self._item_keys)
        if items and all(item is _MISSING for item in items):
            raise NotABasket(f"it has no {'.'.join(self._item_keys)!r}, which is where --items-field looks")
        if not self._paths.items and type(entry.get("items")) is not list:
            return entry  # which the walker rejects
        if self._paths.quantity and items:
            items = _sold(items, entry, self._paths.quantity)
        basket: dict[str, Any] = {"items": [item for item in items if item is not _MISSING]}
        for name, keys in self._column_keys.items():
            if values := [value for value in _values_at(entry, keys) if value is not _MISSING]:
                if any(value != values[0] for value in values):
                    raise NotABasket(f"its {'.'.join(keys)!r} has several values, and a basket has one {name}")
                # The walker does not keep what is inside a map or a list, and the reason for a bad time quotes it.
                is_text = name == TIME and not isinstance(values[0], int | float | None)
                basket[name] = str(values[0]) if is_text else values[0]
                self._columns_not_seen.discard(name)
        return basket


def _sold(items: list[Any], entry: Any, quantity_path: str) -> list[Any]:
    """Return the items whose quantity in the entry is above zero. Raise `NoSale` if there are none."""
    quantities = _values_at(entry, quantity_path.split("."))
    if len(items) != len(quantities):
        raise NotABasket(f"it does not have one {quantity_path!r} for each item")
    sold = []
    for item, quantity in zip(items, quantities, strict=True):
        if item is _MISSING or item is None:
            continue
        is_sold = quantity > 0 if type(quantity) is int else is_sale(str(quantity).strip())
        if is_sold is None:
            raise NotABasket(f"an item's {quantity_path!r} is {'missing' if quantity is _MISSING else 'not a number'}")
        if is_sold:
            sold.append(item)
    if not sold:
        raise NoSale
    return sold


def _values_at(entry: Any, keys: list[str]) -> list[Any]:
    """Return the values at the end of a path, which may pass through lists. A branch that lacks a key is `_MISSING`."""
    values = entry if type(entry) is list else [entry]
    for key in keys:
        parents, values = values, []
        for parent in parents:
            child = parent.get(key, _MISSING) if type(parent) is dict else _MISSING
            values += child if type(child) is list else (child,)
    return values


class TranscodedBatch:
    """A batch of records after decoding and field paths. `values` has each record as msgpack.

    An entry that is not a basket is replaced by an empty basket, so that the others keep their places. It is noted in
    `problems` or `no_sales`, under its record's number in the batch and its index in that record.
    """

    def __init__(self, originals: Sequence[Any], field_map: FieldMap | None) -> None:
        self._originals = originals
        self._original_entries: dict[int, list[Any]] = {}  # of each packed record that field paths have changed
        # Text that is not UTF-8 is let through, so that it costs only its own basket. A huge number becomes text.
        self._packer = msgpack.Packer(default=str, unicode_errors="surrogatepass")
        self.problems: dict[tuple[int, int], str] = {}
        self.no_sales: list[tuple[int, int]] = []
        self.values: list[bytes] = list(originals)
        for number, value in enumerate(originals):
            try:
                decoder = decoder_for(value)
                if field_map:
                    self.values[number] = self._pack(self._reshaped(number, decoder.decode(value), field_map))
                elif decoder is not MSGPACK:
                    self.values[number] = self._pack(decoder.decode(value))
            except (NotABasket, RecursionError) as error:
                self.problems[number, WHOLE_RECORD] = error.args[0] if isinstance(error, NotABasket) else TOO_DEEP
                self.values[number] = self._pack([])

    def original_entry(self, number: int, index: int, transcoded: bytes) -> bytes:
        """Return an entry of a packed record as it was sent, given the msgpack that it became."""
        try:
            if number in self._original_entries:
                transcoded = self._pack(self._original_entries[number][index])
            return decoder_for(self._originals[number]).from_msgpack(transcoded)
        except (NotABasket, ValueError, RecursionError):
            return b""  # it is nested too deeply to write, and the whole record for each such entry would be a flood

    def _pack(self, record: Any) -> Any:
        try:
            return self._packer.pack(record)
        except ValueError:  # the packer accepts every type and all text, so only its limit on nesting is left
            raise NotABasket(TOO_DEEP) from None

    def _reshaped(self, number: int, record: Any, field_map: FieldMap) -> Any:
        """Return a decoded record in one of our own shapes."""

        def basket(index: int, entry: Any) -> Any:
            try:
                return field_map.basket(entry)
            except NotABasket as error:
                self.problems[number, index] = error.args[0]
            except NoSale:
                self.no_sales.append((number, index))
            return []

        if not field_map.is_packed(record):
            return basket(WHOLE_RECORD, record)
        self._original_entries[number] = record["baskets"]
        return {"baskets": [basket(index, entry) for index, entry in enumerate(record["baskets"])]}
