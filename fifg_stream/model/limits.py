"""The last step of every reader: lists of item ids become baskets, within the limits."""

import numpy as np

from fifg_stream.model.arrays import Ids, Longs
from fifg_stream.model.labels import Labels
from fifg_stream.runtime.jit import kernel, unsigned

MAX_BASKETS = 65_535  # in one granule, so that a count fits 16 bits

# Readers refuse a basket past these, so any basket fits a granule of its own.
MAX_BASKET_ITEMS = 20_000
MAX_LABEL_BYTES = 1000
MAX_BASKET_LABEL_BYTES = 500_000


def as_basket_sets(offsets: Longs, items: Labels) -> tuple[Longs, Labels, dict[int, str]]:
    """Drop repeats and negative ids from each list. Also returns, by list, why those past a limit are."""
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
    """By basket, as `as_basket_sets` gives its problems."""
    rows = np.flatnonzero((column.name_bytes > MAX_LABEL_BYTES)[column.ids]).tolist()
    return dict.fromkeys(rows, f"its {name}'s label is over the limit of {MAX_LABEL_BYTES:,} bytes")


@kernel
def _distinct(offsets: Longs, ids: Ids, name_bytes: Longs) -> tuple[Longs, Ids, Longs, Longs]:
    """The rows as sets, with the total and the greatest label size of each."""
    n = len(offsets) - 1
    new_offsets, total, longest = np.zeros(n + 1, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    new_ids = np.empty(len(ids), np.int32)
    next_after = np.zeros(len(name_bytes), np.int64)  # one past the last row that held the item
    kept = 0
    for row in range(n):
        size = most = 0
        for j in range(unsigned(offsets[row]), unsigned(offsets[row + 1])):
            item = unsigned(ids[j])
            if ids[j] >= 0 and next_after[item] <= row:
                next_after[item], new_ids[unsigned(kept)] = row + 1, item
                kept, size, most = kept + 1, size + name_bytes[item], max(most, name_bytes[item])
        new_offsets[row + 1], total[row], longest[row] = kept, size, most
    return new_offsets, new_ids[:kept], total, longest
