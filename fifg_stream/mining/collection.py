"""The granules that a query adds up, as flat arrays over one list of items."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fifg_stream.arrays import Bools, Ids, Longs, Shorts, offsets_of
from fifg_stream.errors import InputError
from fifg_stream.jit import kernel, unsigned


@dataclass(frozen=True, eq=False)
class Rows:
    """Row r is `ids[offsets[r]:offsets[r + 1]]`."""

    offsets: Longs
    ids: Ids

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        sizes = np.concatenate([np.zeros(0, np.int64), *(np.diff(part.offsets) for part in parts)])
        return Rows(offsets_of(sizes), np.concatenate([np.zeros(0, np.int32), *(part.ids for part in parts)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def entries(self) -> int:
        return int(self.offsets[-1] - self.offsets[0])


@dataclass(frozen=True, eq=False)
class Collection:
    labels: Sequence[str]
    sizes: Longs  # n of each granule
    members: Rows  # the items of each granule's fuzzy set
    counts: Shorts  # beside `members.ids`: how many of the granule's baskets hold the item
    baskets: Rows | None

    @staticmethod
    def joined(parts: Sequence["Collection"]) -> "Collection":
        """Of parts that have their baskets, and whose labels each begin with those of the one before."""
        return Collection(
            parts[-1].labels if parts else [],
            np.concatenate([np.zeros(0, np.int64), *(part.sizes for part in parts)]),
            Rows.joined([part.members for part in parts]),
            np.concatenate([np.zeros(0, np.uint16), *(part.counts for part in parts)]),
            Rows.joined([part.with_baskets() for part in parts]),
        )

    @property
    def n_baskets(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def item_counts(self) -> Longs:
        return self.capped_counts(1, 1)

    def capped_counts(self, p: int, q: int) -> Longs:
        """For each item, q times the sum over granules of min(count, n * p / q)."""
        totals = np.zeros(len(self.labels), np.int64)
        _add_capped(self.members.offsets, self.members.ids, self.counts, self.sizes, p, q, totals)
        return totals

    def with_baskets(self) -> Rows:
        if self.baskets is None:
            raise InputError(
                "exact counts need the baskets, and some granules were made with --fuzzy-only: "
                "choose --measure gsup, min or product"
            )
        return self.baskets

    def restricted(self, items: Ids) -> "Collection":
        """The fuzzy sets of just these items, numbered in the order given."""
        number = np.full(len(self.labels), -1, np.int32)
        number[items] = np.arange(len(items))
        kept = np.flatnonzero((number >= 0)[self.members.ids])
        members = Rows(np.searchsorted(kept, self.members.offsets), number[self.members.ids[kept]])
        labels = list(map(self.labels.__getitem__, items.tolist()))
        return Collection(labels, self.sizes, members, self.counts[kept], None)


def in_text_order(chosen: Bools, labels: Sequence[str]) -> Ids:
    return np.array(sorted(np.flatnonzero(chosen).tolist(), key=labels.__getitem__), np.int32)


@kernel
def _add_capped(offsets: Longs, items: Ids, counts: Shorts, sizes: Longs, p: int, q: int, totals: Longs) -> None:
    for g in range(len(sizes)):
        for j in range(unsigned(offsets[g]), unsigned(offsets[g + 1])):
            totals[unsigned(items[j])] += min(np.int64(counts[j]) * q, sizes[g] * p)
