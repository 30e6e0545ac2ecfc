"""A batch of baskets, held in arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fifg_stream.arrays import Bools, Ids, Longs, offsets_of
from fifg_stream.granulation.names import Names, Picked
from fifg_stream.granulation.position import INDEX_BITS

NO_TIME = -1


@dataclass(frozen=True, eq=False)
class Labels:
    """A column of text: entry j is `names[ids[j]]`."""

    names: Sequence[str]
    ids: Ids

    def __post_init__(self) -> None:
        if not isinstance(self.names, Picked):
            object.__setattr__(self, "names", Names.of(self.names))

    @property
    def name_bytes(self) -> Longs:
        return Names.of(self.names).sizes

    def __getitem__(self, entries: slice | Bools | Longs) -> "Labels":
        return Labels(self.names, self.ids[entries])

    def __iter__(self) -> Iterator[str]:
        return map(list(self.names).__getitem__, self.ids.tolist())

    def after(self, earlier: "Labels") -> "Labels":
        """`earlier`'s entries and then these, under one list of names."""
        if isinstance(earlier.names, Picked) and earlier.names.names is self.names:
            return Labels(self.names, np.concatenate([earlier.names.places[earlier.ids], self.ids]))
        known = dict(zip(self.names, range(len(self.names)), strict=True))
        renumbered = np.array([known.setdefault(name, len(known)) for name in earlier.names], np.int32)
        return Labels(list(known), np.concatenate([renumbered[earlier.ids], self.ids]))


@dataclass(frozen=True, eq=False)
class Baskets:
    """Baskets in arrival order. Basket b holds `items[offsets[b]:offsets[b + 1]]`, with no item twice."""

    offsets: Longs
    items: Labels
    ends: Longs  # the position just after each basket, which is where a reader that has taken it resumes
    segments: Labels  # "" where a basket has none
    times_ms: Longs | None  # since the epoch; NO_TIME for a basket that has none where others do

    @staticmethod
    def numbered(offsets: Longs, items: Labels, first: int = 0) -> "Baskets":
        """Baskets with no time or segment, each a record of its own, starting at offset `first`."""
        n = len(offsets) - 1
        return Baskets(offsets, items, _ends(first, n), Labels([""], np.zeros(n, np.int32)), None)

    def numbered_from(self, first: int) -> "Baskets":
        return replace(self, ends=_ends(first, len(self)))

    @staticmethod
    def none() -> "Baskets":
        return Baskets.numbered(np.zeros(1, np.int64), Labels([], np.zeros(0, np.int32)))

    def __len__(self) -> int:
        return len(self.ends)

    def between(self, start: int, stop: int) -> "Baskets":
        return Baskets(
            self.offsets[start : stop + 1] - self.offsets[start],
            self.items[self.offsets[start] : self.offsets[stop]],
            self.ends[start:stop],
            self.segments[start:stop],
            None if self.times_ms is None else self.times_ms[start:stop],
        )

    def where(self, chosen: Bools) -> "Baskets":
        if chosen.all():
            return self
        sizes, times = np.diff(self.offsets), None if self.times_ms is None else self.times_ms[chosen]
        items = self.items[np.repeat(chosen, sizes)]
        return Baskets(offsets_of(sizes[chosen]), items, self.ends[chosen], self.segments[chosen], times)

    def count_up_to(self, place: int) -> int:
        """How many of the baskets lie before a position."""
        return int(np.searchsorted(self.ends, place, side="right"))

    def after(self, earlier: "Baskets") -> "Baskets":
        if not earlier or not self:
            return self or earlier
        joined = Baskets(
            np.concatenate([earlier.offsets[:-1], self.offsets + earlier.offsets[-1]]),
            self.items.after(earlier.items),
            np.concatenate([earlier.ends, self.ends]),
            self.segments.after(earlier.segments),
            None,
        )
        if earlier.times_ms is None and self.times_ms is None:
            return joined
        times = [np.full(len(part), NO_TIME) if part.times_ms is None else part.times_ms for part in (earlier, self)]
        return replace(joined, times_ms=np.concatenate(times))

    def as_lists(self) -> list[list[str]]:
        flat, bounds = list(self.items), self.offsets.tolist()
        return list(map(flat.__getitem__, map(slice, bounds, bounds[1:])))


def _ends(first: int, n: int) -> Longs:
    return np.arange(first + 1, first + n + 1, dtype=np.int64) << INDEX_BITS
