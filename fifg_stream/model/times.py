"""Times as milliseconds since the epoch: their limits, and their form as ISO 8601 text."""

from datetime import UTC, datetime, tzinfo

DAY_MS = 86_400_000
WEEK_MS = 7 * DAY_MS
EARLIEST_TIME_MS = 315_532_800_000  # 1980: an earlier time was probably given in seconds
LATEST_TIME_MS = 253_402_214_400_000  # the last day of 9999, so that every time can be printed


def iso_to_ms(text: str, timezone: tzinfo) -> int:
    """Return an ISO 8601 time in milliseconds since the epoch. Text that has no UTC offset is read in `timezone`."""
    return epoch_ms(datetime.fromisoformat(text.strip()), timezone)


def epoch_ms(moment: datetime, timezone: tzinfo) -> int:
    """Return a datetime in milliseconds since the epoch, rounded down. A naive datetime is read in `timezone`."""
    seconds = moment.replace(tzinfo=moment.tzinfo or timezone).timestamp()
    return round(seconds * 1e6) // 1000  # rounding to microseconds first removes the float's error


def iso_time(time_ms: int | None) -> str | None:
    """Return a time as ISO 8601 text in UTC, such as "2026-03-01T09:30:00.000Z", or None if there is no time."""
    if time_ms is None:
        return None
    return datetime.fromtimestamp(time_ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
