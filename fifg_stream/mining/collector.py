"""Collects the itemsets that a search finds: the top K, or all of them within the query's budget."""

import math

from fifg_stream.errors import BudgetError, SearchTooWide, TooManyItemsets
from fifg_stream.mining.itemsets import NO_ITEMSETS, ItemsetArray
from fifg_stream.mining.query import Query

# How many itemsets a search may hold beyond its budget: those too short to list, and those a top K has yet to drop.
SPARE_ITEMSETS = 10_000_000


class ItemsetCollector:
    """The answer to a query so far. For a top K it drops the worst itemsets, and otherwise it enforces the budget."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self.limit = query.top_k or query.max_results  # the most itemsets in the answer
        self.capacity = self.limit + SPARE_ITEMSETS  # the most that a search may hold on the way
        self.cutoff = NO_ITEMSETS  # for a top K, the K-th best itemset so far; none that ranks after it matters
        self._ranked = NO_ITEMSETS
        self._added: list[ItemsetArray] = []  # since the last ranking

    def add(self, itemsets: ItemsetArray) -> None:
        """Add some itemsets to the answer. Raise `TooManyItemsets` if that passes the budget."""
        if self.cutoff:
            itemsets = itemsets[itemsets.values >= self.cutoff.values[0]]
        self._added.append(itemsets)
        n_held = len(self._ranked) + sum(map(len, self._added))
        if not self.query.top_k and n_held > self.limit:
            raise self.too_many()
        # Once there is a cutoff, it takes half as many itemsets again to make another sort worth its cost.
        if self.query.top_k and n_held >= (1.5 if self.cutoff else 1) * self.limit:
            self.ranked()

    def ranked(self) -> ItemsetArray:
        """Return the answer so far, in result order. For a top K, this drops all others and raises the cutoff."""
        if self._added:
            # Rebinding both frees the parts before the sort, which needs memory of its own.
            self._ranked, self._added = ItemsetArray.joined([self._ranked, *self._added]), []
            self._ranked = self._ranked.ranked()[: self.limit]
            if len(self._ranked) == self.query.top_k:
                self.cutoff = self._ranked[-1:]
        return self._ranked

    def unranked(self) -> ItemsetArray:
        """Return the answer so far, in no particular order. For a top K there may be more than K itemsets."""
        return ItemsetArray.joined([part for part in (self._ranked, *self._added) if part])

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
