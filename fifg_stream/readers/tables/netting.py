"""Adds up the quantities of each item within a receipt, so that wine +1 and then wine -1 is no wine."""

from dataclasses import replace

import numpy as np

from fifg_stream.model.arrays import Longs
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.receipts import ONE_UNIT, netted, with_quantities
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.blocks import Block


def with_net_quantities(entries: Baskets, receipts: Block, amounts: Longs, report: ReadReport) -> Baskets:
    """Return the entries with the net quantity of each item, and report how many sold items the returns cancelled.

    `receipts` has a row for each entry, in which an item may come several times. `amounts` has each cell's quantity.
    """
    offsets, items, net = netted(receipts.offsets, receipts.cells, amounts)
    if (amounts < 0).any():
        _, _, without_returns = netted(receipts.offsets, receipts.cells, np.maximum(amounts, 0))
        report.cancelled += int(np.count_nonzero((without_returns > 0) & (net <= 0)))
    entries = replace(entries, offsets=offsets, items=items)
    return entries if (net == ONE_UNIT).all() else with_quantities(entries, net)
