"""Times as milliseconds since the epoch: their limits, and their form as ISO 8601 text."""

from datetime import UTC, datetime, tzinfo

DAY_MS = 86_400_000
WEEK_MS = 7 * DAY_MS
EARLIEST_TIME_MS = 315_532_800_000  # 1980: a basket from before probably has its time in seconds
LATEST_TIME_MS = 253_402_214_400_000  # the last day of 9999, so that every time can be printed


def iso_to_ms(text: str, timezone: tzinfo) -> int:
    """ISO 8601, read in `timezone` if it names none."""
    return epoch_ms(datetime.fromisoformat(text.strip()), timezone)


def epoch_ms(moment: datetime, timezone: tzinfo) -> int:
    return round(moment.replace(tzinfo=moment.tzinfo or timezone).timestamp() * 1e6) // 1000


def iso_time(time_ms: int | None) -> str | None:
    if time_ms is None:
        return None
    return datetime.fromtimestamp(time_ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
