"""Level-wise Apriori, as in the paper: join, prune by subsets, count."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from fifg_stream.mining.findings import WORKING_ROOM, ItemsetCollector
from fifg_stream.mining.itemsets import ItemsetArray, new_prefixes
from fifg_stream.model.arrays import Bools, Floats, Ids, offsets_of
from fifg_stream.runtime.jit import kernel
from fifg_stream.runtime.progress import Progress

_BLOCK_CANDIDATES = 1 << 19
_CANDIDATES_PER_KEPT = 20  # a level with more than this for each itemset that could be held is refused unseen


def apriori(
    items: Ids,
    measure: Callable[[Ids], Floats],
    floor: Callable[[int], float],
    findings: ItemsetCollector,
    progress: Progress,
) -> None:
    """Add to `findings` what grows from the one-item rows `items`. An itemset of l items needs a value of `floor(l)`.

    A top K is extended only from its own members, which is right for an anti-monotone measure.
    """
    query = findings.query
    blocks: Iterator[ItemsetArray] = iter([ItemsetArray(items, measure(items))])
    for length in count(1):
        listed = length >= query.shortest
        level, held = [], 0
        for block in blocks:
            frequent = block[block.values >= floor(length)]
            if listed:
                findings.add(frequent)
            elif (held := held + len(frequent)) > query.max_results + WORKING_ROOM:
                raise findings.too_wide()
            if not (listed and query.best):
                level.append(frequent)
        if length == query.longest:
            return
        rows = findings.ranked().of_length(length) if listed and query.best else ItemsetArray.joined(level).items
        if len(rows) <= length:  # an itemset one longer has length + 1 subsets here
            return
        blocks = _next_level(rows, measure, findings, progress)


def _next_level(
    frequent: Ids, measure: Callable[[Ids], Floats], findings: ItemsetCollector, progress: Progress
) -> Iterator[ItemsetArray]:
    for joined, done, total in join(frequent):
        if total > _CANDIDATES_PER_KEPT * (findings.query.max_results + WORKING_ROOM):
            raise findings.too_wide()
        candidates = joined[prune(joined, frequent)]
        yield ItemsetArray(candidates, measure(candidates))
        progress(f"Mining itemsets of {joined.shape[1]}", done, total)


def join(frequent: Ids) -> Iterator[tuple[Ids, int, int]]:
    """Each two rows that differ only in their last item, as one row. Takes and gives rows in text order.

    They come in blocks, each with how many have been given so far and how many there are in all.
    """
    n = len(frequent)
    run_ends = np.append(np.flatnonzero(new_prefixes(frequent))[1:], n)
    later_in_run = np.repeat(run_ends, np.diff(run_ends, prepend=0)) - np.arange(n) - 1
    firsts = offsets_of(later_in_run)
    total = int(firsts[-1])
    for start in range(0, total, _BLOCK_CANDIDATES):
        numbers = np.arange(start, min(start + _BLOCK_CANDIDATES, total))
        left = np.searchsorted(firsts, numbers, side="right") - 1
        right = left + 1 + numbers - firsts[left]
        yield np.column_stack([frequent[left], frequent[right, -1]]), start + len(numbers), total


@kernel
def prune(candidates: Ids, frequent: Ids) -> Bools:
    """Which candidates have all their subsets in `frequent`. The two that were joined need no look."""
    keep = np.ones(len(candidates), np.bool_)
    for x in range(len(candidates)):
        for left_out in range(candidates.shape[1] - 2):
            if not _has_subset(frequent, candidates[x], left_out):
                keep[x] = False
                break
    return keep


@kernel
def _has_subset(rows: Ids, itemset: Ids, left_out: int) -> bool:
    """Binary search for the itemset less one of its items."""
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) >> 1
        difference = 0
        for column in range(rows.shape[1]):
            difference = rows[middle, column] - itemset[column + (column >= left_out)]
            if difference:
                break
        if not difference:
            return True
        if difference < 0:
            low = middle + 1
        else:
            high = middle
    return False
