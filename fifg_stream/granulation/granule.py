"""The granule: a fuzzy set over items, with the baskets that it summarises."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from fifg_stream.granulation.settings import DEFAULT_ID_WINDOW_MS
from fifg_stream.model.arrays import Ids, Longs
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import TIME
from fifg_stream.model.labels import Labels, LabelSubset
from fifg_stream.model.receipts import are_all_baskets, is_sold, sold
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

    The membership of `labels[i]` is `counts[i] / n`. `baskets.items.names` are the same labels. Until a store has
    matched their receipts, `baskets` are entries (see `model/receipts.py`), and `n` and `counts` cover them all.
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
    id_window_ms: int = DEFAULT_ID_WINDOW_MS  # how near an earlier entry with the same id must be to be one receipt
    passed_over: int = 0  # in a fuzzy-only granule, the entries that sold nothing, and so are not among the `n`

    @staticmethod
    def of(
        baskets: Baskets,
        source: Source,
        start: int,
        end: int,
        closed_by: ClosedBy,
        rejects: Sequence[int] = (),
        id_window_ms: int = DEFAULT_ID_WINDOW_MS,
    ) -> Granule:
        """Return the granule of the given baskets."""
        baskets, counts = compacted(baskets)
        span = baskets.time_span_ms
        if span is None:
            baskets = baskets.without(TIME)
        labels = baskets.items.names
        return Granule(
            source, start, end, closed_by, len(baskets), labels, counts, span, tuple(rejects), baskets, id_window_ms
        )

    @property
    def n_sold(self) -> int:
        """The number of entries that sell something: all but voids, returns and records that were passed over."""
        return self.n if self.baskets is None or are_all_baskets(self.baskets) else int(is_sold(self.baskets).sum())

    def with_baskets(self, baskets: Baskets) -> Granule:
        """Return a granule that covers the same positions, and has other baskets."""
        return Granule.of(baskets, self.source, self.start, self.end, self.closed_by, self.rejects, self.id_window_ms)

    def fuzzy_only(self) -> Granule:
        """Return the fuzzy set of what was sold, without the baskets. It has no times unless all of them have one."""
        kept = self if self.baskets is None or are_all_baskets(self.baskets) else self.with_baskets(sold(self.baskets))
        span = None if kept.baskets and kept.baskets.has_mixed_times else kept.time_span_ms
        return replace(kept, baskets=None, time_span_ms=span, passed_over=self.passed_over + self.n - kept.n)

    def between(self, start: int, end: int) -> Granule:
        """Return the part of the granule from position `start` up to `end`."""
        if (start, end) == (self.start, self.end):
            return self
        if self.baskets is None:
            raise ValueError("a fuzzy-only granule cannot be cut")
        kept = self.baskets.between(self.baskets.count_up_to(start), self.baskets.count_up_to(end))
        rejects = tuple(reject for reject in self.rejects if start < reject <= end)
        return replace(self, start=start, end=end, rejects=rejects).with_baskets(kept)


def compacted(baskets: Baskets) -> tuple[Baskets, Longs]:
    """Return the baskets with only the labels that they use, in order of first appearance, and each item's count."""
    items, counts = compacted_column(baskets.items)
    columns = {
        name: compacted_column(column)[0] if isinstance(column, Labels) else column
        for name, column in baskets.columns.items()
    }
    return Baskets(baskets.offsets, items, baskets.ends, columns, baskets.line_columns), counts


def compacted_column(column: Labels) -> tuple[Labels, Longs]:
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
