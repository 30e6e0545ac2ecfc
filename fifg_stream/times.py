"""The wall clock and its limits, in the unit that records and the store use."""

import time

DAY_MS = 86_400_000
EARLIEST_TIME_MS = 315_532_800_000  # 1980: a basket from before probably has its time in seconds
LATEST_TIME_MS = 253_402_214_400_000  # the last day of 9999, so that every time can be printed


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def ms_ago(seconds: float) -> int:
    return max(now_ms() - round(1000 * seconds), 0)
