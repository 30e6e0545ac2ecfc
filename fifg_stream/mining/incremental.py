"""Exact results that follow a changing set of baskets, at a cost that depends on what changed.

A full mine keeps the count of every itemset down to a floor somewhat under the threshold. Later rounds add the baskets
that came and subtract those that left. Any other itemset was under the floor then, so it can be frequent now only if
the baskets that came since make up the difference. Only those recent baskets are mined, to find such itemsets.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fifg_stream.errors import BudgetError
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.gsup import Gsup
from fifg_stream.mining.itemsets import NO_ITEMSETS, ItemsetArray
from fifg_stream.mining.measures import are_single, count_in
from fifg_stream.mining.miner import MiningResult, find_itemsets, result_of
from fifg_stream.mining.query import Query, Target
from fifg_stream.mining.search.dominance import condensed
from fifg_stream.mining.search.exact import mine_exact
from fifg_stream.model.arrays import Floats, Ids
from fifg_stream.model.granule_set import GranuleSet

_MARGINS = (0.2, 0.04, 0.01)  # how far under the threshold to try the floor; dense baskets allow only a little
_MOST_TRACKED = 2_000_000
_LEAST_FLOOR = 8
_MOST_RECENT_ENTRIES = 1 << 23
# When the store must be read for some itemsets, any with this share of the needed count are counted in the same read.
_NEARLY = 0.75


@dataclass
class _TrackedCounts:
    """What is kept from one round to the next."""

    itemsets: ItemsetArray  # all that reached the floor at the full mine, and any that have risen since
    floor: int
    gsup: Gsup
    recent: GranuleSet  # all the baskets that came since the full mine
    watched: ItemsetArray  # other itemsets whose counts have been asked for


class IncrementalMiner:
    """Answers one exact query again and again. Each `miner` that it is given covers all the baskets as they are now."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._top = query.top_k if query.target is Target.ALL else None  # the top closed itemsets are picked from all
        self._tracked: _TrackedCounts | None = None

    def change(self, came: GranuleSet, left: GranuleSet) -> None:
        """Add the baskets that came to the tracked counts, and subtract those that left."""
        tracked, strictness = self._tracked, self._query.strictness
        if tracked is None:
            return
        tracked.itemsets, tracked.watched = (
            ItemsetArray(some.items, some.values + count_in(came, some.items) - count_in(left, some.items))
            for some in (tracked.itemsets, tracked.watched)
        )
        tracked.gsup = tracked.gsup.plus(Gsup.of(came, strictness)).plus(Gsup.of(left, strictness), sign=-1)
        tracked.recent = GranuleSet.joined([tracked.recent, came])

    def count(self, miner: ChunkedMiner, itemsets: Ids) -> Floats:
        """Return how many baskets hold each itemset. The store is read only for one that is not tracked yet."""
        tracked = self._tracked
        if tracked is None:
            return miner.count(itemsets)
        asked = ItemsetArray(itemsets, tracked.gsup.item_counts[itemsets[:, 0]].astype(np.float64))
        is_unknown = ~are_single(itemsets)
        if is_unknown.any():
            for known in (tracked.watched, tracked.itemsets):
                rows = asked.places_in(known)
                asked.values[rows >= 0] = known.values[rows[rows >= 0]]
                is_unknown &= rows < 0
        asked.values[is_unknown] = miner.count(itemsets[is_unknown])
        tracked.watched = ItemsetArray.joined([tracked.watched, asked[is_unknown]])
        return asked.values

    def result(self, miner: ChunkedMiner) -> MiningResult:
        """Return the query's result, from the tracked counts if they are enough and otherwise from a full mine."""
        found = self._update(self._tracked, miner) if self._tracked else None
        if self._tracked and found is not None:
            return result_of(self._query, miner, found, self._tracked.gsup)
        self._tracked = None
        return result_of(self._query, miner, self._mine_afresh(miner))

    def _update(self, tracked: _TrackedCounts, miner: ChunkedMiner) -> ItemsetArray | None:
        """Start tracking any itemset that may have risen, and return the answer. Return None if a full mine is due."""
        n_baskets = miner.source.n_baskets
        recent = replace(tracked.recent, labels=miner.source.labels)  # other groups' baskets may have added labels
        threshold = self._threshold(tracked.itemsets, n_baskets)
        needed = threshold - tracked.floor + 1  # what an untracked itemset must have in the recent baskets
        # The recent baskets must not be mined at a lower support than the query's, or be too many to mine quickly.
        if needed < 1 or needed * n_baskets < threshold * recent.n_baskets:
            return None
        if 2 * recent.n_baskets > n_baskets or recent.require_baskets().n_ids > _MOST_RECENT_ENTRIES:
            return None
        try:
            risen = mine_exact(recent, self._query.listing(_MOST_TRACKED), math.ceil(_NEARLY * needed))
        except BudgetError:
            return None
        risen = risen[risen.places_in(tracked.itemsets) < 0]
        if (risen.values >= needed).any():
            counted = ItemsetArray(risen.items, miner.count(risen.items))
            tracked.itemsets = ItemsetArray.joined([tracked.itemsets, counted]).sorted()
        return self._answer_among(tracked.itemsets, threshold)

    def _mine_afresh(self, miner: ChunkedMiner) -> ItemsetArray:
        """Return the answer from a full mine, and start tracking at the lowest floor that memory allows."""
        if self._query.gamma or not (self._top or self._query.has_threshold):
            return find_itemsets(self._query, miner)
        top = find_itemsets(self._query, miner) if self._top else None
        threshold = self._threshold(top or NO_ITEMSETS, miner.source.n_baskets)
        floors = {math.floor(threshold * (1 - margin)) for margin in _MARGINS}
        for floor in sorted(floor for floor in floors if floor >= _LEAST_FLOOR):
            with suppress(BudgetError):
                itemsets = miner.mine(self._query.listing(_MOST_TRACKED), floor).sorted()
                self._tracked = _TrackedCounts(itemsets, floor, miner.gsup, GranuleSet.joined([]), NO_ITEMSETS)
                return self._answer_among(itemsets, threshold)
        return find_itemsets(self._query, miner) if top is None else top

    def _threshold(self, itemsets: ItemsetArray, n_baskets: int) -> int:
        """Return the count that an itemset needs to be in the answer. For a top K, it is the K-th of `itemsets`."""
        threshold = int(self._query.min_value(n_baskets, 1))
        if self._top and len(itemsets) >= self._top:
            return max(threshold, int(np.partition(itemsets.values, -self._top)[-self._top]))
        return threshold

    def _answer_among(self, itemsets: ItemsetArray, threshold: int) -> ItemsetArray:
        """Return the itemsets that reach the threshold and are of the kind that the query's target asks for."""
        return condensed(itemsets[itemsets.values >= threshold], self._query.target)
