"""What the paper measures FI-GF against: plain Apriori, and RC-SS progressive sampling."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fifg_stream.mining.apriori import apriori
from fifg_stream.mining.itemsets import ItemsetArray, ItemsetCollector
from fifg_stream.mining.query import Query
from fifg_stream.mining.search.exact import mine_exact
from fifg_stream.model.arrays import Floats, Ids, Longs
from fifg_stream.model.granule_set import GranuleSet, RaggedIds
from fifg_stream.runtime.jit import kernel
from fifg_stream.runtime.progress import silent

STEP, SIMILAR, IN_A_ROW = 100, 0.9, 6  # so no sample is under 700, and the paper's least of 300 never decides
REPRESENTATIVE_LENGTH = 3  # on dense data, the whole representative set could never be listed


def plain_apriori(baskets: RaggedIds, n_items: int, query: Query) -> ItemsetArray:
    """Return the frequent itemsets by Apriori's join and prune, counting each level by a scan of every basket."""

    def count(candidates: Ids) -> Floats:
        if candidates.shape[1] == 1:
            return np.bincount(baskets.ids, minlength=n_items).astype(np.float64)
        return _scan(baskets.offsets, baskets.ids, n_items, candidates)

    findings = ItemsetCollector(query)
    apriori(
        np.arange(n_items, dtype=np.int32)[:, None], count, partial(query.min_value, len(baskets)), findings, silent
    )
    return findings.unsorted()


@kernel
def _scan(offsets: Longs, ids: Ids, n_items: int, candidates: Ids) -> Floats:
    """Return how many baskets hold each row of `candidates`. Basket b is `ids[offsets[b]:offsets[b + 1]]`.

    The candidates are in order, so a basket is tried only against those that begin with one of its items.
    """
    starts = np.searchsorted(candidates[:, 0].copy(), np.arange(n_items + 1))
    counts, held_by = np.zeros(len(candidates)), np.full(n_items, -1)
    for b in range(len(offsets) - 1):
        for j in range(offsets[b], offsets[b + 1]):
            held_by[ids[j]] = b
        for j in range(offsets[b], offsets[b + 1]):
            for x in range(starts[ids[j]], starts[ids[j] + 1]):
                c = 1
                while c < candidates.shape[1] and held_by[candidates[x, c]] == b:
                    c += 1
                counts[x] += c == candidates.shape[1]
    return counts


class Sampled(NamedTuple):
    """The sample at which RC-SS stopped, with the similarities that led there."""

    baskets: Longs  # their numbers
    similarities: list[float]  # of each sample to the one a step smaller, from the second on
    representatives: int  # with none, the samples are alike only in that


def rc_ss(baskets: RaggedIds, labels: Sequence[str], seed: int) -> Sampled:
    """Grow a random sample in steps until its representative itemsets stop changing, and return it."""
    order, similarities, before = np.random.default_rng(seed).permutation(len(baskets)), list[float](), None
    for size in range(STEP, len(baskets) + STEP, STEP):
        now = _representatives(sample_of(baskets, labels, order[:size]))
        similarities += [] if before is None else [similarity(before, now)]
        before = now
        if sum(value > SIMILAR for value in similarities[-IN_A_ROW:]) == IN_A_ROW:
            break
    return Sampled(order[:size], similarities, len(now))


def sample_of(baskets: RaggedIds, labels: Sequence[str], chosen: Longs) -> GranuleSet:
    """Return the chosen baskets as granules that can be mined."""
    return GranuleSet.uncut(labels, baskets.taken(chosen))


def similarity(first: ItemsetArray, second: ItemsetArray) -> float:
    """Return how alike two sets of itemsets are, whose values are supports. Two empty sets are alike."""
    places = first.places_in(second)
    gaps = np.abs(first.values[places >= 0] - second.values[places[places >= 0]])
    return float((1 - gaps).sum() / union) if (union := len(first) + len(second) - len(gaps)) else 1.0


def _representatives(sample: GranuleSet) -> ItemsetArray:
    """Return the itemsets that have a support of 0.1 or more and hold the commonest item."""
    commonest, least = sample.labels[int(sample.item_counts.argmax())], -(-sample.n_baskets // 10)
    found = mine_exact(sample, Query(min_count=least, longest=REPRESENTATIVE_LENGTH, containing=(commonest,)), least)
    return ItemsetArray(found.items, found.values / sample.n_baskets)
