"""Cells that hold a list of items, such as `tea;jam` or `['tea', 'jam']`: how to recognise them and split them."""

import ast
import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from fifg_stream.parsing.quantities import parse_quantity
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.column_names import DETAIL_NAMES, ITEM_NAMES, QUANTITY_NAMES, is_named, rank
from fifg_stream.text import label_of

_SEPARATORS = ("\n", "\t", "|", ";", ",", " + ")
# A list as JSON, Python, numpy, PostgreSQL, Spark or R writes it.
_BRACKETED = re.compile(r"(?:frozenset\((?=\{))?(?:\[(.*)\]|\{(.*)\}\)?|c?\((.*)\))", re.DOTALL)
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_QUOTED}|[^)]*)\)")
_HAS_KEYS = re.compile(rf"\[?\s*\{{\s*(?:{_QUOTED}|\d+)\s*:")
# The ways in which an item of a list may come with its quantity: `2 x tea`, `tea x2` and `tea (2)`.
_WITH_QUANTITY = [
    re.compile(r"(?P<count>-?\d+(?:\.\d+)?) ?[xX\u00d7] (?P<item>.+)"),
    re.compile(r"(?P<item>.+?) [xX\u00d7] ?(?P<count>-?\d+(?:\.\d+)?)"),
    re.compile(r"(?P<item>.+?) ?\((?P<count>-?\d{1,3})\)"),
]
_NULLS = {"None", "null", "NULL", "nan"}
_OBJECT_ITEM_NAMES = [*ITEM_NAMES, "name|title", "id|code"]
_SAMPLE_CELLS = 2000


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

    def fitted_to(self, cells: list[str]) -> CellLists:
        """Return the same with the form of its quantities, if all items have one, or some come with different ones."""
        parts = {part for row in split_rows(filter(None, cells[:_SAMPLE_CELLS]), self) for part in row}
        for pattern in _WITH_QUANTITY:
            items = [match["item"] if (match := pattern.fullmatch(part)) else part for part in parts]
            if len(set(items)) < len(items) or (parts and all(map(pattern.fullmatch, parts))):
                return replace(self, with_quantity=pattern)
        return self

    def _parts(self, cell: str) -> list[str]:
        if self.in_brackets and (inside := _inside_brackets(cell)) is not None:
            return self._bracketed_items(cell, inside)
        if self.in_brackets and cell.startswith(("[", "{")):
            raise ValueError("is a list that is never closed")
        if self.in_brackets:
            return [cell]
        if '"' in cell and len(self.separator) == 1:
            with suppress(csv.Error):  # the quotes were only part of a name
                return next(csv.reader([cell], delimiter=self.separator, skipinitialspace=True, strict=True))
        return cell.split(None if self.separator == " " else self.separator)

    def _bracketed_items(self, cell: str, inside: str) -> list[str]:
        if _HAS_KEYS.match(cell):
            return self._sold_items(_decoded(cell))
        mark = re.escape(self.separator)
        inside = _NUMPY_SCALAR.sub(r"\1", inside) if "np." in inside else inside
        items = []
        for quoted, bare in re.findall(rf"({_QUOTED})|([^{mark}\s][^{mark}]*)", inside):
            if quoted:
                items.append(_decoded(quoted) if "\\" in quoted else quoted[1:-1])
            elif bare.startswith("..."):
                raise ValueError("is a list that was shortened for printing")
            elif bare.startswith(("[", "{", "('", '("', "'", '"')) or (bare[0] == "(" and ")" not in bare):
                raise ValueError("is not a plain list of items")
            elif bare.strip() not in _NULLS:
                items.append(bare)
        return items

    def _sold_items(self, value: Any) -> list[str]:
        """Return the items with a quantity above zero, in a list of objects or in a map from item to quantity."""
        objects = _as_objects(value)
        if self.item_key is not None and all(isinstance(line, dict) and self.item_key in line for line in objects):
            lines = [(line[self.item_key], line.get(self.quantity_key, 1)) for line in objects]
        elif isinstance(value, dict) and self.item_key is None:
            lines = list(value.items())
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


def _inside_brackets(cell: str) -> str | None:
    match = _BRACKETED.fullmatch(cell)
    return match[match.lastindex or 0] if match else None


def _decoded(text: str) -> Any:
    """Return the value of JSON or of a Python literal. Raise `ValueError` if the text is neither."""
    for decode in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = decode(text)
            json.dumps(value, ensure_ascii=False).encode()  # fails for half of a surrogate pair
            return value
    raise ValueError("is neither JSON nor a Python list")


