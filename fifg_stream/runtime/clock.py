"""The wall clock, in the unit that records and the store use."""

import time


def now_ms() -> int:
    """Return the present time in milliseconds since the epoch."""
    return time.time_ns() // 1_000_000


def ms_ago(seconds: float) -> int:
    """Return the time some seconds ago in milliseconds since the epoch, or 0 if that is before the epoch."""
    return max(now_ms() - round(1000 * seconds), 0)
