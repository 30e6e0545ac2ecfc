"""Answers a query for itemsets: chooses the search that suits the measure, and puts what it finds in order."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fifg_stream.errors import BudgetError
from fifg_stream.mining.apriori import apriori
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.constraints import allowed_items, search_containing, with_items
from fifg_stream.mining.gsup import Gsup
from fifg_stream.mining.itemsets import NO_ITEMSETS, ItemsetArray, ItemsetCollector, within_budget
from fifg_stream.mining.measures import min_measure, product_measure
from fifg_stream.mining.query import Measure, Query
from fifg_stream.model.arrays import Floats, Ids, places_of
from fifg_stream.model.granule_set import in_text_order
from fifg_stream.model.labels import ids_of
from fifg_stream.runtime.progress import Progress

_LONGEST_HINT = 3  # for longer itemsets, finding `best_missed` can cost far more than the query did


def in_result_order(itemsets: ItemsetArray, labels: Sequence[str]) -> tuple[Ids, ItemsetArray]:
    """Return the ids in use, in text order, and the ranked itemsets with each item as its place in that list."""
    is_used = np.zeros(len(labels) + 1, np.bool_)  # the last entry takes the padding
    is_used[itemsets.items] = True
    ids = in_text_order(is_used[:-1], labels)
    return ids, itemsets.renumbered(places_of(ids, len(labels))).best_first()


@dataclass(frozen=True, eq=False)
class MiningResult:
    """The itemsets that answer a query. They are sorted only when needed, since that can take longer than mining."""

    query: Query
    baskets: int  # how many were mined
    granules: int
    all_labels: Sequence[str]
    found: ItemsetArray  # in any order, with items as places in `all_labels`; for a top K there may be more than K
    gsup: Gsup
    best_missed: int | None = None  # if nothing met the threshold, the highest count that any itemset has

    def __len__(self) -> int:
        return min(len(self.found), self.query.top_k or len(self.found))

    @cached_property
    def _ordered(self) -> tuple[Ids, ItemsetArray]:
        return in_result_order(self.found, self.all_labels)

    @property
    def ids(self) -> Ids:
        """The place in `all_labels` of each of `labels`."""
        return self._ordered[0]

    @cached_property
    def labels(self) -> list[str]:
        """The labels of the items that were found, in text order."""
        return [self.all_labels[item] for item in self.ids.tolist()]

    @property
    def itemsets(self) -> ItemsetArray:
        """The itemsets in result order, with items as places in `labels`."""
        return self._ordered[1][: len(self)]

    @property
    def gsup_values(self) -> Floats:
        """The Gsup of each of `itemsets`, times the number of baskets."""
        return self.gsup.restricted(self.ids)(self.itemsets.items)


def mine(miner: ChunkedMiner, query: Query) -> MiningResult:
    """Return the itemsets that the query asks for. The miner must have been made with the query's strictness."""
    return result_of(query, miner, find_itemsets(query, miner))


def find_itemsets(query: Query, miner: ChunkedMiner) -> ItemsetArray:
    """Return the itemsets that the query asks for, in no particular order and with the source's item ids.

    True counts with a fixed threshold get the depth-first search. The fuzzy measures need Apriori, and so does a
    dynamic minimum support, under which the answer depends on what Apriori prunes.
    """
    if query.measure is Measure.EXACT and not query.gamma:
        return miner.mine(query, int(query.min_value(miner.source.n_baskets, 1)))
    return _mine_level_wise(query, miner)


def result_of(query: Query, miner: ChunkedMiner, itemsets: ItemsetArray, gsup: Gsup | None = None) -> MiningResult:
    """Return the result for the itemsets that a query found. Raise `TooManyItemsets` if they pass its budget.

    The itemsets are in any order, with the source's item ids. A caller that has `gsup` saves the miner a pass.
    """
    found = within_budget(itemsets, query)
    best_missed = _highest_count(query, miner) if query.measure is Measure.EXACT and not found else None
    source = miner.source
    return MiningResult(
        query, source.n_baskets, source.n_granules, source.labels, found, gsup or miner.gsup, best_missed
    )


