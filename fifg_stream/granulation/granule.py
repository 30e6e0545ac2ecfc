"""The granule: a fuzzy set over items, with the baskets that it summarises."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from fifg_stream.arrays import Ids, Longs
from fifg_stream.granulation.baskets import Baskets, Labels
from fifg_stream.granulation.source import Source
from fifg_stream.jit import kernel


class ClosedBy(StrEnum):
    COL = "col"
    AGE = "age"
    SIZE = "size"
    BYTES = "bytes"
    REJECTS = "rejects"
    END = "end"
    GAP = "gap"  # its records were deleted unread, and an operator has accepted that


@dataclass(frozen=True, eq=False)
class Granule:
    """Everything that `source` held from position `start` up to but not including `end`.

    The membership of `labels[i]` is `counts[i] / n`. `baskets.items.names` are the same labels.
    """

    source: Source
    start: int
    end: int
    closed_by: ClosedBy
    n: int
    labels: Sequence[str]
    counts: Longs
    time_span_ms: tuple[int, int] | None  # the oldest and the newest basket
    rejects: tuple[int, ...]  # the position just after each entry that was not a basket
    baskets: Baskets | None  # left out of a fuzzy-only granule

    @staticmethod
    def of(
        baskets: Baskets, source: Source, start: int, end: int, closed_by: ClosedBy, rejects: Sequence[int] = ()
    ) -> "Granule":
        baskets = compacted(baskets)
        labels, times = baskets.items.names, baskets.times_ms
        counts = np.bincount(baskets.items.ids, minlength=len(labels))
        span = (int(times.min()), int(times.max())) if times is not None and baskets else None
        return Granule(source, start, end, closed_by, len(baskets), labels, counts, span, tuple(rejects), baskets)

    def fuzzy_only(self) -> "Granule":
        return replace(self, baskets=None)

    def between(self, start: int, end: int) -> "Granule":
        """The part from position `start` up to `end`."""
        if (start, end) == (self.start, self.end):
            return self
        if self.baskets is None:
            raise ValueError("a fuzzy-only granule cannot be cut")
        kept = self.baskets.between(self.baskets.count_up_to(start), self.baskets.count_up_to(end))
        return Granule.of(kept, self.source, start, end, self.closed_by, [r for r in self.rejects if start < r <= end])


def compacted(baskets: Baskets) -> Baskets:
    """The same baskets, with only the names that they use, numbered in order of first appearance."""
    return replace(baskets, items=_used(baskets.items), segments=_used(baskets.segments))


def _used(column: Labels) -> Labels:
    ids, originals = _renumber(column.ids, len(column.names))
    return Labels(list(map(column.names.__getitem__, originals.tolist())), ids)


@kernel
def _renumber(ids: Ids, n_names: int) -> tuple[Ids, Ids]:
    """New ids in order of first appearance, and the old id of each new one."""
    number = np.zeros(n_names, np.int32)  # the new id plus one, or 0 while unseen
    renumbered = np.empty(len(ids), np.int32)
    originals = np.empty(min(len(ids), n_names), np.int32)
    seen = 0
    for j, old in enumerate(ids):
        if not number[old]:
            originals[seen] = old
            seen += 1
            number[old] = seen
        renumbered[j] = number[old] - 1
    return renumbered, originals[:seen]
