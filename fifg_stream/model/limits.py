"""The limits on a basket, and the last step of every reader, which turns lists of items into sets."""

import numpy as np

from fifg_stream.model.arrays import Ids, Longs
from fifg_stream.model.labels import Labels
from fifg_stream.runtime.jit import kernel, unsigned

MAX_BASKETS = 65_535  # in one granule, so that a count fits 16 bits

# Readers refuse a basket past these limits, so that any basket fits a granule of its own.
MAX_BASKET_ITEMS = 20_000
MAX_LABEL_BYTES = 1000
MAX_BASKET_LABEL_BYTES = 500_000


def as_basket_sets(offsets: Longs, items: Labels) -> tuple[Longs, Labels, dict[int, str]]:
    """Return the offsets and items of the lists as sets, and the reason for each list that is past a limit, by row.

    Repeated items, negative ids and the label "" are dropped.
    """
    offsets, ids, label_bytes, longest = _distinct(offsets, items.ids, items.name_bytes)
    problems = {}
    for what, measured, limit in (
        ("its labels take {:,} bytes", label_bytes, MAX_BASKET_LABEL_BYTES),
        ("it has {:,} distinct items", np.diff(offsets), MAX_BASKET_ITEMS),
        ("an item's label takes {:,} bytes", longest, MAX_LABEL_BYTES),
    ):
        for row in np.flatnonzero(measured > limit).tolist():
            problems[row] = f"{what.format(measured[row])}, and the limit is {limit:,}"
    return offsets, Labels(items.names, ids), problems


def long_labels(name: str, column: Labels) -> dict[int, str]:
    """Return the reason for each basket whose label in the named column is too long, by row."""
    rows = np.flatnonzero((column.name_bytes > MAX_LABEL_BYTES)[column.ids]).tolist()
    return dict.fromkeys(rows, f"its {name}'s label is over the limit of {MAX_LABEL_BYTES:,} bytes")


@kernel
def _distinct(offsets: Longs, ids: Ids, name_bytes: Longs) -> tuple[Longs, Ids, Longs, Longs]:
    """Return the rows as sets, in new offsets and ids, and each row's total and greatest label size in bytes.

    Row r is `ids[offsets[r]:offsets[r + 1]]`, and `name_bytes` has the size of each label by id.
    """
    n = len(offsets) - 1
    new_offsets, new_ids = np.zeros(n + 1, np.int64), np.empty(len(ids), np.int32)
    totals, longest = np.zeros(n, np.int64), np.zeros(n, np.int64)
    last_row = np.where(name_bytes > 0, -1, n)  # the last row that held each item; "" counts as held by every row
    kept = 0
    for row in range(n):
        total = most = 0
        for j in range(unsigned(offsets[row]), unsigned(offsets[row + 1])):
            item = unsigned(ids[j])
            if ids[j] >= 0 and last_row[item] < row:
                last_row[item] = row
                new_ids[unsigned(kept)] = item
                kept += 1
                total, most = total + name_bytes[item], max(most, name_bytes[item])
        new_offsets[row + 1], totals[row], longest[row] = kept, total, most
    return new_offsets, new_ids[:kept], totals, longest
