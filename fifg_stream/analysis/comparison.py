"""Finds what changed between two sets of baskets: how often an itemset sells, or the link between its items.

A link is measured by an odds ratio, which stays the same when an item only sells more. Lift does not: it can even fall
as a pair that is always bought together takes off.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fifg_stream.analysis.queries import COUNT_FLOOR
from fifg_stream.analysis.significance import benjamini_hochberg, fisher_two_sided, normal_two_sided
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.constraints import allowed_items
from fifg_stream.mining.itemsets import NO_ITEM, NO_ITEMSETS, ItemsetArray, within_budget
from fifg_stream.mining.measures import are_single
from fifg_stream.mining.miner import in_result_order
from fifg_stream.mining.query import Query
from fifg_stream.model.arrays import Bools, Floats, Ids, Longs
from fifg_stream.model.labels import ids_of

_CANDIDATES = 100_000  # with no threshold, how many of each side's commonest itemsets are tested
_ENOUGH_TO_CENTRE = 30  # the fewest itemsets of one length whose median change of link is taken as the general drift


@dataclass(frozen=True, eq=False)
class Comparison:
    """The itemsets that changed: the surest first, and single items after all the others.

    In each pair, the first entry is for the selected baskets, and the second for those that they are compared against.
    """

    baskets: tuple[int, int]
    tests: int  # how many statistical tests were made
    untested_up_to: int  # if there were too many candidates, the highest count at which some were left out
    changed: int  # how many itemsets changed, before any were dropped for a top K
    labels: Sequence[str]
    items: Ids  # a row for each itemset, with places in `labels`, padded with NO_ITEM
    kinds: list[str]  # how each itemset changed, in words
    counts: tuple[Longs, Longs]
    lifts: tuple[Floats, Floats]
    p_values: Floats  # for a change of support, corrected for the number of tests
    link_p_values: Floats  # for a change of link, also corrected; NaN for a single item


def compare(
    sides: tuple[ChunkedMiner, ChunkedMiner], query: Query, significance: float, *, with_single_items: bool
) -> Comparison:
    """Return the itemsets whose support or link differs between the two sides by more than chance would explain."""
    # 1. Choose the itemsets to test, and count them on both sides.
    candidates, untested_up_to = _candidates(sides, query, with_single_items)
    ids, itemsets = in_result_order(candidates, sides[0].source.labels)
    these, those = (_SideCounts(side, np.append(ids, NO_ITEM)[itemsets.items]) for side in sides)

    # 2. Test each itemset's support, and its link if it has more than one item.
    has_link = itemsets.lengths > 1
    n_tests = len(itemsets) + int(np.count_nonzero(has_link))
    support_z, p_values = _support_change(these, those, n_tests)
    link_z = _weakest_link_change(these, those, itemsets.items != NO_ITEM)
    link_p_values = _link_p_values(link_z, has_link, p_values <= significance, n_tests)

    # 3. Name the changes, and rank them by z-score, since the smallest p-values all round to 0.
    link_changed = link_p_values <= significance
    is_changed = link_changed | (p_values <= significance)
    link_kinds = np.where(link_z > 0, "link grew", "link weakened")
    kinds = np.where(link_changed, link_kinds, np.where(support_z > 0, "sold more", "sold less"))
    order = np.lexsort([-np.maximum(np.abs(support_z), np.abs(link_z)), ~has_link])
    shown = order[is_changed[order]][: query.top]
    return Comparison(
        baskets=(these.n_baskets, those.n_baskets),
        tests=n_tests,
        untested_up_to=untested_up_to,
        changed=int(is_changed.sum()),
        labels=[sides[0].source.labels[item] for item in ids.tolist()],
        items=itemsets.items[shown],
        kinds=kinds[shown].tolist(),
        counts=(these.counts[shown], those.counts[shown]),
        lifts=(these.lifts()[shown], those.lifts()[shown]),
        p_values=p_values[shown],
        link_p_values=link_p_values[shown],
    )


def _candidates(
    sides: tuple[ChunkedMiner, ChunkedMiner], query: Query, with_single_items: bool
) -> tuple[ItemsetArray, int]:
    """Return the itemsets to test, all with a value of 0, and the comparison's `untested_up_to`.

    They are those that are frequent on either side. With no threshold, they are each side's commonest itemsets of the
    least length that the query allows, which is usually pairs.
    """
    if not all(side.source.n_baskets for side in sides):
        return NO_ITEMSETS, 0
    listing = replace(query, top=None)
    if not query.has_threshold:
        longest = query.longest or max(query.shortest, len(query.containing) + 1)
        listing = replace(query, longest=longest, top=min(_CANDIDATES, query.max_results), min_count=COUNT_FLOOR)
    candidates, untested_up_to = NO_ITEMSETS, 0
    for side in sides:
        found = side.mine(listing, int(listing.min_value(side.source.n_baskets, 1)))
        if listing.top_k and len(found) >= listing.top_k:
            untested_up_to = max(untested_up_to, int(found.values.min()))
        if with_single_items:
            found = ItemsetArray.joined([found, _single_items(side, query)])
        candidates = ItemsetArray.joined([candidates, found[found.places_in(candidates) < 0]])
    return within_budget(ItemsetArray(candidates.items, np.zeros(len(candidates))), listing), untested_up_to


def _single_items(side: ChunkedMiner, query: Query) -> ItemsetArray:
    """Return the one-item itemsets that meet the query's constraints and are common enough on this side to test."""
    is_wanted = allowed_items(query, side.source.labels) & (not query.containing)
    is_wanted[ids_of(query.containing, side.source.labels)] = len(query.containing) == 1
    items = np.flatnonzero(is_wanted & (side.gsup.item_counts >= COUNT_FLOOR)).astype(np.int32)
    return ItemsetArray(items.reshape(-1, 1), np.zeros(len(items)))


