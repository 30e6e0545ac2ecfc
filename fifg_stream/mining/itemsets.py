"""Itemsets with their values, in arrays, and the order that results come in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fifg_stream.model.arrays import Bools, Floats, Ids, Longs

NO_ITEM = -1


def narrowest(ids: Ids) -> Any:
    """The type for itemsets of these ids. Writing a large result costs more than finding it, so size matters."""
    return np.int16 if ids.max(initial=0) < 1 << 15 else np.int32


@dataclass(frozen=True, eq=False)
class ItemsetArray:
    """Each row of `items` is one itemset, padded with NO_ITEM. Ranking takes ids to rise with the items' text.

    A value is the measure times the number of baskets, so under `exact` it is the count.
    """

    items: Ids
    values: Floats

    @staticmethod
    def joined(parts: Sequence["ItemsetArray"]) -> "ItemsetArray":
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate([np.zeros(0), *(part.values for part in parts)])
        items = np.full((len(values), max((part.items.shape[1] for part in parts), default=1)), NO_ITEM, np.int32)
        row = 0
        for part in parts:
            items[row : row + len(part), : part.items.shape[1]] = part.items
            row += len(part)
        return ItemsetArray(items, values)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Longs | Bools) -> "ItemsetArray":
        return ItemsetArray(self.items[rows], self.values[rows])

    @property
    def lengths(self) -> Longs:
        lengths: Longs = np.count_nonzero(self.items != NO_ITEM, axis=1)
        return lengths

    def renumbered(self, number: Ids) -> "ItemsetArray":
        return ItemsetArray(np.append(number, NO_ITEM).astype(narrowest(number))[self.items], self.values)

    def ranked(self) -> "ItemsetArray":
        """Value falling, then shorter first, then items as text. Each row's ids then rise."""
        tidy = self._with_rising_ids()
        keys: list[NDArray[Any]] = [*tidy._text_keys(), tidy.lengths.astype(np.uint16), -tidy.values]
        return tidy._in_order(np.lexsort(keys))

    def in_id_order(self) -> "ItemsetArray":
        """So that rows which begin alike are neighbours."""
        tidy = self._with_rising_ids()
        return tidy._in_order(np.lexsort(tidy._text_keys()))

    def places_in(self, others: "ItemsetArray") -> Longs:
        """For each of these, its row in `others`, or -1."""
        places = np.full(len(self), -1)
        if self and others:
            both = ItemsetArray.joined([others, self])._with_rising_ids()
            order = np.lexsort(both._text_keys())  # stable, so one of these comes straight after its twin
            rows = both.items[order]
            twins = np.flatnonzero((rows[1:] == rows[:-1]).all(axis=1))
            places[order[twins + 1] - len(others)] = order[twins]
        return places

    def of_length(self, length: int) -> Ids:
        """The rows of one length, in text order."""
        level = self[self.lengths == length]
        return np.ascontiguousarray(level.items[np.lexsort(level._text_keys()), :length])

    def _in_order(self, order: Longs) -> "ItemsetArray":
        return ItemsetArray(self.items.take(order, axis=0), self.values.take(order))

    def _with_rising_ids(self) -> "ItemsetArray":
        unsigned = self.items.view(f"u{self.items.itemsize}")  # so that NO_ITEM stays last
        return ItemsetArray(np.sort(unsigned, axis=1).view(self.items.dtype), self.values)

    def _text_keys(self) -> list[Ids]:
        # numpy sorts keys of up to 16 bits by radix, several times faster. Padding wraps to the greatest.
        return list(self.items.T[::-1].astype(np.min_scalar_type(int(self.items.max(initial=0)) + 1), "C"))


def new_prefixes(rows: Ids) -> Bools:
    """Which rows differ from the one before in more than their last item."""
    fresh = np.ones(len(rows), np.bool_)
    fresh[1:] = (rows[1:, :-1] != rows[:-1, :-1]).any(axis=1)
    return fresh
