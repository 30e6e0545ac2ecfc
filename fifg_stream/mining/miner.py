"""Answering a query: choose the items that can matter, then the search that suits the measure."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial

import numpy as np

from fifg_stream.arrays import Floats, Ids
from fifg_stream.errors import BudgetError, InputError
from fifg_stream.mining.apriori import apriori
from fifg_stream.mining.collection import Collection
from fifg_stream.mining.exact import mine_exact
from fifg_stream.mining.findings import Findings
from fifg_stream.mining.gsup import Gsup
from fifg_stream.mining.itemsets import Itemsets
from fifg_stream.mining.measures import exact_count, min_measure, product_measure
from fifg_stream.mining.query import Measure, Query
from fifg_stream.mining.result import Result
from fifg_stream.progress import Progress, silent

Floor = Callable[[int], float]  # the value that an itemset of a given length needs


def mine(collection: Collection, query: Query, progress: Progress = silent) -> Result:
    if query.measure is Measure.EXACT and collection.baskets is None:
        raise InputError(
            "exact counts need the baskets, and some granules were made with --fuzzy-only: "
            "choose --measure gsup, min or product"
        )
    floor = cache(partial(_floor, query, collection.n_baskets))
    # At strictness 1 an item's Gsup is its true support, and so are its min and its product.
    values = Gsup(collection, query.strictness if query.measure is Measure.GSUP else Fraction(1)).of_items
    chosen = sorted(np.flatnonzero(values >= floor(1)).tolist(), key=collection.labels.__getitem__)
    frequent = collection.restricted(chosen)
    singles = Itemsets(np.arange(len(chosen), dtype=np.int32).reshape(-1, 1), values[chosen])
    gsup = Gsup(frequent, query.strictness)
    itemsets = _search(frequent, singles, gsup, floor, query, progress).ranked()
    result = Result(query, collection.n_baskets, len(collection.sizes), frequent.labels, itemsets, gsup(itemsets.items))
    if query.has_threshold and not itemsets:
        return replace(result, best_missed=_best_value(collection, query))
    return result


def _floor(query: Query, n_baskets: int, length: int) -> float:
    needed = query.dmin_sup(length, n_baskets) * n_baskets
    if query.measure in (Measure.EXACT, Measure.MIN):
        return max(1, math.ceil(needed))
    return max(float(needed), math.ulp(0.0))


def _search(
    frequent: Collection, singles: Itemsets, gsup: Gsup, floor: Floor, query: Query, progress: Progress
) -> Findings:
    findings = Findings(query)
    if query.measure is Measure.GSUP and query.best:
        # A mean of frequent items is frequent, so Apriori would pass every combination of them.
        for length in range(query.shortest, (query.longest or 0) + 1):
            findings.add(gsup.best(query.best, length))
    elif query.measure is Measure.GSUP:
        apriori(singles, gsup, floor, findings, progress)
    elif query.measure is not Measure.EXACT or frequent.baskets is None:
        measure = partial(min_measure if query.measure is Measure.MIN else product_measure, frequent)
        if query.best and not query.gamma:
            return _best_by_widening(singles, measure, floor(1), query, progress)
        apriori(singles, measure, floor, findings, progress)
    elif query.gamma:  # what is dropped then depends on Apriori's pruning, so the order of the search is not free
        apriori(singles, partial(exact_count, frequent.baskets, len(singles)), floor, findings, progress)
    else:
        mine_exact(frequent.baskets, singles.values.astype(np.int64), int(floor(1)), findings, progress)
    return findings


def _best_by_widening(
    singles: Itemsets, measure: Callable[[Ids], Floats], least: float, query: Query, progress: Progress
) -> Findings:
    """A top K from ever more of the best items, until the next item alone could not enter it."""
    order = np.argsort(-singles.values, kind="stable")
    width = max(8, query.shortest + 2)
    while True:
        findings = Findings(query)
        apriori(singles[np.sort(order[:width])], measure, partial(_constant, least), findings, progress)
        if len(best := findings.ranked()) == query.best:
            least = float(best.values[-1])
        if width >= len(order) or singles.values[order[width]] < least:
            return findings
        width *= 2


def _constant(value: float, length: int) -> float:
    return value


def _best_value(collection: Collection, query: Query) -> float | None:
    """A hint for a threshold that nothing met. It is not worth a refusal."""
    with suppress(BudgetError):
        if best := mine(collection, Query(query.measure, top=1, length=query.shortest, strictness=query.strictness)):
            return float(best.itemsets.values[0])
    return None
