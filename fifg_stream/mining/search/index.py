"""Lays baskets out so that a search can quickly find those that hold an item."""

from typing import NamedTuple

import numpy as np

from fifg_stream.model.arrays import Ids, Longs, Words, offsets_of, places_of
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.runtime.intrinsics import LINE_IDS, LINE_WORDS, pack_and_clear_flags
from fifg_stream.runtime.jit import kernel, unsigned
from fifg_stream.runtime.parallel import CORES, parallel_map, split_range

LINE_BITS = 64 * LINE_WORDS  # the bits in a cache line; a bitset is a whole number of lines
LENGTH_BITS = 16
LENGTH_MASK = (1 << LENGTH_BITS) - 1
_PART_ENTRIES = 1 << 17  # baskets are sorted in parts of this many items, which fit in one core's cache


class BasketIndex(NamedTuple):
    """The baskets that hold each of some chosen items. An item is known by its rank, where 0 is the commonest.

    The index has either `bits`, or the three arrays after it. Those that it does not use are empty.
    """

    items: Ids  # by rank: the item's id
    places: Ids  # by rank: the item's place in the list of chosen items
    counts: Longs  # by rank: how many baskets hold the item
    bits: Words  # row r + 1 is the bitset of rank r
    occurrence_offsets: Longs  # by rank: where the item's occurrences start
    # An occurrence is one item in one basket. Its low LENGTH_BITS say how many commoner items the basket has, and its
    # other bits say where the basket starts in `ranks`.
    occurrences: Longs
    ranks: Ids  # the items of one basket after another, each basket's in rising order


def build_index(baskets: RaggedIds, item_counts: Longs, chosen: Ids | Longs, min_count: int) -> BasketIndex:
    """Return an index of the chosen item ids, in whichever layout is quicker to search down to `min_count`."""
    places = np.argsort(-item_counts[chosen], kind="stable").astype(np.int32)
    items = chosen[places].astype(np.int32)
    counts = item_counts[items]
    slots = places_of(items, len(item_counts)) + 1  # by item id: its rank plus one, or 0 to leave it out
    if 128 * min_count >= len(baskets) and len(items) ** 2 * len(baskets) <= 2048 * int(counts.sum()):
        # There are so few items that ANDing every pair of them costs less than sorting the baskets would.
        unused = (np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int32))
        return BasketIndex(items, places, counts, item_bitsets(baskets, slots, len(items)), *unused)
    return BasketIndex(items, places, counts, np.zeros((0, 0), np.uint64), *_occurrences(baskets, slots, len(items)))


