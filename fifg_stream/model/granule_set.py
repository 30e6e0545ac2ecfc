"""The granules that a query adds up, as flat arrays over one list of items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fifg_stream.errors import BasketsLeftOut
from fifg_stream.model.arrays import Bools, Ids, Longs, Shorts, offsets_of
from fifg_stream.model.limits import MAX_BASKETS
from fifg_stream.runtime.jit import kernel, unsigned


@dataclass(frozen=True, eq=False)
class RaggedIds:
    """Row r is `ids[offsets[r]:offsets[r + 1]]`."""

    offsets: Longs
    ids: Ids

    @staticmethod
    def of(sizes: Longs, ids: Ids) -> "RaggedIds":
        return RaggedIds(offsets_of(sizes), ids)

    @staticmethod
    def joined(parts: Sequence["RaggedIds"]) -> "RaggedIds":
        sizes = np.concatenate([np.zeros(0, np.int64), *(np.diff(part.offsets) for part in parts)])
        return RaggedIds.of(sizes, np.concatenate([np.zeros(0, np.int32), *(part.ids for part in parts)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def entries(self) -> int:
        return int(self.offsets[-1] - self.offsets[0])

    def taken(self, rows: Longs) -> "RaggedIds":
        offsets = offsets_of(self.offsets[rows + 1] - self.offsets[rows])
        return RaggedIds(offsets, _taken(self.offsets, self.ids, rows, offsets[-1]))


@dataclass(frozen=True, eq=False)
class GranuleSet:
    labels: Sequence[str]
    sizes: Longs  # n of each granule
    members: RaggedIds  # the items of each granule's fuzzy set
    counts: Shorts  # beside `members.ids`: how many of the granule's baskets hold the item
    baskets: RaggedIds | None

    @staticmethod
    def of(labels: Sequence[str], sizes: Longs, baskets: RaggedIds) -> "GranuleSet":
        """The baskets, cut into granules of these sizes."""
        offsets, members, counts = _fuzzy_sets(baskets.offsets[offsets_of(sizes)], baskets.ids, len(labels))
        return GranuleSet(labels, sizes, RaggedIds(offsets, members), counts, baskets)

    @staticmethod
    def uncut(labels: Sequence[str], baskets: RaggedIds) -> "GranuleSet":
        """In as few granules as can hold them, for figures that do not depend on where granules end."""
        return GranuleSet.of(labels, np.diff([*range(0, len(baskets), MAX_BASKETS), len(baskets)]), baskets)

    @staticmethod
    def joined(parts: Sequence["GranuleSet"]) -> "GranuleSet":
        """Of parts whose labels each begin with those of the one before."""
        if len(filled := [part for part in parts if len(part.sizes)]) == 1:
            return replace(filled[0], labels=parts[-1].labels)
        baskets = [part.baskets for part in filled if part.baskets is not None]
        return GranuleSet(
            parts[-1].labels if parts else [],
            np.concatenate([np.zeros(0, np.int64), *(part.sizes for part in parts)]),
            RaggedIds.joined([part.members for part in parts]),
            np.concatenate([np.zeros(0, np.uint16), *(part.counts for part in parts)]),
            RaggedIds.joined(baskets) if len(baskets) == len(filled) else None,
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

    def with_baskets(self) -> RaggedIds:
        if self.baskets is None:
            raise BasketsLeftOut("exact counts need the baskets")
        return self.baskets

    def taken(self, baskets: Longs) -> "GranuleSet":
        """Those baskets, by their rising numbers. Each granule's fuzzy set is then of just its share of them."""
        sizes = np.diff(np.searchsorted(baskets, offsets_of(self.sizes)))
        return GranuleSet.of(self.labels, sizes[sizes > 0], self.with_baskets().taken(baskets))

    def restricted(self, items: Ids) -> "GranuleSet":
        """The fuzzy sets of just these items, numbered in the order given."""
        number = np.full(len(self.labels), -1, np.int32)
        number[items] = np.arange(len(items))
        kept = np.flatnonzero((number >= 0)[self.members.ids])
        members = RaggedIds(np.searchsorted(kept, self.members.offsets), number[self.members.ids[kept]])
        labels = list(map(self.labels.__getitem__, items.tolist()))
        return GranuleSet(labels, self.sizes, members, self.counts[kept], None)


def in_text_order(chosen: Bools, labels: Sequence[str]) -> Ids:
    return np.array(sorted(np.flatnonzero(chosen).tolist(), key=labels.__getitem__), np.int32)


@kernel
def _taken(offsets: Longs, ids: Ids, rows: Longs, size: int) -> Ids:
    taken, at = np.empty(size, np.int32), 0
    for row in rows:
        for j in range(unsigned(offsets[row]), unsigned(offsets[row + 1])):
            taken[unsigned(at)] = ids[j]
            at += 1
    return taken


@kernel
def _fuzzy_sets(bounds: Longs, ids: Ids, n_items: int) -> tuple[Longs, Ids, Shorts]:
    """Granule g's baskets have `ids[bounds[g]:bounds[g + 1]]`."""
    offsets, tally, n = np.zeros(len(bounds), np.int64), np.zeros(n_items, np.uint16), 0
    members, counts = np.empty(len(ids) + 1, np.int32), np.empty(len(ids), np.uint16)
    for g in range(len(bounds) - 1):
        for j in range(unsigned(bounds[g]), unsigned(bounds[g + 1])):
            members[unsigned(n)] = item = unsigned(ids[j])
            n += tally[item] == 0
            tally[item] += 1
        for m in range(offsets[g], n):
            counts[m], tally[members[m]] = tally[members[m]], 0
        offsets[g + 1] = n
    return offsets, members[:n].copy(), counts[:n].copy()


@kernel
def _add_capped(offsets: Longs, items: Ids, counts: Shorts, sizes: Longs, p: int, q: int, totals: Longs) -> None:
    for g in range(len(sizes)):
        for j in range(unsigned(offsets[g]), unsigned(offsets[g + 1])):
            totals[unsigned(items[j])] += min(np.int64(counts[j]) * q, sizes[g] * p)
