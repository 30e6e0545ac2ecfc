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
    """The reason that a granule was closed."""

    COL = "col"
    AGE = "age"
    SIZE = "size"
    BYTES = "bytes"
    REJECTS = "rejects"
    END = "end"
    GAP = "gap"  # its records were deleted unread, and an operator has accepted that


@dataclass(frozen=True, eq=False)
class Granule:
    """A summary of everything that `source` held from position `start` up to but not including `end`.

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
        """Return the granule of the given baskets."""
        baskets, counts = compacted(baskets)
        times = baskets.times_ms
        span = (int(times.min()), int(times.max())) if times is not None and baskets else None
        if span and span[0] == NO_TIME:  # a granule has times for all of its baskets, or for none
            baskets = replace(
                baskets, columns={name: column for name, column in baskets.columns.items() if name != TIME}
            )
            span = None
        return Granule(
            source, start, end, closed_by, len(baskets), baskets.items.names, counts, span, tuple(rejects), baskets
        )

    def fuzzy_only(self) -> "Granule":
        """Return the granule without its baskets."""
        return replace(self, baskets=None)

    def between(self, start: int, end: int) -> "Granule":
        """Return the part of the granule from position `start` up to `end`."""
        if (start, end) == (self.start, self.end):
            return self
        if self.baskets is None:
            raise ValueError("a fuzzy-only granule cannot be cut")
        kept = self.baskets.between(self.baskets.count_up_to(start), self.baskets.count_up_to(end))
        return Granule.of(kept, self.source, start, end, self.closed_by, [r for r in self.rejects if start < r <= end])


def compacted(baskets: Baskets) -> tuple[Baskets, Longs]:
    """Return the baskets with only the labels that they use, in order of first appearance, and each item's count."""
    items, counts = _compacted_column(baskets.items)
    columns = {
        name: _compacted_column(column)[0] if isinstance(column, Labels) else column
        for name, column in baskets.columns.items()
    }
    return Baskets(baskets.offsets, items, baskets.ends, columns, baskets.line_columns), counts


def _compacted_column(column: Labels) -> tuple[Labels, Longs]:
    """Return a column with only the labels that it uses, and the count of each."""
    ids, old_ids, counts = _renumber(column.ids, len(column.names))
    return Labels(LabelSubset(column.names, old_ids), ids), counts


@kernel
def _renumber(ids: Ids, n_names: int) -> tuple[Ids, Ids, Longs]:
    """Number the ids anew in order of first appearance. Return the new `ids`, and each new id's old id and count."""
    ranks = np.zeros(n_names, np.int32)  # by old id: the new id plus one, or 0 while it is unseen
    new_ids, old_ids = np.empty(len(ids), np.int32), np.empty(min(len(ids), n_names) + 1, np.int32)
    counts = np.zeros(len(old_ids), np.int64)
    seen = 0
    for j in range(len(ids)):
        # There is no branch on whether an id is new, because the processor could not predict it. Every id is written to
        # the next free place in `old_ids`, but only a new one keeps that place and gets a rank.
        old = unsigned(ids[j])
        is_new = ranks[old] == 0
        old_ids[unsigned(seen)] = old
        seen += is_new
        ranks[old] = rank = ranks[old] + is_new * seen
        new_ids[j] = rank - 1
        counts[unsigned(rank - 1)] += 1
    return new_ids, old_ids[:seen], counts[:seen]