def _as_objects(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def bracketed_lists(cells: Iterable[str], separator: str | None = None) -> CellLists | None:
    """Return how to split a column, if most of its cells are lists in brackets. `{A1}` alone may be just an id."""
    filled = [cell for cell in cells if cell][:_SAMPLE_CELLS]
    insides = [inside for inside in map(_inside_brackets, filled) if inside is not None]
    text = " ".join(insides)
    has_quotes = any(inside.startswith(("'", '"')) for inside in insides)
    if 2 * len(insides) <= len(filled) and not has_quotes:
        return None
    if has_quotes or any(map(_HAS_KEYS.match, filled)):
        return CellLists(separator or ",", True, *_object_keys(filled))
    separator = separator or next((mark for mark in ",;|" if mark in text), None)
    if separator is None and any(len(inside.split()) > 1 for inside in insides):
        are_numbers = all(word.removesuffix(".").isdecimal() for word in text.split())
        separator = " " if are_numbers else likely_separator(list(map(str.strip, insides)), are_whole_baskets=True)
    return CellLists(separator or ",", in_brackets=True) if separator or "" in insides else None


def _object_keys(cells: list[str]) -> tuple[str | None, str | None]:
    """Return the keys of the item and the quantity, if the cells hold objects. The item's is one that most fill in."""
    n_filled = Counter[str]()
    for cell in filter(_HAS_KEYS.match, cells):
        with suppress(ValueError, AttributeError):
            for line in _as_objects(_decoded(cell)):
                n_filled.update(str(key) for key, value in line.items() if value not in (None, ""))
    ranks = {key: rank(key, _OBJECT_ITEM_NAMES) for key in n_filled if not is_named(key, DETAIL_NAMES)}
    items = sorted((-n_filled[key], place, key) for key, place in ranks.items() if place is not None)
    # In `{"item1": 2, "item2": 1}` the keys are the items themselves.
    item_key = next((key for *_, key in items if not shapes.all_have_digits([key])), None)
    return item_key, next((key for key in n_filled if is_named(key, QUANTITY_NAMES)), None)


def likely_separator(cells: Collection[str], *, are_whole_baskets: bool) -> str | None:
    """Return the text between the items, if the cells seem to be lists and not the names of products.

    The parts of a list change places from cell to cell, while in `latte, large` and `mocha, large` they do not. Less
    evidence is needed if each cell would be a whole basket, since baskets of one item show nothing.
    """
    distinct = list(dict.fromkeys(filter(None, cells)))[:_SAMPLE_CELLS]
    for separator in _SEPARATORS:
        if any(separator in cell for cell in distinct):
            parts = _Parts(split_rows(distinct, CellLists(separator).fitted_to(distinct)))
            is_sure = parts.share_split > 1 / 4 and parts.share_moving > 1 / 2
            # Names come again and again, and whole baskets seldom do.
            seldom_repeat = 4 * len(distinct) > len(cells) and parts.share_split > 1 / 3
            is_likely = parts.share_moving > 1 / 4 or (seldom_repeat and (parts.n_split > 1 or parts.share_shared > 0))
            if is_sure or (are_whole_baskets and is_likely):
                return separator
    if not any(" " in cell for cell in distinct):
        return None
    # Words change places in names too, but few come first in one name and last in another.
    words = _Parts(list(map(str.split, distinct)))
    if shapes.all_have_digits(words.places):
        is_list = words.share_moving > (0 if are_whole_baskets else 1 / 2)
    else:
        is_list = words.share_at_both_ends >= (2 / 5 if are_whole_baskets else 2 / 3)
    return " " if is_list else None


class _Parts:
    """Where the parts of some cells are, once the cells have been split."""

    def __init__(self, lists: list[list[str]]) -> None:
        self.places = defaultdict[str, list[int]](list)
        for parts in lists:
            for place, part in enumerate(parts):
                self.places[part].append(place)
        self.n_split = sum(len(parts) > 1 for parts in lists)
        self.share_split = self.n_split / len(lists)
        self.share_shared = self._share(part for part, places in self.places.items() if len(places) > 1)
        self.share_moving = self._share(part for part, places in self.places.items() if len(set(places)) > 1)
        at_both_ends = {parts[0] for parts in lists} & {parts[-1] for parts in lists}
        self.share_at_both_ends = self._share(part for part in at_both_ends if len(self.places[part]) > 1)

    def _share(self, parts: Iterable[str]) -> float:
        """Return the share of all the mentions that some parts have."""
        return sum(len(self.places[part]) for part in parts) / sum(map(len, self.places.values()))


def split_rows(cells: Iterable[str], lists: CellLists) -> list[list[str]]:
    """Return the trimmed items of each cell of a sample. A bad or empty list is left whole."""
    rows = []
    for cell in cells:
        items = []
        with suppress(ValueError):
            items = [item.strip() for item in lists.split(cell)]
        rows.append(items or [cell])
    return rows
