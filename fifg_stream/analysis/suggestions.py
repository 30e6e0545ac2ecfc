"""What to offer with a cart, from the rules that lead from one of its items to one other item.

A rule counts only if its consequent turns up well above chance, where chance allows for the size of the baskets that
hold the antecedent. That is what keeps out a carrier bag, which goes with every large basket.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.model.arrays import Bools, Floats, Ids, Longs, places_of
from fifg_stream.model.granule_set import GranuleSet
from fifg_stream.runtime.jit import kernel, unsigned

STAPLE_SHARE = 0.3  # an item in more baskets than this may well be a carrier bag
BEST_SELLERS = "best-sellers"
_TIMES_CHANCE = 1.25
_STANDARD_DEVIATIONS = 2
_POWER = 3  # so that several fair rules can outweigh one good one, but a host of weak ones cannot
_MOST_CELLS = 1 << 23  # in the table of pairs, so a large cart is taken a few items at a time


@dataclass(frozen=True, slots=True)
class Suggestion:
    """An item to offer, with the figures of the strongest rule behind it. A best-seller has its own figures."""

    item: str
    antecedent: tuple[str, ...]  # empty for a best-seller
    source: str
    count: int
    confidence: float
    lift: float
    score: float


class _PairTotals(NamedTuple):
    """Sums over baskets. Row r is for the r-th of some cart items, and column y is for the item with id y."""

    counts: Longs  # the baskets that hold both items
    weights: Floats  # the weight of those baskets
    sizes: Longs  # for each row, the total size of the baskets that hold its item
    all_weight: Floats  # one number: the weight of all the baskets


class _Scores(NamedTuple):
    """What the rules say so far about each item that could be offered, by its id."""

    totals: Floats  # the sum of the rules' strengths, each raised to `_POWER`
    best_strengths: Floats
    best_antecedents: Longs
    best_counts: Longs


def by_rules(
    miner: ChunkedMiner, cart: Ids, is_allowed: Bools, min_count: int, top: int, source: str
) -> list[Suggestion]:
    """Return up to `top` of the allowed items that rules lead to from a cart, best first, marked with `source`."""
    labels, counts, n_baskets = miner.source.labels, miner.gsup.item_counts, miner.source.n_baskets
    cart = np.array(sorted(cart[counts[cart] >= min_count].tolist(), key=labels.__getitem__), np.int32)
    scores = _Scores(*np.zeros((2, len(labels))), *np.zeros((2, len(labels)), np.int64))
    items_at_once = max(_MOST_CELLS // max(len(labels), 1), 1)
    for first in range(0, len(cart), items_at_once):
        items = cart[first : first + items_at_once]
        pairs = reduce(_added, miner.map_chunks(partial(_pair_totals, items=items)))
        _score_rules(items, pairs, counts, n_baskets, min_count, scores)
    suggestions = []
    for item in _highest(np.where(is_allowed, scores.totals, 0), labels, top):
        antecedent, both = int(scores.best_antecedents[item]), int(scores.best_counts[item])
        confidence = both / int(counts[antecedent])
        lift = both * n_baskets / int(counts[antecedent] * counts[item])
        score = float(scores.totals[item]) ** (1 / _POWER)
        suggestions.append(Suggestion(labels[item], (labels[antecedent],), source, both, confidence, lift, score))
    return suggestions


def best_sellers(miner: ChunkedMiner, is_allowed: Bools, top: int) -> list[Suggestion]:
    """Return up to `top` of the allowed items that sell most. Staples, such as a carrier bag, come last."""
    labels, counts, n_baskets = miner.source.labels, miner.gsup.item_counts, miner.source.n_baskets
    scores = np.where(counts > STAPLE_SHARE * n_baskets, counts / (n_baskets + 1), counts)  # a staple scores under 1
    return [
        Suggestion(labels[item], (), BEST_SELLERS, int(counts[item]), int(counts[item]) / n_baskets, 1.0, 0.0)
        for item in _highest(np.where(is_allowed, scores, 0), labels, top)
    ]


def _highest(scores: Floats, labels: Sequence[str], top: int) -> list[int]:
    """Return the ids of the `top` items with the highest scores above 0. Ties go by label."""
    least = np.partition(scores, -top)[-top] if top < len(scores) else 0
    candidates = np.flatnonzero((scores >= least) & (scores > 0)).tolist()
    return sorted(candidates, key=lambda item: (-scores[item], labels[item]))[:top]


def _pair_totals(chunk: GranuleSet, items: Ids) -> _PairTotals:
    """Return one chunk's sums for these items of the cart."""
    shape = (len(items), len(chunk.labels))
    pairs = _PairTotals(np.zeros(shape, np.int64), np.zeros(shape), np.zeros(len(items), np.int64), np.zeros(1))
    _add_pairs(chunk.require_baskets().offsets, chunk.require_baskets().ids, places_of(items, len(chunk.labels)), pairs)
    return pairs


def _added(first: _PairTotals, second: _PairTotals) -> _PairTotals:
    """Return the sums of both. They overwrite the arrays of `first`, because those are large."""
    return _PairTotals(*(np.add(total, more, out=total) for total, more in zip(first, second, strict=True)))


@kernel
def _add_pairs(offsets: Longs, ids: Ids, rows: Ids, pairs: _PairTotals) -> None:
    """Add the baskets to `pairs`. Basket b is `ids[offsets[b]:offsets[b + 1]]`, and `rows` has each item's row or -1.

    A basket's weight is one over its size, because a trolley of hundreds says little about any two things in it.
    """
    for b in range(len(offsets) - 1):
        start, stop = unsigned(offsets[b]), unsigned(offsets[b + 1])
        weight = 1 / max(offsets[b + 1] - offsets[b], 1)
        pairs.all_weight[0] += weight
        for j in range(start, stop):
            row = rows[unsigned(ids[j])]
            if row >= 0:
                pairs.sizes[row] += offsets[b + 1] - offsets[b]
                counts, weights = pairs.counts[row], pairs.weights[row]
                for other in range(start, stop):
                    counts[unsigned(ids[other])] += 1
                    weights[unsigned(ids[other])] += weight


@kernel
def _score_rules(
    items: Ids, pairs: _PairTotals, counts: Longs, n_baskets: int, min_count: int, scores: _Scores
) -> None:
    """Add to `scores` each rule x -> y that is well above chance, for x in `items`. `counts` has every item's count."""
    entries = counts.sum()
    for row in range(len(items)):
        x = items[row]
        for y in range(len(counts)):
            both = pairs.counts[row, y]
            if both < min_count or y == x:
                continue
            # The mean size of x's baskets and of all baskets, not counting y. A larger basket has more tries at y.
            size_here, size_anywhere = (pairs.sizes[row] - both) / counts[x], (entries - counts[y]) / n_baskets
            chance = 1 - (1 - counts[y] / n_baskets) ** max(size_here / size_anywhere, 1)
            expected = chance * counts[x]
            deviation = np.sqrt(expected * (1 - chance))
            if both >= max(_TIMES_CHANCE * expected, expected + _STANDARD_DEVIATIONS * deviation):
                strength = pairs.weights[row, y] / (pairs.weights[row, x] + pairs.all_weight[0] / n_baskets)
                scores.totals[y] += strength**_POWER
                if strength > scores.best_strengths[y]:
                    scores.best_strengths[y], scores.best_antecedents[y], scores.best_counts[y] = strength, x, both
