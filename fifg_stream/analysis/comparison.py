"""What changed between two sets of baskets, and whether it is the items that did or the link between them.

A link is an odds ratio, which stays the same when an item only sells more. Lift does not: it can even fall as a pair
that is always bought together takes off.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fifg_stream.analysis.queries import COUNT_FLOOR
from fifg_stream.analysis.significance import benjamini_hochberg, normal_two_sided, two_sided
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.mining.constraints import allowed
from fifg_stream.mining.findings import ItemsetCollector
from fifg_stream.mining.itemsets import NO_ITEM, ItemsetArray
from fifg_stream.mining.query import Query
from fifg_stream.mining.result import in_result_order
from fifg_stream.model.arrays import Bools, Floats, Ids, Longs
from fifg_stream.model.labels import ids_of

_CANDIDATES = 100_000
_ENOUGH_TO_CENTRE = 30


@dataclass(frozen=True, eq=False)
class Comparison:
    """The itemsets that changed: the surest first, and single items after all the others.

    In each pair of arrays the first is of the selection, and the second of what it is set against.
    """

    baskets: tuple[int, int]
    tests: int
    untested_up_to: int  # if there were too many candidates, the highest count at which some were left out
    changed: int  # how many did, before any were cut for a top K
    labels: Sequence[str]
    items: Ids
    kinds: list[str]
    counts: tuple[Longs, Longs]
    lifts: tuple[Floats, Floats]
    p_values: Floats  # that the support changed, corrected
    link_p_values: Floats  # that the link did, corrected; NaN for one item


def compare(
    sides: tuple[ChunkedMiner, ChunkedMiner], query: Query, significance: float, *, with_single_items: bool
) -> Comparison:
    n, m = (side.source.n_baskets for side in sides)
    candidates, untested_up_to = (
        _candidates(sides, query, with_single_items) if n and m else (ItemsetArray.joined([]), 0)
    )
    ids, found = in_result_order(candidates, sides[0].source.labels)
    rows, lengths = np.append(ids, NO_ITEM)[found.items], found.lengths
    these, those = (_Counted(side, rows, lengths) for side in sides)
    both, tests = these.counts + those.counts, len(found) + int(np.count_nonzero(lengths > 1))
    p_values = np.minimum(tests * two_sided(these.counts, both, np.full(len(found), n), n + m), 1)
    has_moved = p_values <= significance
    link_z = _weakest_link_change(these, those, found.items != NO_ITEM)
    # Asking why the itemsets moved is a few tests. Any other link is one of them all.
    chances, is_asked = normal_two_sided(link_z), has_moved & (lengths > 1)
    link_p_values = np.where(lengths > 1, np.minimum(tests * chances, 1), np.nan)
    link_p_values[is_asked] = benjamini_hochberg(chances[is_asked])
    is_link = link_p_values <= significance
    gain = these.counts / max(n, 1) - those.counts / max(m, 1)
    pooled = both / max(n + m, 1)  # ranked by z, since the smallest p-values all round to 0
    gain_z = gain / np.sqrt(np.maximum(pooled * (1 - pooled), 1e-300) * (1 / max(n, 1) + 1 / max(m, 1)))
    order = np.lexsort([-np.maximum(np.abs(gain_z), np.abs(link_z)), lengths == 1])
    order = order[(has_moved | is_link)[order]][: query.top]
    kinds = np.where(
        is_link, np.where(link_z > 0, "link grew", "link weakened"), np.where(gain > 0, "sold more", "sold less")
    )
    return Comparison(
        (n, m),
        tests,
        untested_up_to,
        int((has_moved | is_link).sum()),
        list(map(sides[0].source.labels.__getitem__, ids.tolist())),
        found.items[order],
        kinds[order].tolist(),
        (these.counts[order], those.counts[order]),
        (these.lifts()[order], those.lifts()[order]),
        p_values[order],
        link_p_values[order],
    )


def _candidates(
    sides: tuple[ChunkedMiner, ChunkedMiner], query: Query, with_single_items: bool
) -> tuple[ItemsetArray, int]:
    """What is frequent on either side. With no threshold: each side's commonest pairs, and the items."""
    listing = replace(query, top=None)
    if not query.has_threshold:
        longest = query.longest or max(query.shortest, len(query.containing) + 1)
        listing = replace(query, longest=longest, top=min(_CANDIDATES, query.max_results), min_count=COUNT_FLOOR)
    found, untested_up_to = ItemsetArray.joined([]), 0
    for side in sides:
        labels, more = side.source.labels, [side.mine(listing, int(listing.floor(side.source.n_baskets, 1)))]
        if listing.best and len(more[0]) >= listing.best:
            untested_up_to = max(untested_up_to, int(more[0].values.min()))
        if with_single_items:
            is_wanted = allowed(query, labels) & (not query.containing)
            is_wanted[ids_of(query.containing, labels)] = len(query.containing) == 1
            items = np.flatnonzero(is_wanted & (side.gsup.item_counts >= COUNT_FLOOR)).astype(np.int32)
            more.append(ItemsetArray(items.reshape(-1, 1), np.zeros(len(items))))
        new = ItemsetArray.joined(more)
        found = ItemsetArray.joined([found, new[new.places_in(found) < 0]])
    if query.has_threshold and len(found) > query.max_results:
        raise ItemsetCollector(listing).too_many()
    return ItemsetArray(found.items, np.zeros(len(found))), untested_up_to


