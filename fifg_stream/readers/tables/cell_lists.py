"""Cells that hold a list of items, such as `tea;jam` or `['tea', 'jam']`, and how to split them."""

import ast
import csv
import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from warnings import catch_warnings

from fifg_stream.parsing.quantities import parse_quantity
from fifg_stream.text import label_of

_SEPARATORS = ("\n", "\t", "|", ";", ",", " + ")
# A list as JSON, Python, numpy, PostgreSQL, Spark or R writes it.
_BRACKETED = re.compile(r"(?:frozenset\((?=\{))?(?:\[(.*)\]|\{(.*)\}\)?|c?\((.*)\))", re.DOTALL)
QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({QUOTED}|[^()]{{0,50}})\)")
HAS_KEYS = re.compile(rf"\[?\s*\{{\s*(?:{QUOTED}|\d+)\s*:")
START_OF_LIST = re.compile(r"""[\[{(]\s*['"{].*[^\]})]|[\[{][^\]}]*|\[\s*\{.*\}""", re.DOTALL)
_NULLS = {"None", "null", "NULL", "nan"}


@dataclass(frozen=True)
class CellLists:
    """How the cells of a column hold their items."""

    separator: str
    in_brackets: bool = False
    item_key: str | None = None  # if a list holds objects, the key that has the item
    quantity_key: str | None = None
    with_quantity: re.Pattern[str] | None = None  # how an item's text includes its quantity, if it may

    def split(self, cell: str) -> list[str]:
        """Return a cell's items, which are not yet trimmed. Raise `ValueError` with the cause if it is a bad list."""
        parts = self._parts(cell)
        if self.with_quantity is None:
            return parts
        matches = ((self.with_quantity.fullmatch(part.strip()), part) for part in parts)
        return _with_net_above_zero((match["item"], match["count"]) if match else (part, 1) for match, part in matches)

    def _parts(self, cell: str) -> list[str]:
        if self.in_brackets and (inside := inside_brackets(cell)) is not None:
            return self._bracketed_items(cell, inside)
        if self.in_brackets and START_OF_LIST.fullmatch(cell):
            raise ValueError("is a list that is never closed")
        if self.in_brackets:
            return [cell]
        if '"' in cell and len(self.separator) == 1:
            with suppress(csv.Error):  # the quotes were only part of a name
                return next(csv.reader([cell], delimiter=self.separator, skipinitialspace=True, strict=True))
        return cell.split(None if self.separator == " " else self.separator)

    def _bracketed_items(self, cell: str, inside: str) -> list[str]:
        if HAS_KEYS.match(cell):
            return self._sold_items(cell)
        mark = re.escape(self.separator)
        inside = _NUMPY_SCALAR.sub(r"\1", inside) if "np." in inside else inside
        items = []
        for quoted, bare in re.findall(rf"({QUOTED})|([^{mark}\s][^{mark}]*)", inside):
            if quoted:
                items.append(_decoded(quoted) if "\\" in quoted else quoted[1:-1])
            elif bare.startswith("..."):
                raise ValueError("is a list that was shortened for printing")
            elif bare.startswith(("[", "{", "('", '("', "'", '"')) or (bare[0] == "(" and ")" not in bare):
                raise ValueError("is not a plain list of items")
            elif bare.strip() not in _NULLS:
                items.append(bare)
        return items

    def _sold_items(self, cell: str) -> list[str]:
        """Return the items with a quantity above zero, in a list of objects or in a map from item to quantity."""
        objects = objects_in(cell)
        if self.item_key is not None and all(isinstance(line, dict) and self.item_key in line for line in objects):
            lines = [(line[self.item_key], line.get(self.quantity_key, 1)) for line in objects]
        elif self.item_key is None and cell.startswith("{") and isinstance(objects[0], dict):
            lines = list(objects[0].items())
        else:
            raise ValueError(f"has an object with no {self.item_key or 'sku, product or name'}")
        return _with_net_above_zero(lines)


def _with_net_above_zero(lines: Iterable[tuple[Any, Any]]) -> list[str]:
    """Return the items that were sold, given pairs of an item and a quantity. Raise `ValueError` at any other pair."""
    net = Counter[str]()
    for item, quantity in lines:
        amount = parse_quantity(str(quantity))
        if amount is None or not isinstance(item, str | int | float | None) or isinstance(item, bool):
            raise ValueError("does not have items with their quantities")
        net[label_of(item)] += amount
    return list(+net)


def inside_brackets(cell: str) -> str | None:
    """Return what is between a list's brackets, or None unless one pair holds the whole cell, unlike `[A] tea [2]`."""
    match = _BRACKETED.fullmatch(cell)
    if not match:
        return None
    inside = match[match.lastindex or 0]
    opening, closing = ("[]", "{}", "()")[(match.lastindex or 1) - 1]
    if closing in inside:
        marks = (mark for mark in re.sub(QUOTED, "", inside) if mark in (opening, closing))
        if min(accumulate(1 if mark == opening else -1 for mark in marks), default=0) < 0:
            return None
    return inside


def _decoded(text: str) -> Any:
    """Return the value of JSON or of a Python literal. Raise `ValueError` if the text is neither."""
    for decode in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), catch_warnings(action="ignore"):
            value = decode(text)
            json.dumps(value, ensure_ascii=False).encode()  # fails for half of a surrogate pair
            return value
    raise ValueError("is neither JSON nor a Python list")


def objects_in(cell: str) -> list[Any]:
    """Return the objects of a cell that has one, or a list of them. Raise `ValueError` if it cannot be decoded."""
    value = _decoded(cell)
    return value if isinstance(value, list) else [value]


def split_rows(cells: Iterable[str], lists: CellLists) -> list[list[str]]:
    """Return the trimmed items of each cell of a sample. A bad or empty list is left whole."""
    rows = []
    for cell in cells:
        items = []
        with suppress(ValueError):
            items = [item.strip() for item in lists.split(cell)]
        rows.append(items or [cell])
    return rows
