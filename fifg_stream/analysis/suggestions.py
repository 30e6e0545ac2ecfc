"""What to offer with a cart, from the rules that lead from one of its items to one other.

A rule counts only if its consequent turns up well above chance, where chance allows for the size of the baskets that
hold the antecedent. That is what keeps out a carrier bag, which goes with every large basket.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.model.arrays import Bools, Floats, Ids, Longs
from fifg_stream.model.granule_set import GranuleSet
from fifg_stream.runtime.jit import kernel, unsigned

_ABOVE_CHANCE = 1.25
_DEVIATIONS = 2
_POWER = 3  # several fair rules can outweigh one good one, but a host of weak ones cannot
STAPLE_SHARE = 0.3  # an item in more baskets than this may well be a carrier bag
_MOST_CELLS = 1 << 23


@dataclass(frozen=True)
class Suggestion:
    """With no `because`, it is a best-seller, and the figures are its own."""

    item: str
    because: str | None
    count: int
    confidence: float
    lift: float
    score: float


class _Pairs(NamedTuple):
    """For each of some items: with every item, how many baskets hold both, and their weight; and its baskets' sizes."""

    counts: Longs
    weights: Floats
    sizes: Longs
    all_weight: Floats  # of all the baskets, as one number


def by_rules(miner: ChunkedMiner, cart: Ids, is_allowed: Bools, min_count: int, k: int) -> list[Suggestion]:
    labels, counts, n = miner.source.labels, miner.gsup.item_counts, miner.source.n_baskets
    cart = np.array(sorted(cart[counts[cart] >= min_count].tolist(), key=labels.__getitem__), np.int32)
    scores, strongest = np.zeros((2, len(labels)))
    reasons, together = np.zeros((2, len(labels)), np.int64)
    for first in range(0, len(cart), step := max(_MOST_CELLS // max(len(labels), 1), 1)):
        some = cart[first : first + step]
        _weigh(
            some, _pairs(miner.chunks(), some, len(labels)), counts, n, min_count, scores, strongest, reasons, together
        )
    best = _best(np.where(is_allowed, scores, 0), labels, k)
    return [
        Suggestion(
            labels[y],
            labels[x],
            both,
            both / int(counts[x]),
            both * n / int(counts[x] * counts[y]),
            score ** (1 / _POWER),
        )
        for y, x, both, score in zip(
            best, reasons[best].tolist(), together[best].tolist(), scores[best].tolist(), strict=True
        )
    ]


def best_sellers(miner: ChunkedMiner, is_allowed: Bools, k: int) -> list[Suggestion]:
    """Staples come last."""
    counts, n = miner.gsup.item_counts, miner.source.n_baskets
    keys = np.where(counts > STAPLE_SHARE * n, counts / (n + 1), counts) * is_allowed.astype(np.float64)
    return [
        Suggestion(miner.source.labels[y], None, int(counts[y]), int(counts[y]) / n, 1.0, 0.0)
        for y in _best(keys, miner.source.labels, k)
    ]


def _best(scores: Floats, labels: Sequence[str], k: int) -> list[int]:
    least = np.partition(scores, -k)[-k] if k < len(scores) else 0
    return sorted(np.flatnonzero((scores >= least) & (scores > 0)).tolist(), key=lambda y: (-scores[y], labels[y]))[:k]


def _pairs(chunks: Iterable[GranuleSet], items: Ids, n_items: int) -> _Pairs:
    slots = np.full(n_items, -1, np.int32)
    slots[items] = np.arange(len(items))
    shape = (len(items), n_items)
    pairs = _Pairs(np.zeros(shape, np.int64), np.zeros(shape), np.zeros(len(items), np.int64), np.zeros(1))
    for chunk in chunks:
        _add_pairs(chunk.with_baskets().offsets, chunk.with_baskets().ids, slots, pairs)
    return pairs


@kernel
def _add_pairs(offsets: Longs, ids: Ids, slots: Ids, pairs: _Pairs) -> None:
    """A basket's weight is one over its size: a trolley of hundreds says little about any two things in it."""
    for b in range(len(offsets) - 1):
        start, stop = unsigned(offsets[b]), unsigned(offsets[b + 1])
        weight = 1 / max(offsets[b + 1] - offsets[b], 1)
        pairs.all_weight[0] += weight
        for j in range(start, stop):
            slot = slots[unsigned(ids[j])]
            if slot >= 0:
                pairs.sizes[slot] += offsets[b + 1] - offsets[b]
                counts, weights = pairs.counts[slot], pairs.weights[slot]
                for other in range(start, stop):
                    counts[unsigned(ids[other])] += 1
                    weights[unsigned(ids[other])] += weight


@kernel
def _weigh(
    items: Ids,
    pairs: _Pairs,
    counts: Longs,
    n: int,
    min_count: int,
    scores: Floats,
    strongest: Floats,
    reasons: Longs,
    together: Longs,
) -> None:
    """Add each rule that counts to its consequent's score, and keep the strongest with its antecedent and count."""
    entries = counts.sum()
    for slot in range(len(items)):
        x = items[slot]
        for y in range(len(counts)):
            both = pairs.counts[slot, y]
            if both < min_count or y == x:
                continue
            size_here, size_anywhere = (pairs.sizes[slot] - both) / counts[x], (entries - counts[y]) / n
            chance = 1 - (1 - counts[y] / n) ** max(size_here / size_anywhere, 1)
            expected = chance * counts[x]
            if both >= max(_ABOVE_CHANCE * expected, expected + _DEVIATIONS * np.sqrt(expected * (1 - chance))):
                strength = pairs.weights[slot, y] / (pairs.weights[slot, x] + pairs.all_weight[0] / n)
                scores[y] += strength**_POWER
                if strength > strongest[y]:
                    strongest[y], reasons[y], together[y] = strength, x, both
