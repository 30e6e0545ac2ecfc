"""Collecting a query's answer: the best K, or everything frequent within the result budget."""

import math

from fifg_stream.errors import BudgetError, SearchTooWide, TooManyItemsets
from fifg_stream.mining.itemsets import ItemsetArray
from fifg_stream.mining.query import Query

# Itemsets that a search may hold beyond the budget: those too short to list, and those not yet ranked out of a top K.
WORKING_ROOM = 10_000_000


class ItemsetCollector:
    def __init__(self, query: Query) -> None:
        self.query = query
        self.limit = query.best or query.max_results
        self.count = 0
        self.bar: ItemsetArray | None = (
            None  # for a top K: K itemsets rank no later than this one, so no later one matters
        )
        self._ranked = ItemsetArray.joined([])
        self._added: list[ItemsetArray] = []  # since the last ranking

    def add(self, itemsets: ItemsetArray) -> None:
        if self.bar:
            itemsets = itemsets[itemsets.values >= self.bar.values[0]]
        self._added.append(itemsets)
        self.count += len(itemsets)
        if not self.query.best and self.count > self.limit:
            raise self.too_many()
        if self.query.best and self.count >= (1.5 if self.bar else 1) * self.limit:  # each sort must be worth its cost
            self.ranked()

    def ranked(self) -> ItemsetArray:
        """The answer so far. For a top K, this drops the rest and raises the bar."""
        if self._added:
            self._ranked, self._added = ItemsetArray.joined([self._ranked, *self._added]), []
            self._ranked = self._ranked.ranked()[: self.limit]
            self.count = len(self._ranked)
            if self.count == self.query.best:
                self.bar = self._ranked[-1:]
        return self._ranked

    def unranked(self) -> ItemsetArray:
        """The answer in any order. For a top K there may be more."""
        return ItemsetArray.joined([part for part in (self._ranked, *self._added) if part])

    def longest_possible(self) -> int:
        """The length past which an itemset's subsets alone would fill the answer, under an anti-monotone measure."""
        shortest = length = self.query.shortest
        while sum(math.comb(length + 1, k) for k in range(shortest, length + 2)) <= self.limit:
            length += 1
        return length

    def too_many(self) -> BudgetError:
        return TooManyItemsets(f"more than {self.query.max_results:,} itemsets qualify")

    def too_wide(self) -> BudgetError:
        return SearchTooWide(
            f"the search for itemsets of {self.query.shortest} or more items passes through too many others"
        )
