"""Answering a query: choose the items that can matter, then the search that suits the measure."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from fifg_stream.arrays import Floats, Ids
from fifg_stream.errors import BudgetError, InputError
from fifg_stream.mining.apriori import apriori
from fifg_stream.mining.collection import Collection
from fifg_stream.mining.exact import mine_exact
from fifg_stream.mining.findings import Findings
from fifg_stream.mining.gsup import Gsup
from fifg_stream.mining.itemsets import Itemsets
from fifg_stream.mining.measures import Product, exact_count, min_measure
from fifg_stream.mining.query import Measure, Query
from fifg_stream.mining.result import Result
from fifg_stream.progress import Progress, silent

Floor = Callable[[int], float]  # the value that an itemset of a given length needs
_LONGEST_HINT = 3  # past this, finding the hint can cost far more than the query did


def mine(collection: Collection, query: Query, progress: Progress = silent) -> Result:
    if query.measure is not Measure.EXACT:
        collection = replace(collection, baskets=None)
    elif collection.baskets is None:
        raise InputError(
            "exact counts need the baskets, and some granules were made with --fuzzy-only: "
            "choose --measure gsup, min or product"
        )
    floor = partial(query.floor, collection.n_baskets)
    # At strictness 1 an item's Gsup is its true support, and so are its min and its product.
    values = Gsup(collection, query.strictness if query.measure is Measure.GSUP else Fraction(1)).of_items
    chosen = sorted(np.flatnonzero(values >= floor(1)).tolist(), key=collection.labels.__getitem__)
    frequent = collection.restricted(chosen)
    singles = Itemsets(np.arange(len(chosen), dtype=np.int32).reshape(-1, 1), values[chosen])
    gsup = Gsup(frequent, query.strictness)
    itemsets = _search(frequent, singles, gsup, floor, query, progress).ranked()
    result = Result(query, collection.n_baskets, len(collection.sizes), frequent.labels, itemsets, gsup(itemsets.items))
    return result if itemsets else replace(result, best_missed=_best_count(collection, query, progress))


def _search(
    frequent: Collection, singles: Itemsets, gsup: Gsup, floor: Floor, query: Query, progress: Progress
) -> Findings:
    findings = Findings(query)
    if not singles:
        return findings
    if query.measure is Measure.GSUP and query.best:
        # A mean of frequent items is frequent, so Apriori would pass every combination of them.
        for length in range(query.shortest, (query.longest or 0) + 1):
            findings.add(gsup.best(query.best, length))
    elif query.measure is Measure.GSUP:
        apriori(singles.items, gsup, floor, findings, progress)
    elif frequent.baskets is None:
        measure = _fuzzy_measure(frequent, query)
        if query.best and not query.gamma:
            return _best_by_widening(singles.items, measure, floor(1), query, progress)
        apriori(singles.items, measure, floor, findings, progress)
    elif query.gamma:  # what is dropped then depends on Apriori's pruning, so the order of the search is not free
        apriori(singles.items, partial(exact_count, frequent.baskets, len(singles)), floor, findings, progress)
    else:
        mine_exact(frequent.baskets, singles.values.astype(np.int64), int(floor(1)), findings, progress)
    return findings


def _fuzzy_measure(frequent: Collection, query: Query) -> Callable[[Ids], Floats]:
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


def _best_count(collection: Collection, query: Query, progress: Progress) -> int | None:
    """A hint for a threshold that nothing met: one that would give a result. It is not worth a refusal."""
    if not query.has_threshold or query.measure is not Measure.EXACT or query.gamma or query.shortest > _LONGEST_HINT:
        return None
    with suppress(BudgetError):
        if best := mine(collection, Query(top=1, length=query.shortest), progress):
            return int(best.itemsets.values[0])
    return None
