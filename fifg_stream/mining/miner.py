"""Answering a query: choose the items that can matter, then the search that suits the measure."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from fifg_stream.arrays import Floats, Ids
from fifg_stream.errors import BudgetError
from fifg_stream.mining.apriori import apriori
from fifg_stream.mining.chunks import Passes, Shelf
from fifg_stream.mining.collection import Collection, in_text_order
from fifg_stream.mining.findings import Findings
from fifg_stream.mining.gsup import Gsup
from fifg_stream.mining.itemsets import NO_ITEM, Itemsets
from fifg_stream.mining.measures import Product, min_measure
from fifg_stream.mining.query import Measure, Query
from fifg_stream.mining.result import Result
from fifg_stream.progress import Progress, silent

_LONGEST_HINT = 3  # past this, finding the hint can cost far more than the query did


def mine(shelf: Shelf, query: Query, progress: Progress = silent) -> Result:
    if query.measure is not Measure.EXACT:
        return _fuzzy_result(shelf.read(0, 1), query, progress)
    passes = Passes(shelf, query, progress)
    return exact_result(query, passes, exact_itemsets(query, passes, progress), passes.gsup)


def exact_itemsets(query: Query, passes: Passes, progress: Progress = silent) -> Itemsets:
    shelf = passes.shelf
    floor = partial(query.floor, shelf.n_baskets)
    if not query.gamma:
        return passes.mine(query, int(floor(1)))
    # What is dropped then depends on Apriori's pruning, so the order of the search is not free.
    counts = sum((chunk.item_counts for chunk in passes.chunks()), np.zeros(len(shelf.labels), np.int64))
    chosen = in_text_order(counts >= floor(1), shelf.labels)
    findings = Findings(query)
    apriori(_singles(chosen), lambda rows: passes.count(chosen[rows]), floor, findings, progress)
    return findings.unranked().renumbered(chosen)


def exact_result(query: Query, passes: Passes, itemsets: Itemsets, gsup: Gsup) -> Result:
    """From itemsets of the shelf's own ids, in any order."""
    shelf = passes.shelf
    used = np.zeros(len(shelf.labels) + 1, np.bool_)
    used[itemsets.items] = True
    chosen = in_text_order(used[:NO_ITEM], shelf.labels)
    number = np.zeros(len(shelf.labels), np.int32)
    number[chosen] = np.arange(len(chosen))
    ranked = itemsets.renumbered(number).ranked()[: query.best]
    labels = list(map(shelf.labels.__getitem__, chosen.tolist()))
    result = Result(query, shelf.n_baskets, shelf.n_granules, labels, ranked, gsup.restricted(chosen)(ranked.items))
    return result if ranked else replace(result, best_missed=_best_count(query, passes))


def _best_count(query: Query, passes: Passes) -> int | None:
    """A hint for a threshold that nothing met: one that would give a result. It is not worth a refusal."""
    if not query.has_threshold or query.gamma or query.shortest > _LONGEST_HINT:
        return None
    with suppress(BudgetError):
        if best := passes.mine(Query(top=1, length=query.shortest), 1):
            return int(best.values.max())
    return None


def _fuzzy_result(collection: Collection, query: Query, progress: Progress) -> Result:
    floor = partial(query.floor, collection.n_baskets)
    gsup = Gsup(query.strictness).add(collection)
    # At strictness 1 an item's Gsup is its true support, and so are its min and its product.
    values = gsup.of_items if query.measure is Measure.GSUP else collection.item_counts
    chosen = in_text_order(values >= floor(1), collection.labels)
    gsup, findings = gsup.restricted(chosen), Findings(query)
    if not len(chosen):
        pass
    elif query.measure is Measure.GSUP and query.best:
        # A mean of frequent items is frequent, so Apriori would pass every combination of them.
        for length in range(query.shortest, (query.longest or 0) + 1):
            findings.add(gsup.best(query.best, length))
    elif query.measure is Measure.GSUP:
        apriori(_singles(chosen), gsup, floor, findings, progress)
    elif query.best and not query.gamma:
        findings = _best_by_widening(_singles(chosen), _measure(collection, chosen, query), floor(1), query, progress)
    else:
        apriori(_singles(chosen), _measure(collection, chosen, query), floor, findings, progress)
    itemsets, labels = findings.ranked(), list(map(collection.labels.__getitem__, chosen.tolist()))
    return Result(query, collection.n_baskets, len(collection.sizes), labels, itemsets, gsup(itemsets.items))


def _singles(chosen: Ids) -> Ids:
    return np.arange(len(chosen), dtype=np.int32).reshape(-1, 1)


def _measure(collection: Collection, chosen: Ids, query: Query) -> Callable[[Ids], Floats]:
    frequent = collection.restricted(chosen)
    if query.measure is Measure.MIN:
        return partial(min_measure, frequent)
    return Product(frequent, 1 if query.gamma else query.shortest)  # under gamma, each level's own value decides


def _best_by_widening(
    items: Ids, measure: Callable[[Ids], Floats], least: float, query: Query, progress: Progress
) -> Findings:
    """A top K from ever more of the best items, until no itemset with the next item could enter it."""
    values = measure(items)
    order = np.argsort(-values, kind="stable")
    width = max(8, query.shortest + 2)
    while True:
        findings = Findings(query)
        apriori(items[np.sort(order[:width])], measure, partial(_constant, least), findings, progress)
        if len(best := findings.ranked()) == query.best:
            least = float(best.values[-1])
        if width >= len(order) or values[order[width]] < least:
            return findings
        width += max(1, width // query.shortest)  # so that the number of combinations grows by a steady factor


def _constant(value: float, length: int) -> float:
    return value
