"""Entries: what the readers give before receipts are matched.

An entry is a row of `Baskets`. Most entries are plain baskets. One that has a `RECEIPT` id may also be one line of its
receipt, or void it, and may have items with a quantity of zero or less. The store works out which baskets such entries
come to, by the rules in the `matching` package. An entry with no id is a plain basket, or is passed over.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum

import numpy as np
from xxhash import xxh3_64_intdigest

from fifg_stream.model.arrays import Bools, Ids, Longs, offsets_of
from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.columns import ACTION, QUANTITY_LESS_ONE, RECEIPT, RECEIPT_HASH
from fifg_stream.model.labels import Labels, LabelSubset
from fifg_stream.runtime.jit import kernel, unsigned

ONE_UNIT = 1_000_000  # quantities are whole millionths, so that they add up exactly
MAX_QUANTITY = 10**7 * ONE_UNIT  # a reader holds each quantity within this either way, so that sums fit 64 bits


class Action(IntEnum):
    """What an entry does to its receipt. Granules hold these numbers."""

    WHOLE = NO_TIME  # it is the whole receipt, which is also what a missing value means
    LINE = 1  # its items are added to the receipt
    VOID = 2  # it takes the receipt out, and has no items
    PASS = 3  # it does nothing, and has no items and no id; it is there only to be tallied


def quantities(entries: Baskets) -> Longs:
    """Return the quantity of each item of each entry, in millionths."""
    return entries.line_numbers(QUANTITY_LESS_ONE) + ONE_UNIT


def with_quantities(entries: Baskets, amounts: Longs) -> Baskets:
    """Return the entries with a quantity, in millionths, for each of their items."""
    return replace(entries, line_columns={**entries.line_columns, QUANTITY_LESS_ONE: amounts - ONE_UNIT})


def are_all_baskets(entries: Baskets) -> bool:
    """Return whether every entry is a basket as it stands, so that `sold` would change nothing."""
    if ACTION in entries.columns and (entries.numbers(ACTION) >= Action.VOID).any():
        return False
    return QUANTITY_LESS_ONE not in entries.line_columns or bool((quantities(entries) > 0).all())


def count_below(entries: Baskets, least: int) -> Longs:
    """Return how many of each entry's items have a quantity below `least`, which is at most one unit."""
    if QUANTITY_LESS_ONE not in entries.line_columns:
        return np.zeros(len(entries), np.int64)
    return np.diff(offsets_of(quantities(entries) < least)[entries.offsets])


def is_sold(entries: Baskets) -> Bools:
    """Return whether each entry, taken alone, is a basket. One with no items is, but one with only returns is not."""
    sizes = np.diff(entries.offsets)
    sells: Bools = (count_below(entries, 1) < sizes) | (sizes == 0)
    return sells & (entries.numbers(ACTION) < Action.VOID)


def sold(entries: Baskets) -> Baskets:
    """Return the baskets that the entries are when each is taken alone, with only the items that were sold."""
    if are_all_baskets(entries):
        return entries
    baskets = entries.where(is_sold(entries))
    return baskets.with_only_lines(quantities(baskets) > 0)


def hashes_of(labels: Sequence[str]) -> Longs:
    """Return a hash of each label: the top 63 bits of its XXH3. Granules hold these, so this must never change."""
    digests = np.fromiter(map(xxh3_64_intdigest, map(str.encode, labels)), np.uint64, len(labels))
    return (digests >> np.uint64(1)).astype(np.int64)


def with_hashed_ids(entries: Baskets) -> Baskets:
    """Return the entries with a hash in place of each receipt's id, which is all that matching needs."""
    if RECEIPT not in entries.columns:
        return entries
    ids = entries.labels(RECEIPT)
    if len(ids.names) > len(entries):  # a batch may share the labels of a whole file
        ids = Labels(LabelSubset(ids.names, ids.ids), np.arange(len(entries), dtype=np.int32))
    hashes = hashes_of(ids.names)
    hashes[hashes == hashes_of([""])] = NO_TIME
    return entries.without(RECEIPT).with_columns({RECEIPT_HASH: hashes[ids.ids]})


def has_ids(entries: Baskets) -> bool:
    """Return whether any of the entries has a hashed id."""
    return RECEIPT_HASH in entries.columns and bool((entries.numbers(RECEIPT_HASH) != NO_TIME).any())


def netted(offsets: Longs, items: Labels, amounts: Longs) -> tuple[Longs, Labels, Longs]:
    """Return rows of items and quantities with each item once in its row, and its quantities there added up."""
    offsets, ids, amounts = _netted(offsets, items.ids, amounts, len(items.names))
    return offsets, Labels(items.names, ids), amounts


@kernel
def _netted(offsets: Longs, ids: Ids, amounts: Longs, n_names: int) -> tuple[Longs, Ids, Longs]:
    """Return the new offsets, ids and amounts for `netted`. Row r is `ids[offsets[r]:offsets[r + 1]]`."""
    new_offsets = np.zeros(len(offsets), np.int64)
    new_ids, sums = np.empty(len(ids), np.int32), np.zeros(len(ids), np.int64)
    after_place = np.zeros(n_names, np.int64)  # by item: where it was last written in `new_ids`, plus one
    kept = 0
    for row in range(len(offsets) - 1):
        for j in range(unsigned(offsets[row]), unsigned(offsets[row + 1])):
            item = unsigned(ids[j])
            if after_place[item] <= new_offsets[row]:
                new_ids[kept] = item
                kept += 1
                after_place[item] = kept
            place = after_place[item] - 1
            sums[place] = min(max(sums[place] + amounts[j], -MAX_QUANTITY), MAX_QUANTITY)
        new_offsets[row + 1] = kept
    return new_offsets, new_ids[:kept], sums[:kept]
