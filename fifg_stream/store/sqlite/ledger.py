"""Which positions of each source a store has counted.

Each source has a mark. Every position before the mark is counted, unless it lies in a recorded gap. Pruning never
moves a mark, so nothing is counted twice however often a source is read again.
"""

import logging
from collections.abc import Iterator
from itertools import takewhile

from fifg_stream.granulation.granule import Granule
from fifg_stream.model.source import NOT_COVERED, Gap, GapError, Source, describe
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.schema import BEFORE_FIRST_GRANULE

log = logging.getLogger(__name__)


class Ledger:
    """The marks and gaps of a store's sources. Change them only inside a write transaction."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def mark(self, source: Source) -> int | None:
        """Return how far a source has been counted, or None if the store has not met it."""
        row = self._db.execute("SELECT mark FROM sources WHERE id = ?", [source.id]).fetchone()
        return row[0] if row else None

    def marks_before(self, source: Source) -> list[tuple[Source, int]]:
        """Return each source that the store met before this one, with its mark."""
        rows = self._db.execute("SELECT id, name, mark FROM sources ORDER BY rowid").fetchall()
        return [(Source(known, name), mark) for known, name, mark in takewhile(lambda row: row[0] != source.id, rows)]

    def claim(self, granule: Granule) -> list[Granule]:
        """Count a granule's positions, and return the parts of it that are new. The caller must store those."""
        source, start, end = granule.source, granule.start, granule.end
        mark = self.require_counted_to(source, start)
        if start < mark < end and granule.baskets is None:
            cause = f"it was read again from {describe(start)}, and a fuzzy-only granule cannot be trimmed"
            raise GapError(Gap(source, mark, end, cause))
        parts = list(self._fill_gaps(granule)) if start < mark else []
        if end > mark:
            parts.append(granule.between(mark, end))
            self._move_mark(source, end)
        return parts

    def require_counted_to(self, source: Source, place: int) -> int:
        """Return how far a source has been counted. Raise `GapError` if that is before `place`.

        A source that the store has not met begins at `place`.
        """
        mark = self.mark(source)
        if mark is None:
            self._db.execute("INSERT INTO sources (id, name, mark) VALUES (?, ?, ?)", [source.id, source.name, place])
            self.note_late_start(source, place)
            return place
        if mark < place:
            raise GapError(Gap(source, mark, place, NOT_COVERED))
        return mark

    def rewind(self, source: Source) -> None:
        """Let a file be read again from its start. Only its receipts' ids then keep them from counting twice."""
        self._move_mark(source, 0)

    def note_late_start(self, source: Source, place: int) -> None:
        """Record a gap, and warn of it, if the store first meets a source after its beginning."""
        if place:
            gap = Gap(source, 0, place, BEFORE_FIRST_GRANULE)
            log.warning("%s", gap)
            self._insert(gap, None)

    def accept(self, gap: Gap, accepted_ms: int) -> None:
        """Record that an operator accepted a gap, and move the source's mark past it if its end is known."""
        self._insert(gap, accepted_ms)
        if gap.end is not None:
            self._move_mark(gap.source, gap.end)

    def pass_over(self, granule: Granule, accepted_ms: int) -> None:
        """Record the range of an empty granule, which marks skipped records, as a gap, unless it is counted already."""
        mark = self.require_counted_to(granule.source, granule.start)
        if mark < granule.end:
            cause = "those records were deleted before they were read, or were damaged"
            self.accept(Gap(granule.source, mark, granule.end, cause), accepted_ms)

    def has_gaps(self, source: Source) -> bool:
        """Return whether any gap is recorded for a source."""
        return bool(self._db.execute("SELECT 1 FROM gaps WHERE source = ?", [source.id]).fetchone())

    def has_accepted(self, gap: Gap) -> bool:
        """Return whether this very gap is recorded."""
        query = "SELECT 1 FROM gaps WHERE source = ? AND start_position = ? AND end_position IS ?"
        return bool(self._db.execute(query, [gap.source.id, gap.start, gap.end]).fetchone())

    def _fill_gaps(self, granule: Granule) -> Iterator[Granule]:
        """Yield the parts of a granule that fall in recorded gaps, and shrink or close those gaps."""
        source = granule.source
        for row, start, end, cause, accepted_ms in self._db.execute(
            "SELECT rowid, start_position, end_position, cause, accepted_ms FROM gaps"
            " WHERE source = ? AND start_position < ? AND end_position > ? ORDER BY start_position",
            [source.id, granule.end, granule.start],
        ).fetchall():
            if granule.baskets is None and not start <= granule.start < granule.end <= end:
                continue
            part = granule.between(max(start, granule.start), min(end, granule.end))
            self._db.execute("DELETE FROM gaps WHERE rowid = ?", [row])
            for left_from, left_to in ((start, part.start), (part.end, end)):
                if left_from < left_to:
                    self._insert(Gap(source, left_from, left_to, cause), accepted_ms)
            yield part

    def _insert(self, gap: Gap, accepted_ms: int | None) -> None:
        self._db.execute(
            "INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?)",
            [gap.source.id, gap.source.name, gap.start, gap.end, gap.cause, accepted_ms],
        )

    def _move_mark(self, source: Source, place: int) -> None:
        self._db.execute("UPDATE sources SET mark = ? WHERE id = ?", [place, source.id])