def _highest_count(query: Query, miner: ChunkedMiner) -> int | None:
    """Return the highest threshold that would give the query a result, as a hint. Return None if that is costly."""
    length = max(query.shortest, len(query.containing))
    if not query.has_threshold or query.gamma or length > min(_LONGEST_HINT, query.longest or length):
        return None
    top_one = Query(top=1, shortest=length, longest=length, ignore=query.ignore, containing=query.containing)
    with suppress(BudgetError):  # a hint is not worth refusing the query for
        if best := miner.mine(top_one, 1):
            return int(best.values.max())
    return None


def _mine_level_wise(query: Query, miner: ChunkedMiner) -> ItemsetArray:
    """Return the itemsets that the query asks for, found one length at a time under its measure."""
    labels = miner.source.labels
    min_value = partial(query.min_value, miner.source.n_baskets)
    # A single item's min and product are both its true count. The fuzzy measures keep all the granules in memory, so
    # they read them before `gsup` is asked for, which would otherwise make a pass of its own.
    item_counts = miner.gsup.item_counts if query.measure is Measure.EXACT else miner.whole().item_counts
    item_values = miner.gsup(_singletons(len(labels))) if query.measure is Measure.GSUP else item_counts
    is_frequent = item_values >= min_value(1)
    required = ids_of(query.containing, labels)
    if not is_frequent.any() or is_frequent[required].sum() < len(query.containing):
        return NO_ITEMSETS

    # The search knows an item by its place in `chosen`: the optional items in text order, and then the required ones.
    optional = in_text_order(is_frequent & allowed_items(query, labels), labels)
    chosen = np.concatenate([optional, required])
    required_places = np.arange(len(optional), len(chosen), dtype=np.int32)
    measure = _measure_of(query, miner, chosen)

    def measure_with_required(rows: Ids) -> Floats:
        return measure(with_items(required_places, rows) if len(required) else rows)

    def search_optional(query: Query) -> ItemsetArray:
        collector = ItemsetCollector(query)
        if query.top_k and query.measure is Measure.GSUP:
            # A mean of frequent items is frequent, so Apriori would pass every combination of them.
            for length in range(query.shortest, (query.longest or 0) + 1):
                rows = miner.gsup.restricted(optional).best(query.top_k, length)
                collector.add(ItemsetArray(rows, measure_with_required(rows)))
        elif query.top_k and not query.gamma:
            return _top_by_widening(len(optional), measure_with_required, min_value(1), query, miner.progress)
        else:
            apriori(_singletons(len(optional)), measure_with_required, min_value, collector, miner.progress)
        return collector.unsorted()

    if not len(required):
        return search_optional(query).renumbered(chosen)
    required_value = measure(required_places.reshape(1, -1))[0]
    if required_value < min_value(1):
        return NO_ITEMSETS
    return search_containing(query, required_places, required_value, search_optional).renumbered(chosen)


def _measure_of(query: Query, miner: ChunkedMiner, chosen: Ids) -> Callable[[Ids], Floats]:
    """Return a function that gives the query's measure of each row of a matrix, whose items are places in `chosen`."""
    if query.measure is Measure.EXACT:
        return lambda rows: miner.count(chosen[rows])
    if query.measure is Measure.GSUP:
        return miner.gsup.restricted(chosen)
    if query.measure is Measure.MIN:
        return partial(min_measure, miner.whole().restricted(chosen))
    # Under a dynamic minimum support, each level is judged by its own values and not by a bound.
    return product_measure(miner.whole().restricted(chosen), 1 if query.gamma else query.shortest)


def _singletons(n_items: int) -> Ids:
    """Return the one-item itemsets of the items from 0 up to `n_items`, as rows."""
    return np.arange(n_items, dtype=np.int32).reshape(-1, 1)


def _top_by_widening(
    n_items: int, measure: Callable[[Ids], Floats], min_value: float, query: Query, progress: Progress
) -> ItemsetArray:
    """Return a top K by running Apriori on ever more of the best items, until the next item could not enter it."""
    values = measure(_singletons(n_items))
    best_first = np.argsort(-values, kind="stable")
    width = max(8, query.shortest + 2)
    while True:
        collector = ItemsetCollector(query)
        singletons = _singletons(n_items)[np.sort(best_first[:width])]
        apriori(singletons, measure, lambda _: min_value, collector, progress)  # noqa: B023 (used before it changes)
        top = collector.sort_and_trim()
        if len(top) == query.top_k:
            min_value = float(top.values[-1])
        if width >= n_items or values[best_first[width]] < min_value:
            return top
        width += max(1, width // query.shortest)  # so that the number of combinations grows by a steady factor
