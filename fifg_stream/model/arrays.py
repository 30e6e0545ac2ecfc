"""Short names for numpy array types, and two ways to index arrays: by the offsets of rows, and by the places of ids."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Shorts = NDArray[np.uint16]
Ids = NDArray[np.int32]  # numbers that stand for items or other labels
Longs = NDArray[np.int64]
Words = NDArray[np.uint64]  # bitsets and hashes
Floats = NDArray[np.float64]


def offsets_of(sizes: NDArray[Any] | list[int]) -> Longs:
    """Return where each row starts in a flat array whose rows have these sizes, followed by where the last one ends.

    Row r is then `flat[offsets[r]:offsets[r + 1]]`. Sizes of 2, 0 and 3 give the offsets 0, 2, 2 and 5.
    """
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def places_of(ids: Ids | Longs, n_ids: int) -> Ids:
    """Return, for each number below `n_ids`, its place among some distinct `ids`, or -1 if it is not one of them."""
    places = np.full(n_ids, -1, np.int32)
    places[ids] = np.arange(len(ids))
    return places
