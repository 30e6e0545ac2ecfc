"""The limits that keep every encoded granule under Kafka's default record size of 1 MiB.

The byte cap works on an upper bound of what `codec` writes before compression. Unlike the compressed size, a bound can
be kept basket by basket. Ordinary times and positions do not move it, so a file and its replay give the same granules.
"""

import numpy as np

from fifg_stream.granulation.codec import FIXED_LABEL_COLUMN, MAX_BYTES, added_columns
from fifg_stream.model.arrays import Ids, Longs, offsets_of
from fifg_stream.model.baskets import NO_TIME, BasketColumn, Baskets, has_value
from fifg_stream.model.labels import Labels
from fifg_stream.runtime.jit import kernel, unsigned

MAX_REJECTS = 256  # in one granule, because they wait in memory until it closes

_BASKET_BYTES = 10  # 2 for its size, 3 for the step from the last basket's time, and 5 for the step in position
_LONG_TIME_STEP_BYTES = 6
_LONG_POSITION_STEP_BYTES = 4
_NUMBER_BYTES = 8
_ID_BYTES = 2
# A distinct label's header and count need 6 bytes. The rest keeps a granule under 65,536 labels, so an id fits 16 bits.
_LABEL_OVERHEAD_BYTES = 14
_MOST_BASKET_BYTES = (
    _BASKET_BYTES + _LONG_TIME_STEP_BYTES + _LONG_POSITION_STEP_BYTES + _ID_BYTES + _LABEL_OVERHEAD_BYTES
)


class ByteScan:
    """The byte cap applied to one batch of baskets, for granules that open anywhere in the batch."""

    def __init__(self, baskets: Baskets) -> None:
        self._baskets = baskets
        self._most_line_bytes = _most_bytes(baskets.items) + _NUMBER_BYTES * len(baskets.line_columns)
        self._most_basket_bytes = _MOST_BASKET_BYTES + sum(map(_most_bytes, baskets.columns.values()))

    def fitting(self, start: int, most: int) -> int:
        """Return how many of the `most` baskets from number `start` on fit one granule."""
        n_lines = int(self._baskets.offsets[start + most] - self._baskets.offsets[start])
        if n_lines * self._most_line_bytes + most * self._most_basket_bytes <= MAX_BYTES:
            return most  # they fit even in the worst case, so there is no need to count
        count = int(np.count_nonzero(_granule_bytes(self._baskets.between(start, start + most)) <= MAX_BYTES))
        if not count:
            raise ValueError("a basket is too large for a granule of its own")
        return count


def _most_bytes(column: BasketColumn) -> int:
    """Return the most that one value of a column can add to a granule."""
    if isinstance(column, Labels):
        return _ID_BYTES + _LABEL_OVERHEAD_BYTES + int(column.name_bytes.max(initial=0))
    return _NUMBER_BYTES


def _granule_bytes(baskets: Baskets) -> Longs:
    """Return, for each basket, the bound on the size of a granule that holds the baskets up to and including it."""
    sizes = np.full(len(baskets), _BASKET_BYTES)
    sizes[1:] += _LONG_POSITION_STEP_BYTES * (np.diff(baskets.ends) >= 1 << 32)
    if baskets.times_ms is not None:
        sizes[1:] += _LONG_TIME_STEP_BYTES * (np.abs(np.diff(baskets.times_ms)) >= 1 << 15)
    one_each = np.arange(len(baskets) + 1)  # the offsets of a column that has one value for each basket
    totals: Longs = (
        np.cumsum(sizes)
        + _column_bytes(baskets.items, baskets.offsets)
        + _column_bytes(baskets.labels(FIXED_LABEL_COLUMN), one_each)
    )
    # Any other column is written only if the granule has a value in it. So it costs nothing before its first value,
    # and the boundaries do not depend on whether a batch leaves out a column that is empty.
    for columns, offsets, missing in (
        (added_columns(baskets), one_each, NO_TIME),
        (baskets.line_columns, baskets.offsets, 0),
    ):
        for column in columns.values():
            is_written = offsets_of(has_value(column, missing))[offsets[1:]] > 0
            totals += np.where(is_written, _column_bytes(column, offsets), 0)
    return totals


def _column_bytes(column: BasketColumn, offsets: Longs) -> Longs:
    """Return the running total of a column's bytes. Basket b has the values from `offsets[b]` to `offsets[b + 1]`."""
    if isinstance(column, Labels):
        return _label_bytes(offsets, column.ids, column.name_bytes)
    return _NUMBER_BYTES * offsets[1:]


@kernel
def _label_bytes(offsets: Longs, ids: Ids, name_bytes: Longs) -> Longs:
    """Return the running total of a label column's bytes after each basket. It is exact only up to `MAX_BYTES`.

    Basket b has the labels `ids[offsets[b]:offsets[b + 1]]`, and `name_bytes` has the size of each label by id.
    """
    totals = np.full(len(offsets) - 1, MAX_BYTES + 1, np.int64)
    is_new = np.ones(len(name_bytes), np.uint8)
    total = 0
    for basket in range(len(totals)):
        for j in range(unsigned(offsets[basket]), unsigned(offsets[basket + 1])):
            label = unsigned(ids[j])
            # A label's text is counted only once. Multiplying avoids a branch that the processor could not predict.
            total += _ID_BYTES + is_new[label] * (name_bytes[label] + _LABEL_OVERHEAD_BYTES)
            is_new[label] = 0
        if total > MAX_BYTES:
            break
        totals[basket] = total
    return totals
