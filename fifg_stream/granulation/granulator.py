"""The online granulator."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from fifg_stream.granulation.caps import MAX_REJECTS, ByteScan
from fifg_stream.granulation.col import ColScan
from fifg_stream.granulation.granule import ClosedBy, Granule, compacted
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.limits import MAX_BASKETS
from fifg_stream.model.source import Source


class SourceGranulator:
    """Cuts one source's baskets into granules that tile it: each starts where the last one ended.

    The granules depend on the baskets alone, not on how they are batched. No state crosses a boundary, so a new
    granulator that starts at one gives the same granules from there on.
    """

    def __init__(self, source: Source, settings: GranuleSettings, start: int = 0) -> None:
        self._source = source
        self._settings = settings
        self._start = start
        self._open = Baskets.none()
        self._rejects: list[int] = []
        self._opened_s: float | None = None

    def push(self, baskets: Baskets, rejects: Sequence[int] = (), now_s: float = 0.0) -> list[Granule]:
        """Take the next baskets, and return the granules that they close.

        `rejects` holds the position just after each entry among them that was not a basket. `now_s` is the caller's
        monotonic time, which only `is_overdue` uses.
        """
        if not baskets and not rejects:
            return []
        run = baskets.after(self._open)
        self._rejects.extend(rejects)
        col, size = ColScan(self._settings.rule, run), ByteScan(run)
        granules, first = [], 0
        while cut := self._next_cut(run, first, col, size):
            granules.append(self._emit(run.between(first, first + cut.n), cut.end, cut.reason))
            first += cut.n
        self._open, _ = compacted(run.between(first, len(run)))
        if not self._open and not self._rejects:
            self._opened_s = None
        elif granules or self._opened_s is None:
            self._opened_s = now_s
        return granules

    def pass_over(self, read_up_to: int, now_s: float) -> None:
        """Positions that hold nothing, such as an aborted transaction's, need a granule too, or they look unread."""
        if self._opened_s is None and read_up_to > self._start:
            self._opened_s = now_s

    def is_overdue(self, now_s: float) -> bool:
        """Whether a granule is open whose first entry was pushed at least the maximum age ago."""
        return self._opened_s is not None and now_s - self._opened_s >= self._settings.max_age_s

    def close(self, reason: ClosedBy, read_up_to: int = 0) -> list[Granule]:
        """Close the open granule, if there is one. It also covers any positions before `read_up_to`."""
        if self._opened_s is None:
            return []
        baskets, self._open, self._opened_s = self._open, Baskets.none(), None
        end = max([read_up_to, *baskets.ends[-1:].tolist(), *self._rejects[-1:]])
        return [self._emit(baskets, end, reason)]

    def skip(self, start: int, end: int) -> list[Granule]:
        """Close the open granule at position `start`, and add one that stands for a gap from there up to `end`."""
        self.pass_over(start, 0.0)
        return [*self.close(ClosedBy.END, start), self._emit(Baskets.none(), end, ClosedBy.GAP)]

    def _next_cut(self, run: Baskets, first: int, col: ColScan, size: ByteScan) -> "_Cut | None":
        """Where the granule that opens at basket `first` closes. Each cause can only bring that forward."""

        def after(n: int, reason: ClosedBy) -> _Cut:
            return _Cut(n, int(run.ends[first + n - 1]), reason)

        cut, most = None, len(run) - first
        if len(self._rejects) >= MAX_REJECTS:
            end = self._rejects[MAX_REJECTS - 1]
            most = run.count_up_to(end) - first
            cut = _Cut(most, end, ClosedBy.REJECTS)
        if most >= MAX_BASKETS:
            cut, most = after(MAX_BASKETS, ClosedBy.SIZE), MAX_BASKETS
        if n := col.closing_size(first, most):
            cut, most = after(n, ClosedBy.COL), n
        if (n := size.fitting(first, most)) < most:
            cut = after(n, ClosedBy.BYTES)
        return cut

    def _emit(self, baskets: Baskets, end: int, reason: ClosedBy) -> Granule:
        covered = bisect_right(self._rejects, end)
        granule = Granule.of(baskets, self._source, self._start, end, reason, self._rejects[:covered])
        del self._rejects[:covered]
        self._start = end
        return granule.fuzzy_only() if self._settings.fuzzy_only else granule


@dataclass(frozen=True)
class _Cut:
    n: int
    end: int
    reason: ClosedBy
