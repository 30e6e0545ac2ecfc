"""Itemsets and their values in arrays, the order in which they are listed, and how many of them an answer keeps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fifg_stream.errors import BudgetError, SearchTooWide, TooManyItemsets
from fifg_stream.mining.query import Query
from fifg_stream.model.arrays import Bools, Floats, Ids, Longs, offsets_of

NO_ITEM = -1  # pads a row; as an index it picks the last entry, so lookup tables end with an entry for it
# How many itemsets a search may hold beyond its budget: those too short to list, and those a top K has yet to drop.
SPARE_ITEMSETS = 10_000_000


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
    def joined(parts: Sequence[ItemsetArray]) -> ItemsetArray:
        """Return the itemsets of all the parts, one part after another."""
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate([np.zeros(0), *(part.values for part in parts)])
        items = np.full((len(values), max((part.items.shape[1] for part in parts), default=1)), NO_ITEM, np.int32)
        for part, start in zip(parts, offsets_of([len(part) for part in parts])[:-1], strict=True):
            items[start : start + len(part), : part.items.shape[1]] = part.items
        return ItemsetArray(items, values)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Longs | Bools) -> ItemsetArray:
        return ItemsetArray(self.items[rows], self.values[rows])

    @property
    def lengths(self) -> Longs:
        """The number of items in each itemset."""
        return np.asarray(np.count_nonzero(self.items != NO_ITEM, axis=1))

    def renumbered(self, new_ids: Ids) -> ItemsetArray:
        """Return the same itemsets with each id i replaced by `new_ids[i]`."""
        return ItemsetArray(np.append(new_ids, NO_ITEM).astype(narrowest_id_type(new_ids))[self.items], self.values)

    def best_first(self) -> ItemsetArray:
        """Return the itemsets in result order: by falling value, then shorter first, then by their ids.

        The ids within each row are sorted too. To have ties in text order, first number the items in text order.
        """
        return self.sorted(self.lengths.astype(np.uint16), -self.values)

    def places_in(self, others: ItemsetArray) -> Longs:
        """Return the row that each of these itemsets has in `others`, or -1 if it is not there.

        Neither array may hold an itemset twice. The two are sorted together, so that equal rows become neighbours.
        """
        places = np.full(len(self), -1)
        if self and others:
            both = ItemsetArray.joined([others, self])._with_rising_ids()
            order = np.lexsort(both._sort_keys())  # it is stable, so of two equal rows the one from `others` is first
            rows = both.items[order]
            matches = np.flatnonzero((rows[1:] == rows[:-1]).all(axis=1))
            other_rows, own_rows = order[matches], order[matches + 1] - len(others)
            places[own_rows] = other_rows
        return places

    def of_length(self, length: int) -> Ids:
        """Return the itemsets of one length as sorted rows without padding."""
        return np.ascontiguousarray(self[self.lengths == length].sorted().items[:, :length])

    def sorted(self, *keys: Any) -> ItemsetArray:
        """Return the itemsets sorted by any `keys`, of which the last counts most, and then by their ids.

        With no keys, rows that begin alike become neighbours.
        """
        tidy = self._with_rising_ids()
        order = np.lexsort([*tidy._sort_keys(), *keys])
        return ItemsetArray(tidy.items.take(order, axis=0), tidy.values.take(order))  # quicker than `tidy[order]`

    def _with_rising_ids(self) -> ItemsetArray:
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


class ItemsetCollector:
    """The answer to a query so far. For a top K it drops the worst itemsets, and otherwise it enforces the budget."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self.limit = query.top_k or query.max_results  # the most itemsets in the answer
        self.capacity = self.limit + SPARE_ITEMSETS  # the most that a search may hold on the way
        self.cutoff = NO_ITEMSETS  # for a top K, the K-th best itemset so far; none that ranks after it matters
        self._sorted = NO_ITEMSETS
        self._added: list[ItemsetArray] = []  # since the last sort

    def add(self, itemsets: ItemsetArray) -> None:
        """Add some itemsets to the answer. Raise `TooManyItemsets` if that passes the budget."""
        if self.cutoff:
            itemsets = itemsets[itemsets.values >= self.cutoff.values[0]]
        self._added.append(itemsets)
        n_held = len(self._sorted) + sum(map(len, self._added))
        if not self.query.top_k and n_held > self.limit:
            raise self.too_many()
        # Once there is a cutoff, it takes half as many itemsets again to make another sort worth its cost.
        if self.query.top_k and n_held >= (1.5 if self.cutoff else 1) * self.limit:
            self.sort_and_trim()

    def sort_and_trim(self) -> ItemsetArray:
        """Put the answer so far in result order, and return it. A top K keeps only K, and raises its cutoff."""
        if self._added:
            # Rebinding both frees the parts before the sort, which needs memory of its own.
            self._sorted, self._added = ItemsetArray.joined([self._sorted, *self._added]), []
            self._sorted = self._sorted.best_first()[: self.limit]
            if len(self._sorted) == self.query.top_k:
                self.cutoff = self._sorted[-1:]
        return self._sorted

    def unsorted(self) -> ItemsetArray:
        """Return the answer so far, in no particular order. For a top K there may be more than K itemsets."""
        return ItemsetArray.joined([part for part in (self._sorted, *self._added) if part])

    def longest_in_budget(self) -> int:
        """Return the greatest length that an itemset in the answer can have, under an anti-monotone measure.

        All the subsets of an itemset qualify too, and those of a longer one would by themselves pass `limit`.
        """
        shortest = length = self.query.shortest
        while sum(math.comb(length + 1, k) for k in range(shortest, length + 2)) <= self.limit:
            length += 1
        return length

    def too_many(self) -> BudgetError:
        """Return the error for an answer that has more itemsets than the budget."""
        return TooManyItemsets(f"more than {self.query.max_results:,} itemsets qualify")

    def too_wide(self) -> BudgetError:
        """Return the error for a search that would have to hold too many itemsets on the way to its answer."""
        return SearchTooWide(
            f"the search for itemsets of {self.query.shortest} or more items passes through too many others"
        )


def within_budget(itemsets: ItemsetArray, query: Query) -> ItemsetArray:
    """Return the itemsets. Raise `TooManyItemsets` if they pass the query's budget, which does not limit a top K."""
    if not query.top_k and len(itemsets) > query.max_results:
        raise ItemsetCollector(query).too_many()
    return itemsets
