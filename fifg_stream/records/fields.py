"""Applies the user's field paths, which turn a decoded record of any shape into a basket in our own shape."""

from typing import Any

from fifg_stream.model.columns import BASKET_COLUMNS, TIME
from fifg_stream.parsing.quantities import is_sale
from fifg_stream.parsing.settings import FieldPaths
from fifg_stream.records.rejects import NotABasket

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
