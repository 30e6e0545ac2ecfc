"""Answering a query: choose the items that can matter, then the search that suits the measure."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from fifg_stream.errors import BudgetError
from fifg_stream.mining.apriori import apriori
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.constraints import allowed, around, with_items
from fifg_stream.mining.findings import ItemsetCollector
from fifg_stream.mining.gsup import Gsup
from fifg_stream.mining.itemsets import ItemsetArray
from fifg_stream.mining.measures import Product, min_measure
from fifg_stream.mining.query import Measure, Query
from fifg_stream.mining.result import MiningResult
from fifg_stream.model.arrays import Floats, Ids
from fifg_stream.model.chunks import ChunkSource
from fifg_stream.model.granule_set import GranuleSet, in_text_order
from fifg_stream.model.labels import ids_of
from fifg_stream.runtime.progress import Progress

_LONGEST_HINT = 3  # past this, finding the hint can cost far more than the query did


def mine(miner: ChunkedMiner, query: Query) -> MiningResult:
    """The passes have the query's strictness."""
    if query.measure is not Measure.EXACT:
        return _fuzzy_result(miner, query)
    return exact_result(query, miner, exact_itemsets(query, miner))


def exact_itemsets(query: Query, miner: ChunkedMiner) -> ItemsetArray:
    source = miner.source
    floor = partial(query.floor, source.n_baskets)
    if not query.gamma:
        return miner.mine(query, int(floor(1)))
    # What is dropped then depends on Apriori's pruning, so the order of the search is not free.
    chosen = in_text_order((miner.gsup.item_counts >= floor(1)) & allowed(query, source.labels), source.labels)
    findings = ItemsetCollector(query)
    apriori(_singles(chosen), lambda rows: miner.count(chosen[rows]), floor, findings, miner.progress)
    return findings.unranked().renumbered(chosen)


def exact_result(query: Query, miner: ChunkedMiner, itemsets: ItemsetArray, gsup: Gsup | None = None) -> MiningResult:
    """From itemsets of the shelf's own ids, in any order."""
    source, best_missed = miner.source, None if itemsets else _best_count(query, miner)
    return _result(query, source, itemsets, gsup or miner.gsup, best_missed)


def _result(
    query: Query, source: ChunkSource, itemsets: ItemsetArray, gsup: Gsup, best_missed: int | None = None
) -> MiningResult:
    if not query.best:
        ItemsetCollector(query).add(itemsets)  # which checks the budget
    return MiningResult(query, source.n_baskets, source.n_granules, source.labels, itemsets, gsup, best_missed)


def _best_count(query: Query, miner: ChunkedMiner) -> int | None:
    """A hint for a threshold that nothing met: one that would give a result. It is not worth a refusal."""
    length = max(query.shortest, len(query.containing))
    if not query.has_threshold or query.gamma or length > min(_LONGEST_HINT, query.longest or length):
        return None
    with suppress(BudgetError):
        if best := miner.mine(
            Query(top=1, shortest=length, longest=length, ignore=query.ignore, containing=query.containing), 1
        ):
            return int(best.values.max())
    return None


def _fuzzy_result(miner: ChunkedMiner, query: Query) -> MiningResult:
    source, progress, collection = miner.source, miner.progress, miner.whole()
    labels, floor, gsup = source.labels, partial(query.floor, source.n_baskets), miner.gsup
    # At strictness 1 an item's Gsup is its true support, and so are its min and its product.
    is_frequent = (gsup.of_items if query.measure is Measure.GSUP else collection.item_counts) >= floor(1)
    others, required = in_text_order(is_frequent & allowed(query, labels), labels), ids_of(query.containing, labels)
    if not is_frequent.any() or is_frequent[required].sum() < len(query.containing):
        return _result(query, source, ItemsetArray.joined([]), gsup)
    chosen = np.concatenate([others, required])
    places = np.arange(len(others), len(chosen), dtype=np.int32)
    whole = gsup.restricted(chosen) if query.measure is Measure.GSUP else _measure(collection, chosen, query)

    def measure(rows: Ids) -> Floats:
        return whole(with_items(places, rows) if len(places) else rows)

    def search(rest: Query) -> ItemsetArray:
        findings = ItemsetCollector(rest)
        if rest.measure is Measure.GSUP and rest.best:
            # A mean of frequent items is frequent, so Apriori would pass every combination of them.
            for length in range(rest.shortest, (rest.longest or 0) + 1):
                rows = gsup.restricted(others).best(rest.best, length)
                findings.add(ItemsetArray(rows, measure(rows)))
        elif rest.best and not rest.gamma:
            findings = _best_by_widening(_singles(others), measure, floor(1), rest, progress)
        else:
            apriori(_singles(others), measure, floor, findings, progress)
        return findings.unranked()

    if not len(required):
        found = search(query)
    elif (value := whole(places.reshape(1, -1))[0]) >= floor(1):
        found = around(query, places, value, search)
    else:
        found = ItemsetArray.joined([])
    return _result(query, source, found.renumbered(chosen), gsup)


def _singles(chosen: Ids) -> Ids:
    return np.arange(len(chosen), dtype=np.int32).reshape(-1, 1)


def _measure(collection: GranuleSet, chosen: Ids, query: Query) -> Callable[[Ids], Floats]:
    frequent = collection.restricted(chosen)
    if query.measure is Measure.MIN:
        return partial(min_measure, frequent)
    return Product(frequent, 1 if query.gamma else query.shortest)  # under gamma, each level's own value decides


def _best_by_widening(
    items: Ids, measure: Callable[[Ids], Floats], least: float, query: Query, progress: Progress
) -> ItemsetCollector:
    """A top K from ever more of the best items, until no itemset with the next item could enter it."""
    values = measure(items)
    order = np.argsort(-values, kind="stable")
    width = max(8, query.shortest + 2)
    while True:
        findings = ItemsetCollector(query)
        apriori(items[np.sort(order[:width])], measure, partial(_constant, least), findings, progress)
        if len(best := findings.ranked()) == query.best:
            least = float(best.values[-1])
        if width >= len(order) or values[order[width]] < least:
            return findings
        width += max(1, width // query.shortest)  # so that the number of combinations grows by a steady factor


def _constant(value: float, length: int) -> float:
    return value