class _SideCounts:
    """The counts of some itemsets and their parts among the `n_baskets` baskets of one side.

    `counts[x]` is the count of itemset x. `item_counts[x, j]` is the count of its j-th item, and `rest_counts[x, j]` is
    the count of the itemset without that item. Where there is no item or no rest, those have `n_baskets`.
    """

    def __init__(self, side: ChunkedMiner, rows: Ids) -> None:
        self.n_baskets = side.source.n_baskets
        has_rest = (rows != NO_ITEM) & ~are_single(rows)[:, None]
        # Each rest is padded back to the full width, so that one pass over the baskets counts everything.
        rests = [
            np.column_stack([np.delete(rows[has_rest[:, j]], j, axis=1), np.full(has_rest[:, j].sum(), NO_ITEM)])
            for j in range(rows.shape[1])
        ]
        counts = side.count(np.concatenate([rows, *rests]).astype(np.int32)).astype(np.int64)
        self.counts = counts[: len(rows)]
        self.item_counts = np.append(side.gsup.item_counts, self.n_baskets)[rows]
        self.rest_counts = np.full(rows.shape, self.n_baskets)
        self.rest_counts.T[has_rest.T] = counts[len(rows) :]

    @np.errstate(divide="ignore", invalid="ignore")
    def lifts(self) -> Floats:
        """Return each itemset's support over the support that it would have if its items sold independently."""
        return np.asarray(self.counts / self.n_baskets / (self.item_counts / self.n_baskets).prod(axis=1))

    def log_odds(self) -> tuple[Floats, Floats]:
        """Return the log odds ratio of each item with the rest of its itemset, and the variance of that.

        The variance is Woolf's. Half a basket is added to each cell of the two-by-two table, so that none is 0.
        """
        both = np.broadcast_to(self.counts[:, None], self.rest_counts.shape)
        neither = self.n_baskets - self.item_counts - self.rest_counts + both
        cells = np.maximum([both, neither, self.item_counts - both, self.rest_counts - both], 0) + 0.5
        return np.log(cells[0] * cells[1] / (cells[2] * cells[3])), (1 / cells).sum(axis=0)


def _support_change(these: _SideCounts, those: _SideCounts, n_tests: int) -> tuple[Floats, Floats]:
    """Return the z-score of each itemset's gain in support, and its p-value with Bonferroni's correction."""
    n, m = max(these.n_baskets, 1), max(those.n_baskets, 1)  # a side has no baskets only if there are no itemsets
    totals = these.counts + those.counts
    pooled = totals / (n + m)
    z = (these.counts / n - those.counts / m) / np.sqrt(np.maximum(pooled * (1 - pooled), 1e-300) * (1 / n + 1 / m))
    return z, np.minimum(n_tests * fisher_two_sided(these.counts, totals, np.full(len(totals), n), n + m), 1)


def _weakest_link_change(these: _SideCounts, those: _SideCounts, is_item: Bools) -> Floats:
    """Return, for each itemset, the z-score of the least change in any item's link with the rest of the itemset.

    It is 0 unless all those links moved the same way, so that an item which only comes along gets no credit. `is_item`
    is False where an itemset's row is padding.
    """
    (log_odds, variance), (other_log_odds, other_variance) = these.log_odds(), those.log_odds()
    change, variance = log_odds - other_log_odds, variance + other_variance
    # An item that one side never sold has no link there.
    is_known = is_item & (these.item_counts * these.rest_counts > 0) & (those.item_counts * those.rest_counts > 0)
    # Where basket sizes vary more, everything goes more with everything. So each length's median change is taken off.
    lengths = is_item.sum(axis=1)
    for length in np.unique(lengths):
        links = is_known & (lengths == length)[:, None]
        if links.any(axis=1).sum() >= _ENOUGH_TO_CENTRE:
            change[links] -= np.quantile(change[links], 0.5, weights=1 / variance[links], method="inverted_cdf")
    z = is_known * change / np.sqrt(variance)
    lowest, highest = np.where(is_item, z, np.inf).min(axis=1), np.where(is_item, z, -np.inf).max(axis=1)
    return np.asarray(np.where(lowest > 0, lowest, np.minimum(highest, 0)))


def _link_p_values(link_z: Floats, has_link: Bools, support_changed: Bools, n_tests: int) -> Floats:
    """Return the corrected p-value of each change of link, or NaN for a single item.

    Asking why some itemsets' support changed is only a few tests, so their links get the milder correction of
    Benjamini and Hochberg. Any other link is one of all the tests, and gets Bonferroni's.
    """
    uncorrected = normal_two_sided(link_z)
    p_values = np.where(has_link, np.minimum(n_tests * uncorrected, 1), np.nan)
    p_values[has_link & support_changed] = benjamini_hochberg(uncorrected[has_link & support_changed])
    return p_values
