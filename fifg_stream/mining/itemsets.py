"""Itemsets and their values, held in arrays, and the order in which results are listed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fifg_stream.model.arrays import Bools, Floats, Ids, Longs

NO_ITEM = -1  # pads a row; as an index it picks the last entry, so lookup tables end with an entry for it


def narrowest_id_type(ids: Ids) -> Any:
    """Return the smaller integer type that holds these ids. Writing a large result costs more than finding it."""
    return np.int16 if ids.max(initial=0) < 1 << 15 else np.int32


@dataclass(frozen=True, eq=False)
class ItemsetArray:
    """Some itemsets, each with a value. Each row of `items` has one itemset's item ids, padded with NO_ITEM.

    A value is the itemset's support times the number of baskets, so under the exact measure it is the count.
    """

    items: Ids
    values: Floats

    @staticmethod
    def joined(parts: Sequence["ItemsetArray"]) -> "ItemsetArray":
        """Return the itemsets of all the parts, one part after another."""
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
        """The number of items in each itemset."""
        return np.asarray(np.count_nonzero(self.items != NO_ITEM, axis=1))

    def renumbered(self, new_ids: Ids) -> "ItemsetArray":
        """Return the same itemsets with each id i replaced by `new_ids[i]`."""
        return ItemsetArray(np.append(new_ids, NO_ITEM).astype(narrowest_id_type(new_ids))[self.items], self.values)

    def ranked(self) -> "ItemsetArray":
        """Return the itemsets in result order: by falling value, then shorter first, then by their ids.

        The ids within each row are sorted too. If ids rise with the items' text, ties are in text order.
        """
        return self._sorted_by(self.lengths.astype(np.uint16), -self.values)

    def in_id_order(self) -> "ItemsetArray":
        """Return the itemsets sorted by their ids, so that rows which begin alike are neighbours."""
        return self._sorted_by()

    def places_in(self, others: "ItemsetArray") -> Longs:
        """Return the row that each of these itemsets has in `others`, or -1 if it is not there."""
        places = np.full(len(self), -1)
        if self and others:
            both = ItemsetArray.joined([others, self])._with_rising_ids()
            order = np.lexsort(both._sort_keys())  # it is stable, so of two equal rows the one from `others` is first
            rows = both.items[order]
            matches = np.flatnonzero((rows[1:] == rows[:-1]).all(axis=1))
            places[order[matches + 1] - len(others)] = order[matches]
        return places

    def of_length(self, length: int) -> Ids:
        """Return the itemsets of one length as sorted rows without padding."""
        return np.ascontiguousarray(self[self.lengths == length].in_id_order().items[:, :length])

    def _sorted_by(self, *keys: Any) -> "ItemsetArray":
        """Return the itemsets sorted by the keys, of which the last counts most, and with ties sorted by their ids."""
        tidy = self._with_rising_ids()
        order = np.lexsort([*tidy._sort_keys(), *keys])
        return ItemsetArray(tidy.items.take(order, axis=0), tidy.values.take(order))  # quicker than `tidy[order]`

    def _with_rising_ids(self) -> "ItemsetArray":
        """Return the same itemsets with the ids sorted within each row."""
        unsigned = self.items.view(f"u{self.items.itemsize}")  # so that NO_ITEM stays last
        return ItemsetArray(np.sort(unsigned, axis=1).view(self.items.dtype), self.values)

    def _sort_keys(self) -> list[Ids]:
        """Return the keys with which `np.lexsort` orders the rows by their first id, then their second, and so on.

        The keys are of the narrowest unsigned type, because numpy sorts keys of up to 16 bits by radix, several times
        faster. NO_ITEM wraps round to the greatest value.
        """
        return list(self.items.T[::-1].astype(np.min_scalar_type(int(self.items.max(initial=0)) + 1), "C"))


NO_ITEMSETS = ItemsetArray.joined([])


def starts_new_prefix(rows: Ids) -> Bools:
    """Return which rows differ from the row before in their prefix, which is all of a row but its last item."""
    is_new = np.ones(len(rows), np.bool_)
    is_new[1:] = (rows[1:, :-1] != rows[:-1, :-1]).any(axis=1)
    return is_new
