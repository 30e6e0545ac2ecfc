"""A feed's own records, put into our shape by the paths that the user names."""

from typing import Any

from fifg_stream.model.columns import BASKET_COLUMNS
from fifg_stream.parsing.dates import BadTime, time_ms
from fifg_stream.parsing.quantities import is_sale
from fifg_stream.parsing.settings import FieldPaths, TimeFormat

_MISSING: Any = object()


class WrongShape(str):
    """A reason for a reject that says that the entry does not have the shape of a basket at all."""


class NotABasket(Exception):
    """Why not."""


class NoSale(Exception):
    """A receipt of returns only. It is no basket, and no fault either."""


class FieldMap:
    def __init__(self, fields: FieldPaths, clock: TimeFormat) -> None:
        self._fields = fields
        self._clock = clock
        self._items = (fields.items or "items").split(".")
        self._quantities = fields.quantity.split(".") if fields.quantity else None
        self._context = {role: fields.columns.get(role, role).split(".") for role in BASKET_COLUMNS}
        self._unmet = set(fields.columns)

    def warnings(self) -> list[str]:
        """Given once. A basket need have no time or segment, so a slip in those paths would pass unseen."""
        unmet, self._unmet = sorted(self._unmet), set()
        return [f"No record so far has {self._fields.columns[role]!r}: check --{role}-field." for role in unmet]

    def is_packed(self, record: Any) -> bool:
        return type(record) is dict and type(record.get("baskets")) is list and self._items[0] not in record

    def basket(self, entry: Any) -> Any:
        if type(entry) is list and not self._fields.items:
            return entry
        if type(entry) is list and any(type(part) is dict and type(part.get(self._items[0])) is list for part in entry):
            raise NotABasket('it is a list of baskets: give each a record of its own, or put them under "baskets"')
        items = _values(entry, self._items)
        if items and all(item is _MISSING for item in items):
            raise NotABasket(f"it has no {'.'.join(self._items)!r}, which is where --items-field looks")
        if not self._fields.items and type(entry.get("items")) is not list:
            return entry
        if self._quantities and items:
            items = self._sold(items, _values(entry, self._quantities))
        basket: dict[str, Any] = {"items": [item for item in items if item is not _MISSING]}
        for role, path in self._context.items():
            if found := [value for value in _values(entry, path) if value is not _MISSING]:
                if any(value != found[0] for value in found):
                    raise NotABasket(f"its {'.'.join(path)!r} has several values, and a basket has one {role}")
                basket[role] = self._time(found[0]) if role == "time" else found[0]
                self._unmet.discard(role)
        return basket

    def _sold(self, items: list[Any], quantities: list[Any]) -> list[Any]:
        path, sold = self._fields.quantity, []
        if len(items) != len(quantities):
            raise NotABasket(f"it does not have one {path!r} for each item")
        for item, quantity in zip(items, quantities, strict=True):
            if item is _MISSING or item is None:
                continue
            if (verdict := quantity > 0 if type(quantity) is int else is_sale(str(quantity).strip())) is None:
                raise NotABasket(f"an item's {path!r} is {'missing' if quantity is _MISSING else 'not a number'}")
            if verdict:
                sold.append(item)
        if not sold:
            raise NoSale
        return sold

    def _time(self, value: Any) -> Any:
        try:
            return time_ms(str(value).strip(), self._clock) if self._clock.format and value is not None else value
        except BadTime as bad:
            raise NotABasket(str(bad)) from None


def _values(value: Any, path: list[str]) -> list[Any]:
    """What lies at the end of a path, through any lists on the way."""
    found = value if type(value) is list else [value]
    for key in path:
        steps, found = found, []
        for step in steps:
            if type(inner := step.get(key, _MISSING) if type(step) is dict else _MISSING) is list:
                found += inner
            else:
                found.append(inner)
    return found
