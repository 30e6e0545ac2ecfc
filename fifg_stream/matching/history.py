"""A receipt's history, which is the entries that are kept for it, and the basket that they come to.

A receipt lives where its first entry was stored, which is its *home*: a granule, and a position in that granule. Later
entries go there too, so a receipt is always read, changed and pruned in one place. Most receipts have one entry, which
is their basket. Others also keep what may matter later, such as a return, a void, or another file's copy.

Entries here have the columns named below, besides those in `model/columns.py`.
"""

from dataclasses import replace

import numpy as np

from fifg_stream.matching.status import Status
from fifg_stream.model.arrays import Bools, Ids, Longs, Words, offsets_of
from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.columns import ACTION, RECEIPT_HASH, SEGMENT, TIME
from fifg_stream.model.labels import Labels
from fifg_stream.model.receipts import (
    Action,
    count_below,
    hashes_of,
    is_sold,
    netted,
    quantities,
    sold,
    with_quantities,
)
from fifg_stream.model.times import LATEST_TIME_MS
from fifg_stream.runtime.jit import kernel, step, unsigned

SOURCE = "source"  # labels: the id of the source that the entry came from, in which `ends` has its position
STATUS = "status"  # a `Status`
GRANULE = "granule"  # the id of the receipt's granule
HOME = "home"  # the receipt's position in that granule
WINDOW = "window"  # for a new entry: how near in time a receipt must be to match it, in milliseconds

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def as_separate_receipts(entries: Baskets, source_id: str) -> Baskets:
    """Return one source's entries with each as a receipt of its own, which is what they are until they are matched."""
    return entries.with_columns(
        {
            SOURCE: Labels([source_id], np.zeros(len(entries), np.int32)),
            STATUS: status_as_receipt(entries),
            HOME: entries.ends,
        }
    )


def status_as_receipt(entries: Baskets) -> Longs:
    """Return the status that each entry has if it stands for a whole receipt."""
    is_void = entries.numbers(ACTION) == Action.VOID
    return np.where(is_sold(entries), Status.BASKET, np.where(is_void, Status.VOIDED, Status.UNSOLD))


def in_home_order(entries: Baskets) -> Baskets:
    """Return the entries sorted by their homes. The entries of one receipt keep their order."""
    return entries.taken(np.lexsort([entries.numbers(HOME), entries.numbers(GRANULE)]))


def receipt_numbers(entries: Baskets) -> Longs:
    """Number the receipts from 0, and return each entry's number. The entries must be in home order."""
    granules, homes = entries.numbers(GRANULE), entries.numbers(HOME)
    is_next = (granules[1:] != granules[:-1]) | (homes[1:] != homes[:-1])
    return offsets_of(is_next)[: len(entries)]


def is_part(entries: Baskets) -> Bools:
    """Return whether each entry is a part of its receipt, and not a copy or a version that was skipped."""
    statuses = entries.numbers(STATUS)
    parts: Bools = (statuses != Status.DUPLICATE) & (statuses != Status.SKIPPED)
    return parts


def totals(entries: Baskets) -> Baskets:
    """Return one entry for each receipt, which is the sum of its parts. The entries must be in home order."""
    parts = entries.where(is_part(entries))
    return summed(parts, receipt_numbers(parts))


def summed(entries: Baskets, groups: Longs) -> Baskets:
    """Return one entry for each run of equal `groups`: its first, with the earliest time and all the items, netted."""
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    if len(firsts) == len(entries):
        return entries
    offsets, items, amounts = netted(
        entries.offsets[np.append(firsts, len(entries))], entries.items, quantities(entries)
    )
    columns = {name: column[firsts] for name, column in entries.columns.items()}
    times = entries.numbers(TIME)
    earliest = np.minimum.reduceat(np.where(times == NO_TIME, LATEST_TIME_MS + 1, times), firsts)
    columns[TIME] = np.where(earliest > LATEST_TIME_MS, NO_TIME, earliest)
    return with_quantities(Baskets(offsets, items, entries.ends[firsts], columns), amounts)


def baskets_of(entries: Baskets) -> Baskets:
    """Return the baskets that the receipts come to, each at its home's position. The entries must be in home order."""
    baskets = sold(totals(entries))
    return replace(baskets, ends=baskets.numbers(HOME))


def needs_history(entries: Baskets, source_id: str) -> Bools:
    """Return whether each entry must be kept beside the baskets of a granule that has the given source.

    It need not be if `as_separate_receipts` can make it again from its basket, but for items with a quantity of zero.
    The entries must be in home order.
    """
    receipts = receipt_numbers(entries)
    is_its_basket = (
        (np.bincount(receipts)[receipts] == 1)
        & (entries.numbers(STATUS) == Status.BASKET)
        & (entries.ends == entries.numbers(HOME))
        & entries.labels(SOURCE).equals(source_id)
        & (count_below(entries, 0) == 0)
    )
    needs: Bools = ~is_its_basket & (entries.numbers(RECEIPT_HASH) != NO_TIME)
    return needs


def receipt_keys(entries: Baskets) -> Words:
    """Return what each entry's receipt is known by, which is a hash of its id and its segment."""
    segments = entries.labels(SEGMENT)
    return keys_of(entries.numbers(RECEIPT_HASH), hashes_of(segments.names)[segments.ids])


def keys_of(id_hashes: Longs, segment_hashes: Longs) -> Words:
    """Return the keys for hashes of ids and of segments. Stores hold these, so this must never change."""
    keys: Words = id_hashes.astype(np.uint64) * _MULTIPLIER + (segment_hashes.astype(np.uint64) << np.uint64(1))
    return keys


def content_hashes(entries: Baskets, *, with_amounts: bool = False) -> Words:
    """Return a hash of which items each entry sells and returns, in any order. It covers quantities if `with_amounts`.

    Hashes can be compared only between entries that share one list of labels.
    """
    hashes = _item_hashes(entries.offsets, entries.items.ids, quantities(entries), with_amounts)
    return hashes + status_as_receipt(entries).astype(np.uint64)


@kernel
def _item_hashes(offsets: Longs, ids: Ids, amounts: Longs, with_amounts: bool) -> Words:
    """Return the sum of a hash of each item and its amount or sign. Row r is `ids[offsets[r]:offsets[r + 1]]`."""
    hashes = np.zeros(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        for j in range(unsigned(offsets[row]), unsigned(offsets[row + 1])):
            if amounts[j]:
                hashes[row] += _mixed(
                    _mixed(unsigned(ids[j] + 1)) + unsigned(amounts[j] if with_amounts else np.sign(amounts[j]))
                )
    return hashes


@step
def _mixed(number: np.uint64) -> np.uint64:
    """Return a number each of whose bits depends on all the bits of the given one."""
    for _ in range(2):
        number = (number ^ (number >> np.uint64(31))) * _MULTIPLIER
    return number ^ (number >> np.uint64(31))
