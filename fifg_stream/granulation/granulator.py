"""The granulator, which decides where each granule of a source ends."""

from bisect import bisect_right
from collections.abc import Sequence

from fifg_stream.granulation.caps import MAX_REJECTS, ByteScan
from fifg_stream.granulation.col import ColScan
from fifg_stream.granulation.granule import ClosedBy, Granule, compacted
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.limits import MAX_BASKETS
from fifg_stream.model.receipts import with_hashed_ids
from fifg_stream.model.source import Source


class SourceGranulator:
    """Cuts one source's baskets into granules, each of which starts where the last one ended.

    The granules depend on the baskets alone, not on how they are batched. No state crosses a boundary, so a new
    granulator that starts at a boundary gives the same granules from there on.
    """

    def __init__(self, source: Source, settings: GranuleSettings, start: int = 0) -> None:
        self._source = source
        self._settings = settings
        self._start = start
        self._open = Baskets.empty()
        self._rejects: list[int] = []
        self._opened_s: float | None = None  # None while no granule is open

    def push(self, baskets: Baskets, rejects: Sequence[int] = (), now_s: float = 0.0) -> list[Granule]:
        """Take the next baskets, and return the granules that they close.

        `rejects` holds the position just after each entry among them that was not a basket. `now_s` is the caller's
        monotonic time, which only `is_overdue` uses.
        """
        if not baskets and not rejects:
            return []
        run = Baskets.joined([self._open, with_hashed_ids(baskets)])
        self._rejects.extend(rejects)
        col_scan, byte_scan = ColScan(self._settings.rule, run), ByteScan(run)
        granules = []
        first = 0
        while cut := self._next_cut(run, first, col_scan, byte_scan):
            size, reason = cut
            end = self._rejects[MAX_REJECTS - 1] if reason is ClosedBy.REJECTS else int(run.ends[first + size - 1])
            granules.append(self._emit(run.between(first, first + size), end, reason))
            first += size
        self._open, _ = compacted(run.between(first, len(run)))
        if not self._open and not self._rejects:
            self._opened_s = None
        elif granules or self._opened_s is None:
            self._opened_s = now_s
        return granules

    def pass_over(self, read_up_to: int, now_s: float) -> None:
        """Note that the source has been read up to a position, and open a granule if none covers that yet.

        Positions that hold nothing, such as an aborted transaction's, need a granule too, or they would look unread.
        """
        if self._opened_s is None and read_up_to > self._start:
            self._opened_s = now_s

    def is_overdue(self, now_s: float) -> bool:
        """Return whether a granule has been open for the maximum age or longer."""
        return self._opened_s is not None and now_s - self._opened_s >= self._settings.max_age_s

    def close(self, reason: ClosedBy, read_up_to: int = 0) -> list[Granule]:
        """Close and return the open granule, if there is one. It also covers any positions before `read_up_to`."""
        if self._opened_s is None:
            return []
        baskets, self._open = self._open, Baskets.empty()
        self._opened_s = None
        end = max([read_up_to, *baskets.ends[-1:].tolist(), *self._rejects[-1:]])
        return [self._emit(baskets, end, reason)]

    def skip(self, start: int, end: int) -> list[Granule]:
        """Close the open granule at position `start`, and add one that stands for a gap from there up to `end`."""
        self.pass_over(start, 0.0)
        return [*self.close(ClosedBy.END, start), self._emit(Baskets.empty(), end, ClosedBy.GAP)]

    def _next_cut(
        self, run: Baskets, first: int, col_scan: ColScan, byte_scan: ByteScan
    ) -> tuple[int, ClosedBy] | None:
        """Return the size at which the granule that opens at basket `first` closes, and why, or None if it stays open.

        Each cause of closing is tried in turn, and can only make the granule smaller.
        """
        size, reason = len(run) - first, None
        if len(self._rejects) >= MAX_REJECTS:
            size, reason = run.count_up_to(self._rejects[MAX_REJECTS - 1]) - first, ClosedBy.REJECTS
        if size >= MAX_BASKETS:
            size, reason = MAX_BASKETS, ClosedBy.SIZE
        if closing_size := col_scan.closing_size(first, size):
            size, reason = closing_size, ClosedBy.COL
        fitting = byte_scan.fitting(first, size)
        if fitting < size:
            return fitting, ClosedBy.BYTES
        return (size, reason) if reason else None

    def _emit(self, baskets: Baskets, end: int, reason: ClosedBy) -> Granule:
        """Return the next granule, which ends at position `end` and takes the rejects up to there."""
        covered = bisect_right(self._rejects, end)
        granule = Granule.of(
            baskets, self._source, self._start, end, reason, self._rejects[:covered], self._settings.id_window_ms
        )
        del self._rejects[:covered]
        self._start = end
        return granule.fuzzy_only() if self._settings.fuzzy_only else granule
