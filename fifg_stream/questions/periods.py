"""The arithmetic of periods: a trend's steps, and what a comparison is set against."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from itertools import count

from fifg_stream.errors import InputError
from fifg_stream.model.selection import Scope
from fifg_stream.model.times import DAY_MS, LATEST_TIME_MS, epoch_ms

WEEK_MS = 7 * DAY_MS
MAX_PERIODS = 100_000


def steps(held: tuple[int, int], every_ms: int, zone: tzinfo, scope: Scope) -> list[int]:
    """Bounds that cover a range, within the scope. Days start at the zone's midnight, and weeks on a Monday."""
    start_ms, end_ms = held
    if (end_ms - start_ms) // every_ms >= MAX_PERIODS:
        raise InputError(f"that is over {MAX_PERIODS:,} periods: raise --every, or narrow the selection")
    midnight = datetime.fromtimestamp(start_ms / 1000, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    midnight -= timedelta(days=0 if every_ms % WEEK_MS else midnight.weekday())
    if every_ms >= end_ms:
        return [start_ms, end_ms]
    bounds: Iterator[int]
    if every_ms % DAY_MS:
        bounds = count(start_ms - (start_ms - epoch_ms(midnight, zone)) % every_ms, every_ms)
    else:
        bounds = (epoch_ms(midnight + timedelta(milliseconds=k * every_ms), zone) for k in count())
    found = [next(bounds)]
    while found[-1] < end_ms:
        found.append(next(bounds))
    return [max(found[0], scope.since_ms or 0), *found[1:-1], min(found[-1], scope.until_ms or found[-1])]


def sides(scope: Scope, against: Scope, end_ms: int, *, over_time: bool) -> tuple[Scope, Scope]:
    """Both sides in full, from what was given of each. `end_ms` is just after the store's newest basket.

    Segments with no period are set against the others, unless `over_time`.
    """
    if against.segments and not against.is_timed:
        this = scope if scope.segments else replace(scope, segments=against.segments, is_inverted=True)
        return _apart(this, replace(scope, segments=against.segments))
    if scope.segments and not (scope.is_timed or against.is_timed or over_time):
        return scope, replace(scope, is_inverted=True)
    until_ms = max(end_ms, (scope.since_ms or 0) + 1) if scope.until_ms is None else scope.until_ms
    since_ms = until_ms - WEEK_MS if scope.since_ms is None else scope.since_ms
    length_ms = until_ms - since_ms
    if against.since_ms is None:
        other_until_ms = since_ms if against.until_ms is None else against.until_ms
        other_since_ms = other_until_ms - length_ms
    else:
        other_since_ms = against.since_ms
        other_until_ms = other_since_ms + length_ms if against.until_ms is None else against.until_ms
    if other_since_ms >= other_until_ms:
        raise InputError("--against-until must be after --against-since")
    other = Scope(
        max(other_since_ms, 0), min(max(other_until_ms, 0), LATEST_TIME_MS), against.segments or scope.segments
    )
    return _apart(replace(scope, since_ms=max(since_ms, 0), until_ms=until_ms), other)


def _apart(this: Scope, other: Scope) -> tuple[Scope, Scope]:
    """The tests take the sides to be independent."""
    since_ms = max(this.since_ms or 0, other.since_ms or 0)
    until_ms = min(1 << 62 if side.until_ms is None else side.until_ms for side in (this, other))
    if since_ms < until_ms and (other.segments is None or any(map(this.has_segment, other.segments))):
        raise InputError("the two sides overlap: give periods or segments that have no basket in common")
    return this, other
