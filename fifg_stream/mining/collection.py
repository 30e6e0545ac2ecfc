"""The granules that a query adds up, as flat arrays over one list of items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fifg_stream.arrays import Ids, Longs, Shorts
from fifg_stream.jit import kernel


@dataclass(frozen=True, eq=False)
class Rows:
    """Row r is `ids[offsets[r]:offsets[r + 1]]`."""

    offsets: Longs
    ids: Ids

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def renumbered(self, number: Ids) -> "Rows":
        """Each id replaced by its `number`, and dropped where that is -1."""
        return Rows(*_renumber(self.offsets, self.ids, number))


@dataclass(frozen=True, eq=False)
class Collection:
    labels: Sequence[str]
    sizes: Longs  # n of each granule
    members: Rows  # the items of each granule's fuzzy set
    counts: Shorts  # beside `members.ids`: how many of the granule's baskets hold the item
    baskets: Rows | None

    @property
    def n_baskets(self) -> int:
        return int(self.sizes.sum())

    def restricted(self, items: Sequence[int]) -> "Collection":
        """Just these items, numbered in the order given."""
        number = np.full(len(self.labels), -1, np.int32)
        number[np.array(items, np.int64)] = np.arange(len(items))
        return Collection(
            [self.labels[item] for item in items],
            self.sizes,
            self.members.renumbered(number),
            self.counts[(number >= 0)[self.members.ids]],
            None if self.baskets is None else self.baskets.renumbered(number),
        )


@kernel
def _renumber(offsets: Longs, ids: Ids, number: Ids) -> tuple[Longs, Ids]:
    new_offsets = np.zeros(len(offsets), np.int64)
    new_ids = np.empty(len(ids), np.int32)
    kept = 0
    for row in range(len(offsets) - 1):
        for j in range(offsets[row], offsets[row + 1]):
            new = number[ids[j]]
            new_ids[kept] = new
            kept += new >= 0
        new_offsets[row + 1] = kept
    return new_offsets, new_ids[:kept]
