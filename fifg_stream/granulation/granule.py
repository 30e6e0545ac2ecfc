"""The granule: a fuzzy set over items, with the baskets that it summarises."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from fifg_stream.model.arrays import Ids, Longs
from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.columns import TIME
from fifg_stream.model.labels import Labels, LabelSubset
from fifg_stream.model.source import Source
from fifg_stream.runtime.jit import kernel, unsigned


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
        baskets, counts = compacted(baskets)
        labels, times = baskets.items.names, baskets.times_ms
        span = (int(times.min()), int(times.max())) if times is not None and baskets else None
        if span and span[0] == NO_TIME:  # a granule has times for all of its baskets, or for none
            baskets, span = replace(baskets, columns={k: c for k, c in baskets.columns.items() if k != TIME}), None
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


def compacted(baskets: Baskets) -> tuple[Baskets, Longs]:
    """The same baskets with only the names that they use, numbered in order of first appearance; and item counts."""
    items, counts = _used(baskets.items)
    columns = {name: _used(c)[0] if isinstance(c, Labels) else c for name, c in baskets.columns.items()}
    return Baskets(baskets.offsets, items, baskets.ends, columns, baskets.line_columns), counts


def _used(column: Labels) -> tuple[Labels, Longs]:
    ids, originals, counts = _renumber(column.ids, len(column.names))
    return Labels(LabelSubset(column.names, originals), ids), counts


@kernel
def _renumber(ids: Ids, n_names: int) -> tuple[Ids, Ids, Longs]:
    """New ids in order of first appearance, and the old id and the count of each new one."""
    number = np.zeros(n_names, np.int32)  # the new id plus one, or 0 while unseen
    renumbered, originals = np.empty(len(ids), np.int32), np.empty(min(len(ids), n_names) + 1, np.int32)
    counts, seen = np.zeros(len(originals), np.int64), 0
    for j in range(len(ids)):
        old = unsigned(ids[j])
        originals[unsigned(seen)], is_new = old, number[old] == 0
        seen += is_new
        number[old] = new = number[old] + is_new * seen
        renumbered[j] = new - 1
        counts[unsigned(new - 1)] += 1
    return renumbered, originals[:seen], counts[:seen]