class _Counted:
    """On one side: each itemset's count, and for each of its items, that item's count and the count of the rest."""

    def __init__(self, side: ChunkedMiner, rows: Ids, lengths: Longs) -> None:
        self.n, width = side.source.n_baskets, rows.shape[1]
        is_split = (rows != NO_ITEM) & (lengths > 1)[:, None]
        rests = [
            np.column_stack([np.delete(rows[is_split[:, c]], c, 1), np.full(is_split[:, c].sum(), NO_ITEM)])
            for c in range(width)
        ]
        counts = side.count(np.concatenate([rows, *rests]).astype(np.int32)).astype(np.int64)
        self.counts, self.singles = counts[: len(rows)], np.append(side.gsup.item_counts, self.n)[rows]
        self.rests = np.full(rows.shape, self.n)
        self.rests.T[is_split.T] = counts[len(rows) :]

    def lifts(self) -> Floats:
        """Against all of the items selling independently."""
        with np.errstate(divide="ignore", invalid="ignore"):
            lifts: Floats = self.counts / self.n / (self.singles / self.n).prod(axis=1)
        return lifts

    def log_odds(self) -> tuple[Floats, Floats]:
        """Of each item against the rest, and its variance (Woolf's, with half a basket added to each cell)."""
        both = self.counts[:, None]
        cells = (
            np.maximum(
                [
                    both + 0 * self.rests,
                    self.n - self.singles - self.rests + both,
                    self.singles - both,
                    self.rests - both,
                ],
                0,
            )
            + 0.5
        )
        return np.log(cells[0] * cells[1] / (cells[2] * cells[3])), (1 / cells).sum(axis=0)


def _weakest_link_change(these: _Counted, those: _Counted, is_item: Bools) -> Floats:
    """As a z. It is 0 unless every item's link with the rest moved the same way, so a bystander gets no credit."""
    (now, now_variance), (then, then_variance) = these.log_odds(), those.log_odds()
    # An item that one side never sold has no link there.
    is_known = is_item & (these.singles * these.rests > 0) & (those.singles * those.rests > 0)
    change, variance, lengths = now - then, now_variance + then_variance, is_item.sum(axis=1)
    for length in np.unique(lengths):  # where basket sizes vary more, everything goes more with everything
        if ((rows := is_known & (lengths == length)[:, None]).any(axis=1)).sum() >= _ENOUGH_TO_CENTRE:
            change[rows] -= np.quantile(change[rows], 0.5, weights=1 / variance[rows], method="inverted_cdf")
    z = is_known * change / np.sqrt(variance)
    least, most = np.where(is_item, z, np.inf).min(axis=1), np.where(is_item, z, -np.inf).max(axis=1)
    weakest: Floats = np.where(least > 0, least, np.minimum(most, 0))
    return weakest