def item_bitsets(baskets: RaggedIds, slots: Ids, n_items: int) -> Words:
    """Return a matrix in which bit b of row `slots[i]` says whether basket b holds item i.

    The `n_items` items that matter have slots from 1 up. All others have slot 0, so row 0 is of no use.
    """
    n_words = (len(baskets) + LINE_BITS - 1) // LINE_BITS * LINE_WORDS
    bits = aligned_words((n_items + 1) * n_words).reshape(n_items + 1, n_words)
    parts = split_range(len(baskets), min(CORES, baskets.n_ids // _PART_ENTRIES), LINE_BITS)
    parallel_map(lambda part: _set_bits(baskets.offsets, baskets.ids, slots, *part, bits), parts)
    return bits


def aligned_words(size: int) -> Words:
    """Return an unfilled array that starts on a cache line, since a load that straddles two takes twice as long."""
    words = np.empty(size + LINE_WORDS, np.uint64)
    return words[-words.ctypes.data // 8 % LINE_WORDS :][:size]


def _occurrences(baskets: RaggedIds, slots: Ids, n_items: int) -> tuple[Longs, Longs, Ids]:
    """Return the `occurrence_offsets`, `occurrences` and `ranks` of a `BasketIndex`."""
    parts = split_range(len(baskets), baskets.n_ids // max(_PART_ENTRIES, 16 * n_items))
    ranks = np.empty(baskets.n_ids + LINE_IDS, np.int32)  # the search copies whole lines, so it reads past the end
    ends = np.empty(len(baskets), np.int64)
    tallies = np.array(
        parallel_map(lambda part: _pack_ranks(baskets.offsets, baskets.ids, slots, n_items, *part, ranks, ends), parts)
    )
    offsets = offsets_of(tallies.sum(axis=0))
    starts = offsets[:-1] + tallies.cumsum(axis=0) - tallies  # by part and rank: where its occurrences go
    occurrences = np.empty(offsets[-1], np.int64)

    def sort_part(part: int) -> None:
        first, last = parts[part]
        _sort_baskets(ranks, baskets.offsets[first], ends[first:last], tallies[part], starts[part], occurrences)

    parallel_map(sort_part, range(len(parts)))
    return offsets, occurrences, ranks


@kernel
def _set_bits(offsets: Longs, ids: Ids, slots: Ids, first: int, last: int, bits: Words) -> None:
    """Fill the words of `bits` that belong to the baskets from `first` up to `last`, as `item_bitsets` describes.

    Basket b has the items `ids[offsets[b]:offsets[b + 1]]`. Each bit is first set as a byte of `flags`, because
    writing a byte need not wait for the write before it.
    """
    flags = np.zeros(64 * len(bits), np.uint8)
    for word in range(first // 64, (last + LINE_BITS - 1) // LINE_BITS * LINE_WORDS):
        for basket in range(64 * word, min(64 * word + 64, last)):
            for j in range(unsigned(offsets[basket]), unsigned(offsets[basket + 1])):
                flags[unsigned(64 * slots[unsigned(ids[j])] + (basket & 63))] = 1
        for slot in range(len(bits)):
            bits[slot, word] = pack_and_clear_flags(flags, 64 * slot)


@kernel
def _pack_ranks(
    offsets: Longs, ids: Ids, slots: Ids, n_items: int, first: int, last: int, ranks: Ids, ends: Longs
) -> Longs:
    """Write the chosen items of the baskets from `first` up to `last` as ranks, and return the count of each rank.

    Basket b has the items `ids[offsets[b]:offsets[b + 1]]`, and `slots` has each item's rank plus one, or 0 to leave it
    out. The ranks go into `ranks` from `offsets[first]` on, and `ends[b]` gets the place where basket b's ranks end.
    """
    end = offsets[first]
    for basket in range(first, last):
        for j in range(unsigned(offsets[basket]), unsigned(offsets[basket + 1])):
            slot = slots[unsigned(ids[j])]
            ranks[unsigned(end)] = slot - 1
            end += slot > 0  # to avoid a branch, every item is written, and one that is left out is overwritten
        ends[basket] = end
    tally = np.zeros(n_items, np.int64)
    for j in range(unsigned(offsets[first]), unsigned(end)):
        tally[unsigned(ranks[j])] += 1
    return tally


@kernel
def _sort_baskets(ranks: Ids, start: int, ends: Longs, tally: Longs, starts: Longs, occurrences: Longs) -> None:
    """Sort each of some baskets' `ranks` in place, and write their `occurrences`.

    The first basket begins at `ranks[start]`, and basket b ends at `ends[b]`. Rank r is in `tally[r]` of these baskets,
    and its occurrences go from `starts[r]` on. This is a counting sort: it lists the baskets of each rank, and then
    deals the ranks back to their baskets in rising order.
    """
    cursor = np.empty(len(tally), np.int64)  # by rank: its next place in `baskets_by_rank`
    total = 0
    for rank in range(len(tally)):
        cursor[rank] = total
        total += tally[rank]
    baskets_by_rank = np.empty(total, np.int32)
    next_occurrence = np.empty(len(ends), np.int64)  # by basket
    for b in range(len(ends)):
        next_occurrence[b] = start << LENGTH_BITS
        for j in range(unsigned(start), unsigned(ends[b])):
            place = cursor[unsigned(ranks[j])]
            baskets_by_rank[unsigned(place)], cursor[unsigned(ranks[j])] = b, place + 1
        start = ends[b]
    for rank in range(len(tally)):
        shift = starts[rank] - (cursor[rank] - tally[rank])
        for place in range(cursor[rank] - tally[rank], cursor[rank]):
            b = unsigned(baskets_by_rank[unsigned(place)])
            occurrences[unsigned(place + shift)] = occurrence = next_occurrence[b]
            ranks[unsigned((occurrence >> LENGTH_BITS) + (occurrence & LENGTH_MASK))] = rank
            next_occurrence[b] = occurrence + 1
