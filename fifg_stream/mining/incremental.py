"""Exact results that follow a changing set of granules, at a cost that depends on what changed.

A full mine keeps the count of every itemset down to a `floor` somewhat under the threshold. Later rounds add the
baskets that came and subtract those that left. Any other itemset had under `floor` then, so it can be frequent now only
if the baskets that came since make up the difference. Those few are mined for it.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fifg_stream.errors import BudgetError
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.counting import are_single, count_in
from fifg_stream.mining.gsup import Gsup
from fifg_stream.mining.itemsets import ItemsetArray
from fifg_stream.mining.miner import exact_itemsets, exact_result
from fifg_stream.mining.query import Query, Target
from fifg_stream.mining.result import MiningResult
from fifg_stream.mining.search.dominance import condensed
from fifg_stream.mining.search.exact import mine_exact
from fifg_stream.model.arrays import Floats, Ids
from fifg_stream.model.granule_set import GranuleSet
from fifg_stream.runtime.progress import silent

_MARGINS = (0.2, 0.04, 0.01)  # dense baskets have far more itemsets just under a threshold than over it
_MOST_TRACKED = 2_000_000
_LEAST_FLOOR = 8
_MOST_RECENT_ENTRIES = 1 << 23
_EARLY = 0.75  # when history must be read for some itemsets, those nearly as far along are counted too


@dataclass
class _Tally:
    itemsets: ItemsetArray
    floor: int
    gsup: Gsup
    recent: GranuleSet  # all that came since the full mine
    watched: ItemsetArray  # others that have been asked about


class IncrementalMiner:
    """For a query under the exact measure."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._best = query.best if query.target is Target.ALL else None  # closed ones are picked from all
        self._tally: _Tally | None = None

    def change(self, came: GranuleSet, left: GranuleSet) -> None:
        if tally := self._tally:
            tally.itemsets, tally.watched = (
                ItemsetArray(some.items, some.values + count_in(came, some.items) - count_in(left, some.items))
                for some in (tally.itemsets, tally.watched)
            )
            tally.gsup = tally.gsup.plus(came).plus(left, sign=-1)
            tally.recent = GranuleSet.joined([tally.recent, came])

    def count(self, miner: ChunkedMiner, rows: Ids) -> Floats:
        """Of any itemsets. History is read for each just once."""
        if not (tally := self._tally):
            return miner.count(rows)
        asked = ItemsetArray(rows, tally.gsup.item_counts[rows[:, 0]].astype(np.float64))
        is_unknown = ~are_single(rows)
        for known in (tally.watched, tally.itemsets) if is_unknown.any() else ():
            is_here = (places := asked.places_in(known)) >= 0
            asked.values[is_here], is_unknown[is_here] = known.values[places[is_here]], False
        asked.values[is_unknown] = miner.count(rows[is_unknown])
        tally.watched = ItemsetArray.joined([tally.watched, asked[is_unknown]])
        return asked.values

    def result(self, miner: ChunkedMiner) -> MiningResult:
        """The passes are over all the granules as they now are."""
        if (tally := self._tally) and (found := self._updated(tally, miner)) is not None:
            return exact_result(self._query, miner, found, tally.gsup)
        self._tally = None
        return exact_result(self._query, miner, self._afresh(miner))

    def _updated(self, tally: _Tally, miner: ChunkedMiner) -> ItemsetArray | None:
        """None if starting afresh would be quicker."""
        n_baskets, recent = miner.source.n_baskets, tally.recent
        least = self._least(tally.itemsets, n_baskets)
        needed = least - tally.floor + 1
        if needed < 1 or needed * n_baskets < least * recent.n_baskets:
            return None
        if 2 * recent.n_baskets > n_baskets or recent.with_baskets().entries > _MOST_RECENT_ENTRIES:
            return None
        try:
            risen = mine_exact(recent, self._query.listing(_MOST_TRACKED), math.ceil(_EARLY * needed), silent)
        except BudgetError:
            return None
        risen = risen[risen.places_in(tally.itemsets) < 0]
        if (risen.values >= needed).any():
            counted = replace(risen, values=miner.count(risen.items))
            tally.itemsets = ItemsetArray.joined([tally.itemsets, counted]).in_id_order()
        return self._at_least(tally.itemsets, least)

    def _afresh(self, miner: ChunkedMiner) -> ItemsetArray:
        n_baskets = miner.source.n_baskets
        if self._query.gamma or not (self._best or self._query.has_threshold):
            return exact_itemsets(self._query, miner)
        best = exact_itemsets(self._query, miner) if self._best else None
        least = self._least(best or ItemsetArray.joined([]), n_baskets)
        for floor in sorted({math.floor(least * (1 - margin)) for margin in _MARGINS} - {*range(_LEAST_FLOOR)}):
            with suppress(BudgetError):
                tracked = miner.mine(self._query.listing(_MOST_TRACKED), floor).in_id_order()
                self._tally = _Tally(tracked, floor, miner.gsup, GranuleSet.joined([]), ItemsetArray.joined([]))
                break
        if self._tally:
            return self._at_least(self._tally.itemsets, least)
        return exact_itemsets(self._query, miner) if best is None else best

    def _least(self, itemsets: ItemsetArray, n_baskets: int) -> int:
        """The count that the answer needs: the threshold, or for a top K at least what K of these have."""
        least, k = int(self._query.floor(n_baskets, 1)), self._best
        return max(least, int(np.partition(itemsets.values, -k)[-k])) if k and len(itemsets) >= k else least

    def _at_least(self, itemsets: ItemsetArray, least: int) -> ItemsetArray:
        return condensed(itemsets[itemsets.values >= least], self._query.target)
