"""Entries: what the readers give before receipts are matched.

An entry is a row of `Baskets`. Most entries are plain baskets. One that has a `RECEIPT` id may also be one line of its
receipt, or void it, and may have items with a quantity of zero or less. The store works out which baskets such entries
come to, by the rules in the `matching` package. An entry with no id is a plain basket, or is passed over.
"""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from fifg_stream.model.arrays import Bools, Longs, offsets_of
from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.columns import ACTION, QUANTITY_LESS_ONE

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


def is_sold(entries: Baskets) -> Bools:
    """Return whether each entry, taken alone, is a basket. One with no items is, but one with only returns is not."""
    n_sold = np.diff(offsets_of(quantities(entries) > 0)[entries.offsets])
    sells: Bools = (n_sold > 0) | (np.diff(entries.offsets) == 0)
    return sells & (entries.numbers(ACTION) < Action.VOID)


def sold(entries: Baskets) -> Baskets:
    """Return the baskets that the entries are when each is taken alone, with only the items that were sold."""
    if are_all_baskets(entries):
        return entries
    baskets = entries.where(is_sold(entries))
    return baskets.with_only_lines(quantities(baskets) > 0)
