"""Baskets laid out for the exact search. An item is known by its rank: 0 is the commonest."""

from typing import NamedTuple

import numpy as np

from fifg_stream.model.arrays import Ids, Longs, Words, offsets_of
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.runtime.intrinsics import LINE_IDS, LINE_WORDS, take_flags
from fifg_stream.runtime.jit import kernel, unsigned
from fifg_stream.runtime.parallel import CORES, parallel_map, split_range

LENGTH_BITS = 16
_PART_ENTRIES = 1 << 17  # a part is sorted within one core's cache


class Index(NamedTuple):
    """Either bitsets over all the baskets, or each item's baskets. The other arrays are empty."""

    counts: Longs
    bits: Words  # row r + 1 says which baskets hold rank r
    holder_offsets: Longs
    holders: Longs  # for each basket that holds a rank: where it starts in `ranks`, and how many commoner items it has
    ranks: Ids  # each basket's, rising


def build_index(baskets: RaggedIds, slots: Ids, counts: Longs, min_count: int) -> Index:
    """`slots` has each item's rank plus one, or 0 to leave it out."""
    n, no_longs = len(baskets), np.zeros(0, np.int64)
    if 128 * min_count >= n and len(counts) ** 2 * n <= 2048 * int(counts.sum()):
        # So few items that ANDing every pair of them costs less than sorting the baskets would.
        return Index(counts, bit_rows(baskets, slots, len(counts)), no_longs, no_longs, slots[:0])
    return Index(counts, np.zeros((0, 0), np.uint64), *_holders(baskets, slots, len(counts)))


def bit_rows(baskets: RaggedIds, slots: Ids, n_items: int) -> Words:
    """Bit b of row s says whether basket b holds the item of slot s. Row 0 is of no use."""
    line = 64 * LINE_WORDS
    bits = aligned_words((n_items + 1) * (words := -(-len(baskets) // line) * LINE_WORDS)).reshape(n_items + 1, words)
    parts = split_range(len(baskets), min(CORES, baskets.entries // _PART_ENTRIES), line)
    parallel_map(lambda part: _set_bits(baskets.offsets, baskets.ids, slots, *part, bits), parts)
    return bits


def aligned_words(size: int) -> Words:
    """A line that straddles two of the cache's takes twice as long."""
    words = np.empty(size + LINE_WORDS, np.uint64)
    return words[-words.ctypes.data // 8 % LINE_WORDS :][:size]


def _holders(baskets: RaggedIds, slots: Ids, n_items: int) -> tuple[Longs, Longs, Ids]:
    parts = split_range(len(baskets), baskets.entries // max(_PART_ENTRIES, 16 * n_items))
    ranks, ends = np.empty(baskets.entries + LINE_IDS, np.int32), np.empty(len(baskets), np.int64)
    tallies = np.array(
        parallel_map(lambda part: _keep(baskets.offsets, baskets.ids, slots, n_items, *part, ranks, ends), parts)
    )
    holder_offsets = offsets_of(tallies.sum(axis=0))
    firsts = holder_offsets[:-1] + tallies.cumsum(axis=0) - tallies
    holders = np.empty(holder_offsets[-1], np.int64)

    def sort(number: int) -> None:
        first, last = parts[number]
        _sort(ranks, baskets.offsets[first], ends[first:last], tallies[number], firsts[number], holders)

    parallel_map(sort, range(len(parts)))
    return holder_offsets, holders, ranks


@kernel
def _set_bits(offsets: Longs, ids: Ids, slots: Ids, first: int, last: int, bits: Words) -> None:
    """By way of a byte for each bit, since setting a byte need not wait for the one before."""
    flags = np.zeros(64 * len(bits), np.uint8)
    for w in range(first // 64, (last + 511) // 512 * LINE_WORDS):
        for b in range(64 * w, min(64 * w + 64, last)):
            for j in range(unsigned(offsets[b]), unsigned(offsets[b + 1])):
                flags[unsigned(64 * slots[unsigned(ids[j])] + (b & 63))] = 1
        for slot in range(len(bits)):
            bits[slot, w] = take_flags(flags, 64 * slot)


@kernel
def _keep(offsets: Longs, ids: Ids, slots: Ids, n_items: int, first: int, last: int, ranks: Ids, ends: Longs) -> Longs:
    """Pack the ranks of a part's baskets from where the part starts, and count each rank."""
    kept = offsets[first]
    for b in range(first, last):
        for j in range(unsigned(offsets[b]), unsigned(offsets[b + 1])):
            slot = slots[unsigned(ids[j])]
            ranks[unsigned(kept)] = slot - 1
            kept += slot > 0
        ends[b] = kept
    tally = np.zeros(n_items, np.int64)
    for j in range(unsigned(offsets[first]), unsigned(kept)):
        tally[unsigned(ranks[j])] += 1
    return tally


@kernel
def _sort(ranks: Ids, start: int, ends: Longs, tally: Longs, firsts: Longs, holders: Longs) -> None:
    """Sort a part's baskets by going to each rank's baskets and back, and note the holders on the way."""
    cursor, total = np.empty(len(tally), np.int64), 0
    for rank in range(len(tally)):
        cursor[rank] = total
        total += tally[rank]
    owners, filled = np.empty(total, np.int32), np.empty(len(ends), np.int64)
    for b in range(len(ends)):
        filled[b] = start << LENGTH_BITS
        for j in range(unsigned(start), unsigned(ends[b])):
            place = cursor[unsigned(ranks[j])]
            owners[unsigned(place)], cursor[unsigned(ranks[j])] = b, place + 1
        start = ends[b]
    for rank in range(len(tally)):
        shift = firsts[rank] - (cursor[rank] - tally[rank])
        for place in range(cursor[rank] - tally[rank], cursor[rank]):
            b = unsigned(owners[unsigned(place)])
            holders[unsigned(place + shift)] = holder = filled[b]
            ranks[unsigned((holder >> LENGTH_BITS) + (holder & (1 << LENGTH_BITS) - 1))] = rank
            filled[b] = holder + 1
