"""The wall clock, in the unit that records and the store use."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def ms_ago(seconds: float) -> int:
    return max(now_ms() - round(1000 * seconds), 0)
