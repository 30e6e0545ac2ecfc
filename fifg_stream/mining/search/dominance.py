"""Picks the closed or maximal itemsets out of a list, by removing those that are dominated.

When maximal itemsets are wanted, any superset in the list dominates an itemset. When closed ones are wanted, only a
superset with the same count does. Every superset shares the itemset's *pivot*, which is its item that is in the fewest
itemsets of the list, so only the itemsets with that item are looked at.
"""

import numpy as np

from fifg_stream.mining.itemsets import NO_ITEM, ItemsetArray
from fifg_stream.mining.query import Target
from fifg_stream.model.arrays import Bools, Floats, Ids, Longs, Words
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.runtime.jit import kernel, step, unsigned
from fifg_stream.runtime.parallel import CORES, parallel_map

_PART_ENTRIES = 1 << 15  # the itemsets must have this many items in all to be worth another thread


def unpadded(itemsets: ItemsetArray) -> RaggedIds:
    """Return the itemsets' items as rows without padding."""
    return RaggedIds.of(itemsets.lengths, itemsets.items[itemsets.items != NO_ITEM].astype(np.int32))


def condensed(itemsets: ItemsetArray, target: Target) -> ItemsetArray:
    """Return the itemsets that the target asks for, given all the frequent itemsets in some range of lengths."""
    return itemsets if target is Target.ALL else itemsets[undominated(unpadded(itemsets), itemsets.values, target)]


def undominated(itemsets: RaggedIds, values: Floats, target: Target) -> Bools:
    """Return which of some distinct itemsets, whose counts are `values`, no other one dominates."""
    is_kept = np.ones(len(itemsets), np.bool_)
    if not itemsets:
        return is_kept
    counts = values.astype(np.int64)
    # numpy sorts narrow integers several times faster.
    by_count = np.argsort((counts - counts.min()).astype(np.min_scalar_type(int(np.ptp(counts)))), kind="stable")
    starts, postings, pivots = _inverted_index(itemsets.offsets, itemsets.ids, int(itemsets.ids.max()) + 1, by_count)
    n_parts = min(CORES, 1 + itemsets.n_ids // _PART_ENTRIES)
    arrays = (itemsets.offsets, itemsets.ids, counts, starts, postings, pivots, is_kept)
    parallel_map(lambda part: _drop_dominated(*arrays, target is Target.CLOSED, part, n_parts), range(n_parts))
    return is_kept


@kernel
def _inverted_index(offsets: Longs, ids: Ids, n_items: int, order: Longs) -> tuple[Longs, Ids, Ids]:
    """Return `starts`, `postings` and `pivots` for the itemsets, where itemset x is `ids[offsets[x]:offsets[x + 1]]`.

    `postings[starts[i]:starts[i + 1]]` lists the itemsets that have item i, in the given `order`. `pivots[x]` is the
    item of itemset x that has the shortest such list.
    """
    tally = np.zeros(n_items, np.int64)
    for item in ids:
        tally[unsigned(item)] += 1
    starts = np.zeros(n_items + 2, np.int64)  # entry i + 1 is item i's cursor, and so ends as the start of item i + 1
    for item in range(n_items):
        starts[item + 2] = starts[item + 1] + tally[item]
    postings, pivots = np.empty(len(ids), np.int32), np.empty(len(order), np.int32)
    for x in order:
        pivot = ids[offsets[x]]
        for j in range(unsigned(offsets[x]), unsigned(offsets[x + 1])):
            item = unsigned(ids[j])
            postings[unsigned(starts[item + unsigned(1)])] = x
            starts[item + unsigned(1)] += 1
            pivot = ids[j] if tally[item] < tally[unsigned(pivot)] else pivot
        pivots[x] = pivot
    return starts[:-1], postings, pivots


@kernel
def _drop_dominated(
    offsets: Longs,
    ids: Ids,
    counts: Longs,
    starts: Longs,
    postings: Ids,
    pivots: Ids,
    is_kept: Bools,
    needs_same_count: bool,
    part: int,
    n_parts: int,
) -> None:
    """Clear `is_kept` for each dominated itemset whose pivot is in this thread's part of the items.

    Itemset x is `ids[offsets[x]:offsets[x + 1]]`, with the count `counts[x]`. `starts`, `postings` and `pivots` are
    from `_inverted_index`, in order of count. The itemsets that have an item are compared in groups: all of them
    together, or with `needs_same_count` those of one count.
    """
    columns = np.zeros(len(starts), np.int32)
    for pivot in range(part, len(starts) - 1, n_parts):
        start = starts[pivot]
        while start < starts[pivot + 1]:
            stop = start + 1
            while stop < starts[pivot + 1] and (
                not needs_same_count or counts[postings[stop]] == counts[postings[start]]
            ):
                stop += 1
            group = postings[start:stop]
            start = stop
            n_columns = _assign_columns(offsets, ids, group, pivots, pivot, columns, 1) if len(group) > 1 else 0
            if n_columns:
                bits = np.zeros(((len(group) + 63) // 64, n_columns + 1), np.uint64)
                _drop_subsets_in_group(offsets, ids, group, pivots, pivot, columns, bits, is_kept)
                _assign_columns(offsets, ids, group, pivots, pivot, columns, 0)


@step
def _assign_columns(offsets: Longs, ids: Ids, group: Ids, pivots: Ids, pivot: int, columns: Ids, increment: int) -> int:
    """Number the items of the group's itemsets that have this pivot, and return how many such items there are.

    Itemset x is `ids[offsets[x]:offsets[x + 1]]`, and `group` lists some values of x. With an `increment` of 1,
    `columns[item]` gets a number from 1 up, and stays 0 for other items. With 0, the same entries are set back to 0.
    """
    n_columns = 0
    for x in group:
        if pivots[x] == pivot:
            for j in range(offsets[x], offsets[x + 1]):
                if not (increment and columns[ids[j]]):
                    n_columns += increment
                    columns[ids[j]] = n_columns
    return n_columns


@step
def _drop_subsets_in_group(
    offsets: Longs, ids: Ids, group: Ids, pivots: Ids, pivot: int, columns: Ids, bits: Words, is_kept: Bools
) -> None:
    """Clear `is_kept` for each itemset of the group that has this pivot and is a subset of another in the group.

    Itemset x is `ids[offsets[x]:offsets[x + 1]]`. `bits` starts as zeros, and bit m of its column `columns[item]` is
    set if the group's m-th itemset has the item. The AND of an itemset's columns then marks it and its supersets.
    """
    for m in range(len(group)):
        for j in range(unsigned(offsets[group[m]]), unsigned(offsets[group[m] + 1])):
            bits[m >> 6, unsigned(columns[unsigned(ids[j])])] |= np.uint64(1) << np.uint64(m & 63)
    for m in range(len(group)):
        x = group[m]
        if pivots[x] == pivot:
            for word in range(len(bits)):
                supersets = ~(np.uint64(word == m >> 6) << np.uint64(m & 63))  # every bit but the itemset's own
                j = offsets[x]
                while supersets and j < offsets[x + 1]:
                    supersets &= bits[word, unsigned(columns[unsigned(ids[unsigned(j)])])]
                    j += 1
                if supersets:
                    is_kept[x] = False
                    break
