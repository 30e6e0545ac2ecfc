"""The limits that keep every encoded granule under Kafka's default record size of 1 MiB.

The byte cap works on an upper bound of what `codec` writes before compression. A bound, unlike the compressed size,
can be kept basket by basket, and ordinary times and positions do not move it: a file and its replay close alike.
"""

import numpy as np

from fifg_stream.model.arrays import Ids, Longs
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import SEGMENT
from fifg_stream.runtime.jit import kernel, unsigned

MAX_REJECTS = 256  # they wait in memory for their granule
MAX_BYTES = 1_000_000  # what is left of 1 MiB covers the header and the rejects' positions


_ITEM_BYTES = 2
_BASKET_BYTES = 12  # size 2, segment 2, time step 3, position step 5
_LONG_TIME_STEP_BYTES = 6
_LONG_POSITION_STEP_BYTES = 4
_NAME_BYTES = 14  # header and count need 6; the rest keeps a granule under 65,536 names, so that an id fits 16 bits


class ByteScan:
    """The byte cap applied to one run of baskets, for collections that open anywhere in it."""

    def __init__(self, baskets: Baskets) -> None:
        self._baskets = baskets
        self._step_bytes = np.zeros(len(baskets), np.int64)
        self._step_bytes[1:] = _LONG_POSITION_STEP_BYTES * (np.diff(baskets.ends) >= 1 << 32)
        if baskets.times_ms is not None:
            self._step_bytes[1:] += _LONG_TIME_STEP_BYTES * (np.abs(np.diff(baskets.times_ms)) >= 1 << 15)
        longest_item, longest_segment = (
            int(c.name_bytes.max(initial=0)) for c in (baskets.items, baskets.labels(SEGMENT))
        )
        self._most_item_bytes = _ITEM_BYTES + longest_item + _NAME_BYTES
        self._most_basket_bytes = _BASKET_BYTES + int(self._step_bytes.max(initial=0)) + longest_segment + _NAME_BYTES

    def fitting(self, start: int, most: int) -> int:
        """How many of the `most` baskets from `start` fit one granule."""
        items, segments = self._baskets.items, self._baskets.labels(SEGMENT)
        entries = int(self._baskets.offsets[start + most] - self._baskets.offsets[start])
        if entries * self._most_item_bytes + most * self._most_basket_bytes <= MAX_BYTES:
            return most
        count = _fitting(
            self._baskets.offsets[start : start + most + 1],
            items.ids,
            items.name_bytes,
            segments.ids[start:],
            segments.name_bytes,
            self._step_bytes[start:],
        )
        if most and not count:
            raise ValueError("a basket is too large for a granule of its own")
        return count


@kernel
def _fitting(offsets: Longs, items: Ids, item_bytes: Longs, segments: Ids, segment_bytes: Longs, steps: Longs) -> int:
    new_item = np.ones(len(item_bytes), np.uint8)
    new_segment = np.ones(len(segment_bytes), np.uint8)
    total = 0
    for b in range(len(offsets) - 1):
        total += _BASKET_BYTES + (steps[b] if b else 0)
        total += new_segment[segments[b]] * (segment_bytes[segments[b]] + _NAME_BYTES)
        new_segment[segments[b]] = 0
        for j in range(unsigned(offsets[b]), unsigned(offsets[b + 1])):
            item = unsigned(items[j])
            total += _ITEM_BYTES + new_item[item] * (item_bytes[item] + _NAME_BYTES)
            new_item[item] = 0
        if total > MAX_BYTES:
            return b
    return len(offsets) - 1
