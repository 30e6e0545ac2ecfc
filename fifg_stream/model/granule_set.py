"""The granules that a query adds up, held as flat arrays over one list of items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fifg_stream.errors import BasketsLeftOut
from fifg_stream.model.arrays import Bools, Ids, Longs, Shorts, offsets_of, places_of
from fifg_stream.model.limits import MAX_BASKETS
from fifg_stream.runtime.jit import kernel, unsigned


@dataclass(frozen=True, eq=False)
class RaggedIds:
    """Rows of ids that differ in length, laid end to end. Row r is `ids[offsets[r]:offsets[r + 1]]`."""

    offsets: Longs
    ids: Ids

    @staticmethod
    def of(sizes: Longs, ids: Ids) -> RaggedIds:
        """Return the ids cut into rows of these sizes."""
        return RaggedIds(offsets_of(sizes), ids)

    @staticmethod
    def joined(parts: Sequence[RaggedIds]) -> RaggedIds:
        """Return the rows of all the parts, one part after another."""
        sizes = np.concatenate([np.zeros(0, np.int64), *(np.diff(part.offsets) for part in parts)])
        return RaggedIds.of(sizes, np.concatenate([np.zeros(0, np.int32), *(part.ids for part in parts)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_ids(self) -> int:
        """The number of ids in all the rows together."""
        return int(self.offsets[-1] - self.offsets[0])

    def taken(self, rows: Longs) -> RaggedIds:
        """Return a copy of the rows with these numbers."""
        offsets = offsets_of(self.offsets[rows + 1] - self.offsets[rows])
        return RaggedIds(offsets, _copy_rows(self.offsets, self.ids, rows, offsets[-1]))


@dataclass(frozen=True, eq=False)
class GranuleSet:
    """Some granules in memory: the fuzzy set of each, and their baskets if those were kept and read.

    A granule's fuzzy set gives each of its items a membership, which is the item's count over the granule's size.
    """

    labels: Sequence[str]  # by item id
    sizes: Longs  # the number of baskets in each granule
    members: RaggedIds  # a row for each granule, with the items of its fuzzy set
    counts: Shorts  # for each entry of `members.ids`, how many of the granule's baskets hold the item
    baskets: RaggedIds | None  # a row for each basket, granule after granule

    @staticmethod
    def of(labels: Sequence[str], sizes: Longs, baskets: RaggedIds) -> GranuleSet:
        """Return the baskets cut into granules of these sizes."""
        offsets, members, counts = _fuzzy_sets(baskets.offsets[offsets_of(sizes)], baskets.ids, len(labels))
        return GranuleSet(labels, sizes, RaggedIds(offsets, members), counts, baskets)

    @staticmethod
    def uncut(labels: Sequence[str], baskets: RaggedIds) -> GranuleSet:
        """Return the baskets in as few granules as can hold them, for figures that do not depend on the cuts."""
        return GranuleSet.of(labels, np.diff([*range(0, len(baskets), MAX_BASKETS), len(baskets)]), baskets)

    @staticmethod
    def joined(parts: Sequence[GranuleSet]) -> GranuleSet:
        """Return the granules of all the parts. Each part's labels must begin with those of the part before."""
        filled = [part for part in parts if len(part.sizes)]
        if len(filled) == 1:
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
        """The number of baskets in all the granules together."""
        return int(self.sizes.sum())

    @cached_property
    def item_counts(self) -> Longs:
        """The number of baskets that hold each item."""
        return self.capped_counts(1, 1)

    def capped_counts(self, p: int, q: int) -> Longs:
        """Return q times each item's total count, with its count in a granule capped at p / q of the granule's size."""
        return _capped_counts(self.members.offsets, self.members.ids, self.counts, self.sizes, p, q, len(self.labels))

    def require_baskets(self) -> RaggedIds:
        """Return the baskets. Raise `BasketsLeftOut` if there are only fuzzy sets."""
        if self.baskets is None:
            raise BasketsLeftOut("exact counts need the baskets")
        return self.baskets

    def taken(self, baskets: Longs) -> GranuleSet:
        """Return the granules with only the baskets that have these rising numbers, and fuzzy sets made from those."""
        sizes = np.diff(np.searchsorted(baskets, offsets_of(self.sizes)))
        return GranuleSet.of(self.labels, sizes[sizes > 0], self.require_baskets().taken(baskets))

    def restricted(self, items: Ids) -> GranuleSet:
        """Return the fuzzy sets of only these items, which are renumbered from 0 in the order given."""
        new_ids = places_of(items, len(self.labels))
        kept = np.flatnonzero((new_ids >= 0)[self.members.ids])
        members = RaggedIds(np.searchsorted(kept, self.members.offsets), new_ids[self.members.ids[kept]])
        return GranuleSet([self.labels[item] for item in items.tolist()], self.sizes, members, self.counts[kept], None)


def in_text_order(is_chosen: Bools, labels: Sequence[str]) -> Ids:
    """Return the ids of the chosen items, sorted by their labels."""
    return np.array(sorted(np.flatnonzero(is_chosen).tolist(), key=labels.__getitem__), np.int32)


@kernel
def _copy_rows(offsets: Longs, ids: Ids, rows: Longs, size: int) -> Ids:
    """Return the `size` ids of these rows, laid end to end. Row r is `ids[offsets[r]:offsets[r + 1]]`."""
    copied = np.empty(size, np.int32)
    end = 0
    for row in rows:
        for j in range(unsigned(offsets[row]), unsigned(offsets[row + 1])):
            copied[unsigned(end)] = ids[j]
            end += 1
    return copied


@kernel
def _fuzzy_sets(bounds: Longs, ids: Ids, n_items: int) -> tuple[Longs, Ids, Shorts]:
    """Return a `GranuleSet`'s `members.offsets`, `members.ids` and `counts`, worked out from its baskets.

    The items of all of granule g's baskets are `ids[bounds[g]:bounds[g + 1]]`.
    """
    offsets = np.zeros(len(bounds), np.int64)
    members, counts = np.empty(len(ids) + 1, np.int32), np.empty(len(ids), np.uint16)
    tally = np.zeros(n_items, np.uint16)  # by item: its count in the current granule
    end = 0
    for g in range(len(bounds) - 1):
        for j in range(unsigned(bounds[g]), unsigned(bounds[g + 1])):
            members[unsigned(end)] = item = unsigned(ids[j])
            end += tally[item] == 0  # to avoid a branch, every item is written, and a repeat is overwritten
            tally[item] += 1
        for m in range(offsets[g], end):
            counts[m], tally[members[m]] = tally[members[m]], 0
        offsets[g + 1] = end
    return offsets, members[:end].copy(), counts[:end].copy()


@kernel
def _capped_counts(offsets: Longs, items: Ids, counts: Shorts, sizes: Longs, p: int, q: int, n_items: int) -> Longs:
    """Return, for each item, the sum over granules of min(q * the item's count, p * the granule's size).

    Granule g has `sizes[g]` baskets and the items `items[offsets[g]:offsets[g + 1]]`. The same slice of `counts` has
    their counts.
    """
    totals = np.zeros(n_items, np.int64)
    for g in range(len(sizes)):
        for j in range(unsigned(offsets[g]), unsigned(offsets[g + 1])):
            totals[unsigned(items[j])] += min(np.int64(counts[j]) * q, sizes[g] * p)
    return totals
