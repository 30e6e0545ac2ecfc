"""Level-wise Apriori, as in the paper: `join` the frequent itemsets, `prune` by subsets, and measure what is left."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from fifg_stream.mining.itemsets import SPARE_ITEMSETS, ItemsetArray, ItemsetCollector, starts_new_prefix
from fifg_stream.model.arrays import Bools, Floats, Ids, offsets_of
from fifg_stream.runtime.jit import kernel
from fifg_stream.runtime.progress import Progress

_BLOCK_CANDIDATES = 1 << 19
# A level is refused, without being measured, if it has more candidates than this for each itemset that may be held.
_CANDIDATES_PER_KEPT = 20


def apriori(
    singletons: Ids,
    measure: Callable[[Ids], Floats],
    min_value: Callable[[int], float],
    collector: ItemsetCollector,
    progress: Progress,
) -> None:
    """Add to `collector` the frequent itemsets that can be made from `singletons`, which are rows of one item each.

    `measure` gives the value of each row of a matrix of itemsets. An itemset is frequent if its value is at least
    `min_value(length)`. A top K is extended only from its own members, which is right for an anti-monotone measure.
    """
    query = collector.query
    blocks: Iterator[ItemsetArray] = iter([ItemsetArray(singletons, measure(singletons))])
    for length in count(1):
        is_listed = length >= query.shortest
        is_top_k = is_listed and query.top_k
        level = []
        for block in blocks:
            frequent = block[block.values >= min_value(length)]
            if not is_top_k:
                level.append(frequent)
            if is_listed:
                collector.add(frequent)
            elif sum(map(len, level)) > query.max_results + SPARE_ITEMSETS:
                raise collector.too_wide()
        if length == query.longest:
            return
        rows = collector.sort_and_trim().of_length(length) if is_top_k else ItemsetArray.joined(level).items
        if len(rows) <= length:  # an itemset that is one item longer needs length + 1 frequent subsets
            return
        blocks = _next_level(rows, measure, collector, progress)


def _next_level(
    frequent: Ids, measure: Callable[[Ids], Floats], collector: ItemsetCollector, progress: Progress
) -> Iterator[ItemsetArray]:
    """Yield the candidates that are one item longer than the rows of `frequent`, measured, a block at a time."""
    for joined, done, total in join(frequent):
        if total > _CANDIDATES_PER_KEPT * (collector.query.max_results + SPARE_ITEMSETS):
            raise collector.too_wide()
        candidates = joined[prune(joined, frequent)]
        yield ItemsetArray(candidates, measure(candidates))
        progress(f"Mining itemsets of {joined.shape[1]}", done, total)


def join(frequent: Ids) -> Iterator[tuple[Ids, int, int]]:
    """Yield the union of each two rows that differ only in their last item. This is Apriori's join step.

    The rows of `frequent` must be sorted, and so are the unions. They come in blocks, each with the number of unions
    so far and the number in all.
    """
    # Rows with the same prefix form a run, and each row is paired with every later row of its run.
    run_ends = np.append(np.flatnonzero(starts_new_prefix(frequent))[1:], len(frequent))
    n_later_in_run = np.repeat(run_ends, np.diff(run_ends, prepend=0)) - np.arange(len(frequent)) - 1
    first_pairs = offsets_of(n_later_in_run)  # for each row, the number of its first pair
    total = int(first_pairs[-1])
    for start in range(0, total, _BLOCK_CANDIDATES):
        pairs = np.arange(start, min(start + _BLOCK_CANDIDATES, total))
        left = np.searchsorted(first_pairs, pairs, side="right") - 1
        right = left + 1 + pairs - first_pairs[left]
        yield np.column_stack([frequent[left], frequent[right, -1]]), start + len(pairs), total


@kernel
def prune(candidates: Ids, frequent: Ids) -> Bools:
    """Return which candidates have all their subsets in `frequent`. This is Apriori's prune step.

    Each row of either matrix is an itemset. The rows of `frequent` are sorted and one item shorter. The subsets without
    one of the last two items are not looked up, because they are the two rows that were joined.
    """
    is_kept = np.ones(len(candidates), np.bool_)
    for row in range(len(candidates)):
        for left_out in range(candidates.shape[1] - 2):
            if not _has_subset(frequent, candidates[row], left_out):
                is_kept[row] = False
                break
    return is_kept


@kernel
def _has_subset(rows: Ids, itemset: Ids, left_out: int) -> bool:
    """Return whether the sorted `rows` include `itemset` without its item at place `left_out`, by binary search."""
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) >> 1
        difference = 0
        for column in range(rows.shape[1]):
            difference = rows[middle, column] - itemset[column + (column >= left_out)]  # steps over `left_out`
            if difference:
                break
        if not difference:
            return True
        if difference < 0:
            low = middle + 1
        else:
            high = middle
    return False
