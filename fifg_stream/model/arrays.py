"""Array types, and the offsets that cut a flat array into rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Shorts = NDArray[np.uint16]
Ids = NDArray[np.int32]
Longs = NDArray[np.int64]
Words = NDArray[np.uint64]
Floats = NDArray[np.float64]


def offsets_of(sizes: NDArray[Any] | list[int]) -> Longs:
    """Row r of a flat array with rows of these sizes is `flat[offsets[r]:offsets[r + 1]]`."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets
