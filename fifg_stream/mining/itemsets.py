"""Itemsets with their values, in arrays, and the order that results come in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fifg_stream.arrays import Bools, Floats, Ids, Longs

NO_ITEM = -1


@dataclass(frozen=True, eq=False)
class Itemsets:
    """Each row of `items` is one itemset: rising ids, padded with NO_ITEM. Ids rise with the items' text.

    A value is the measure times the number of baskets, so under `exact` it is the count.
    """

    items: Ids
    values: Floats

    @staticmethod
    def joined(parts: Sequence["Itemsets"]) -> "Itemsets":
        values = np.concatenate([np.zeros(0), *(part.values for part in parts)])
        items = np.full((len(values), max((part.items.shape[1] for part in parts), default=1)), NO_ITEM, np.int32)
        row = 0
        for part in parts:
            items[row : row + len(part), : part.items.shape[1]] = part.items
            row += len(part)
        return Itemsets(items, values)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Longs | Bools) -> "Itemsets":
        return Itemsets(self.items[rows], self.values[rows])

    @property
    def lengths(self) -> Longs:
        lengths: Longs = np.count_nonzero(self.items != NO_ITEM, axis=1)
        return lengths

    def ranked(self) -> "Itemsets":
        """Value falling, then shorter first, then items as text."""
        keys: list[NDArray[Any]] = [*self._text_keys(), self.lengths.astype(np.uint8), -self.values]
        return self[np.lexsort(keys)]

    def of_length(self, length: int) -> Ids:
        """The rows of one length, in text order."""
        level = self[self.lengths == length]
        return np.ascontiguousarray(level.items[np.lexsort(level._text_keys()), :length])

    def _text_keys(self) -> list[Ids]:
        # numpy sorts 16-bit keys by radix, several times faster. Padding wraps, but only ever meets padding.
        return list(self.items.T[::-1].astype(np.uint16 if self.items.max(initial=0) < 1 << 16 else np.int32, "C"))


def new_prefixes(rows: Ids) -> Bools:
    """Which rows differ from the one before in more than their last item."""
    fresh = np.ones(len(rows), np.bool_)
    fresh[1:] = (rows[1:, :-1] != rows[:-1, :-1]).any(axis=1)
    return fresh
