"""Adds up the quantities of each item within a receipt, so that wine +1 and then wine -1 is no wine."""

import numpy as np

from fifg_stream.model.arrays import Ids, Longs
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.receipts import MAX_QUANTITY, ONE_UNIT, with_quantities
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.blocks import Block
from fifg_stream.runtime.jit import kernel, unsigned

_MAX_TOTAL = 1 << 62  # a running total stops here, so that it cannot wrap round


def with_net_quantities(entries: Baskets, receipts: Block, amounts: Longs, report: ReadReport) -> Baskets:
    """Return the entries with the net quantity of each item, and report how many sold items the returns cancelled.

    `receipts` has a row for each entry, in which an item may come several times. `amounts` has each cell's quantity.
    """
    net, n_cancelled = _net(
        receipts.offsets, receipts.cells.ids, amounts, entries.offsets, entries.items.ids, len(entries.items.names)
    )
    report.cancelled += n_cancelled
    return entries if (net == ONE_UNIT).all() else with_quantities(entries, net)


@kernel
def _net(offsets: Longs, ids: Ids, amounts: Longs, set_offsets: Longs, set_ids: Ids, n_ids: int) -> tuple[Longs, int]:
    """Return the net quantity for each of `set_ids`, and how many of them were sold but come to zero or less.

    Receipt r has the lines `ids[offsets[r]:offsets[r + 1]]`, with their quantities in `amounts`. Its distinct items are
    `set_ids[set_offsets[r]:set_offsets[r + 1]]`.
    """
    net = np.empty(len(set_ids), np.int64)
    totals, was_sold = np.zeros(n_ids, np.int64), np.zeros(n_ids, np.bool_)  # by item, within the current receipt
    n_cancelled = 0
    for receipt in range(len(offsets) - 1):
        for line in range(unsigned(offsets[receipt]), unsigned(offsets[receipt + 1])):
            item = unsigned(ids[line])
            totals[item] = min(max(totals[item] + amounts[line], -_MAX_TOTAL), _MAX_TOTAL)
            was_sold[item] |= amounts[line] > 0
        for place in range(unsigned(set_offsets[receipt]), unsigned(set_offsets[receipt + 1])):
            item = unsigned(set_ids[place])
            net[place] = min(max(totals[item], -MAX_QUANTITY), MAX_QUANTITY)
            if was_sold[item] and totals[item] <= 0:
                n_cancelled += 1
            totals[item], was_sold[item] = 0, False
    return net, n_cancelled
