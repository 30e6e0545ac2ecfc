"""Tells from a sample of a column whether its cells are lists of items, and how they are written."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace

from fifg_stream.model.limits import MAX_LABEL_BYTES
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.cell_lists import HAS_KEYS, QUOTED, CellLists, inside_brackets, objects_in, split_rows
from fifg_stream.readers.tables.column_names import DETAIL_NAMES, ITEM_NAMES, QUANTITY_NAMES, is_named, rank

_SEPARATORS = ("\n", "\t", "|", ";", ",", " + ")
_QUOTED_ITEMS = re.compile(rf"(?:(?:{QUOTED})[,\s]*)+")
# The ways in which an item of a list may come with its quantity, each with whether every item must have it.
# `2 x tea` may stand beside a bare `tea`, while `tea x 2` and `tea (2)` may as well be sizes.
_WITH_QUANTITY = {
    re.compile(r"(?P<count>-?\d{1,6}(?:\.\d+)?) ?[xX\u00d7] (?P<item>\D.*)"): False,
    re.compile(r"(?P<item>.*\D) [xX\u00d7](?P<count>-?\d{1,6}(?:\.\d+)?)"): False,
    re.compile(r"(?P<item>.+) [xX\u00d7] ?(?P<count>-?\d{1,6}(?:\.\d+)?)"): True,
    re.compile(r"(?P<item>.+)\((?P<count>-?\d{1,3})\)"): True,
}
_OBJECT_ITEM_NAMES = [*ITEM_NAMES, "name|title", "id|code"]
_SAMPLE_CELLS = 2000
_MANY_CELLS = 200  # a shop's few names, such as `milk chocolate` and `chocolate milk`, can look like lists by chance


def with_quantities(lists: CellLists, cells: list[str]) -> CellLists:
    """Return the lists with the form of their quantities, if all items have one or an item comes with several."""
    if lists.item_key or any(map(HAS_KEYS.match, cells[:_SAMPLE_CELLS])):
        return lists
    parts = {part for row in split_rows(filter(None, cells[:_SAMPLE_CELLS]), lists) for part in row}
    parts = {part for part in parts if 0 < len(part) <= MAX_LABEL_BYTES}
    for pattern, is_on_all in _WITH_QUANTITY.items():
        matches = {part: pattern.fullmatch(part) for part in parts}
        items = {match["item"] if match else part for part, match in matches.items()}
        if (parts and all(matches.values())) or (not is_on_all and len(items) < len(parts)):
            return replace(lists, with_quantity=pattern)
    return lists


def bracketed_lists(cells: Iterable[str], separator: str | None = None) -> CellLists | None:
    """Return how to split a column, if most of its cells are lists in brackets. `{A1}` alone may be just an id."""
    filled = [cell for cell in cells if cell][:_SAMPLE_CELLS]
    insides = [inside for inside in map(inside_brackets, filled) if inside is not None]
    text = " ".join(insides)
    has_quotes = any(map(_QUOTED_ITEMS.fullmatch, insides))
    if 2 * len(insides) <= len(filled) and not has_quotes:
        return None
    if any(inside.startswith(("'", '"')) for inside in insides) or any(map(HAS_KEYS.match, filled)):
        return CellLists(separator or ",", True, *_object_keys(filled))
    separator = separator or next((mark for mark in ",;|" if mark in text), None)
    if separator is None and any(len(inside.split()) > 1 for inside in insides):
        are_numbers = all(word.removesuffix(".").isdecimal() for word in text.split())
        separator = " " if are_numbers else likely_separator(list(map(str.strip, insides)), are_whole_baskets=True)
    return CellLists(separator or ",", in_brackets=True) if separator or "" in insides else None


def _object_keys(cells: list[str]) -> tuple[str | None, str | None]:
    """Return the keys of the item and the quantity, if the cells hold objects. The item's is one that most fill in."""
    n_filled = Counter[str]()
    for cell in filter(HAS_KEYS.match, cells):
        with suppress(ValueError, AttributeError):
            for line in objects_in(cell):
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
    has_many = len(distinct) >= _MANY_CELLS
    for separator in _SEPARATORS:
        if any(separator in cell for cell in distinct):
            parts = _Parts(split_rows(distinct, with_quantities(CellLists(separator), distinct)))
            is_sure = parts.share_split > 1 / 4 and parts.share_moving > 1 / 2 and (has_many or separator != " + ")
            # Names with commas come again and again, and whole baskets seldom do.
            is_usual = parts.share_split > 1 / 3 and (separator != "," or 4 * len(distinct) > len(cells))
            is_likely = parts.share_moving > 1 / 4 or (is_usual and (parts.n_split > 1 or parts.share_shared > 0))
            if is_sure or (are_whole_baskets and is_likely):
                return separator
    if not (any(" " in cell for cell in distinct) and (are_whole_baskets or has_many)):
        return None
    # Words change places in names too, but few come first in one name and last in another.
    words = _Parts(list(map(str.split, distinct)))
    if not are_whole_baskets and len({len(cell.split()) for cell in distinct}) == 1:  # as with codes such as `11 32`
        return None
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
