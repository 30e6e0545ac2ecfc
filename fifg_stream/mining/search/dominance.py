"""Which of some itemsets have no superset among them: none at all (maximal), or none that is as common (closed)."""

import numpy as np

from fifg_stream.mining.itemsets import NO_ITEM, ItemsetArray
from fifg_stream.mining.query import Target
from fifg_stream.model.arrays import Bools, Floats, Ids, Longs, Words
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.runtime.jit import kernel, step, unsigned
from fifg_stream.runtime.parallel import CORES, parallel_map

_PART_ENTRIES = 1 << 15


def as_rows(itemsets: ItemsetArray) -> RaggedIds:
    return RaggedIds.of(itemsets.lengths, itemsets.items[itemsets.items != NO_ITEM].astype(np.int32))


def condensed(itemsets: ItemsetArray, target: Target) -> ItemsetArray:
    """From all the frequent itemsets of some lengths."""
    return itemsets if target is Target.ALL else itemsets[undominated(as_rows(itemsets), itemsets.values, target)]


def undominated(sets: RaggedIds, values: Floats, target: Target) -> Bools:
    """The sets are distinct. Each is looked for among the holders of its rarest item, which are kept in count order."""
    if not sets:
        return np.zeros(0, np.bool_)
    counts = values.astype(np.int64)
    order = np.argsort((counts - counts.min()).astype(np.min_scalar_type(int(np.ptp(counts)))), kind="stable")
    starts, holders, keys = _holders(sets.offsets, sets.ids, int(sets.ids.max()) + 1, order)
    is_kept, parts = np.ones(len(sets), np.bool_), min(CORES, 1 + sets.entries // _PART_ENTRIES)
    arrays = (sets.offsets, sets.ids, counts, starts, holders, keys, is_kept)
    parallel_map(lambda part: _strike(*arrays, target is Target.CLOSED, part, parts), range(parts))
    return is_kept


@kernel
def _holders(offsets: Longs, ids: Ids, n_items: int, order: Longs) -> tuple[Longs, Ids, Ids]:
    """For each item, where its holders start; the holders; and for each set, the item of it that has the fewest."""
    tally, starts = np.zeros(n_items, np.int64), np.zeros(n_items + 2, np.int64)
    for item in ids:
        tally[unsigned(item)] += 1
    for item in range(n_items):
        starts[item + 2] = starts[item + 1] + tally[item]
    holders, keys = np.empty(len(ids), np.int32), np.empty(len(order), np.int32)
    for x in order:
        key = ids[offsets[x]]
        for j in range(unsigned(offsets[x]), unsigned(offsets[x + 1])):
            item = unsigned(ids[j])
            holders[unsigned(starts[item + unsigned(1)])] = x
            starts[item + unsigned(1)] += 1
            key = ids[j] if tally[item] < tally[unsigned(key)] else key
        keys[x] = key
    return starts[:-1], holders, keys


@kernel
def _strike(
    offsets: Longs,
    ids: Ids,
    counts: Longs,
    starts: Longs,
    holders: Ids,
    keys: Ids,
    is_kept: Bools,
    is_closed: bool,
    part: int,
    parts: int,
) -> None:
    """An item's holders are taken a run at a time: all of them, or for closed sets those of one count."""
    slots = np.zeros(len(starts), np.int32)
    for key in range(part, len(starts) - 1, parts):
        start = starts[key]
        while start < starts[key + 1]:
            stop = start + 1
            while stop < starts[key + 1] and (not is_closed or counts[holders[stop]] == counts[holders[start]]):
                stop += 1
            run, start = holders[start:stop], stop
            n_slots = _number(offsets, ids, run, keys, key, slots, 1) if len(run) > 1 else 0
            if n_slots:
                bits = np.zeros(((len(run) + 63) // 64, n_slots + 1), np.uint64)
                _strike_run(offsets, ids, run, keys, key, slots, bits, is_kept)
                _number(offsets, ids, run, keys, key, slots, 0)


@step
def _number(offsets: Longs, ids: Ids, run: Ids, keys: Ids, key: int, slots: Ids, stride: int) -> int:
    """Give a slot to each item of the sets that have this key, or with a stride of 0 take them back."""
    used = 0
    for x in run:
        for j in range(offsets[x], offsets[x + 1] if keys[x] == key else 0):
            if not (stride and slots[ids[j]]):
                used += stride
                slots[ids[j]] = used
    return used


@step
def _strike_run(
    offsets: Longs, ids: Ids, run: Ids, keys: Ids, key: int, slots: Ids, bits: Words, is_kept: Bools
) -> None:
    """Bit h of a slot's column says whether the run's h-th set holds its item."""
    for h in range(len(run)):
        for j in range(unsigned(offsets[run[h]]), unsigned(offsets[run[h] + 1])):
            bits[h >> 6, unsigned(slots[unsigned(ids[j])])] |= np.uint64(1) << np.uint64(h & 63)
    for h in range(len(run)):
        x = run[h]
        for w in range(len(bits) if keys[x] == key else 0):
            others, j = ~(np.uint64(w == h >> 6) << np.uint64(h & 63)), offsets[x]
            while others and j < offsets[x + 1]:
                others &= bits[w, unsigned(slots[unsigned(ids[unsigned(j)])])]
                j += 1
            if others:
                is_kept[x] = False
                break
