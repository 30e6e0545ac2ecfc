"""Which of a store's baskets a question is about."""

from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from typing import Any

from fifg_stream.errors import InputError
from fifg_stream.model.times import iso_time


@dataclass(frozen=True)
class Scope:
    """The baskets from `since_ms` up to but not including `until_ms`, each by its own time."""

    since_ms: int | None = None
    until_ms: int | None = None
    segments: frozenset[str] | None = None
    is_inverted: bool = False  # all the segments but those
    where: str = "1"  # SQL of our own, on the table of granules

    @property
    def is_timed(self) -> bool:
        return self.since_ms is not None or self.until_ms is not None

    @property
    def overlapping(self) -> str:
        """SQL for the granules that may hold some of it."""
        return self._bounded("newest_ms", "oldest_ms")

    @property
    def whole(self) -> str:
        """SQL for those that lie wholly in it."""
        return self._bounded("oldest_ms", "newest_ms") if self.segments is None else "0"

    @property
    def cut(self) -> str:
        """SQL for those whose baskets must be looked at one by one."""
        return f"{self.overlapping} AND n AND NOT ({self.whole})" if self.is_timed or self.segments else "0"

    def among(self, where: str) -> "Scope":
        return replace(self, where=f"{self.where} AND ({where})")

    def of_segments(self, *segments: str) -> "Scope":
        return replace(self, segments=frozenset(segments), is_inverted=False)

    def has_segment(self, segment: str) -> bool:
        return self.segments is None or (segment in self.segments) != self.is_inverted

    def fields(self) -> dict[str, Any] | None:
        """As JSON has it. None if it is the whole store."""
        if not self.is_timed and self.segments is None:
            return None
        segments = {
            "segments": None,
            "except_segments" if self.is_inverted else "segments": self.segments and sorted(self.segments),
        }
        return {"since": iso_time(self.since_ms), "until": iso_time(self.until_ms), **segments}

    def _bounded(self, from_since: str, before_until: str) -> str:
        since = "1" if self.since_ms is None else f"{from_since} >= {self.since_ms:d}"
        until = "1" if self.until_ms is None else f"{before_until} < {self.until_ms:d}"
        return f"{self.where} AND {since} AND {until}"


@dataclass(frozen=True)
class Selection:
    """A scope as the user gave it, which may move with the clock."""

    since_ms: int | None = None
    until_ms: int | None = None
    last_ms: int | None = None
    segments: tuple[str, ...] = ()
    zone: tzinfo = UTC

    def __post_init__(self) -> None:
        if self.since_ms is not None and self.last_ms is not None:
            raise InputError("give --since or --last, not both")
        if self.since_ms is not None and self.until_ms is not None and self.since_ms >= self.until_ms:
            raise InputError("--until must be after --since: a period runs up to but not including it")

    @property
    def slides(self) -> bool:
        return self.last_ms is not None and self.until_ms is None

    def scope(self, now_ms: int) -> Scope:
        until_ms = now_ms if self.slides else self.until_ms
        since_ms = self.since_ms if self.last_ms is None else max((until_ms or 0) - self.last_ms, 0)
        return Scope(since_ms, until_ms, frozenset(self.segments) or None)
