"""Zones, times and lengths of time, as users give them."""

import re
from datetime import UTC, date, datetime, timedelta, tzinfo

from fifg_stream.errors import InputError
from fifg_stream.formats.text import iso_time, iso_to_ms

_SECONDS_IN = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def parse_zone(name: str | tzinfo) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return name if isinstance(name, tzinfo) else UTC if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"--timezone must be an IANA name such as Europe/London, not {name!r}") from None


def parse_time_ms(given: str | datetime | date, name: str, zone: tzinfo) -> int:
    try:
        iso_time(time_ms := iso_to_ms(str(given), zone))  # it must print, too
        return time_ms
    except (ValueError, OverflowError):
        raise InputError(f"{name} must be a time such as 2026-03-01 or 2026-03-01T09:30:00Z, not {given!r}") from None


def parse_duration_s(text: str, name: str) -> float:
    match = re.fullmatch(r"\s*(\d{0,12}\.?\d{1,12})\s*(ms|s|m|h|d|w|)\s*", text)
    if not match or not float(match[1]):
        raise InputError(f"{name} must be a length of time such as 500ms, 30s, 5m, 2h, 1d or 4w, not {text!r}")
    return float(match[1]) * _SECONDS_IN[match[2]]


def parse_age_s(given: str | timedelta, name: str) -> float:
    """For options that reach into the past: a bare 90 is more likely days than seconds."""
    text = f"{given.total_seconds():f}s" if isinstance(given, timedelta) else str(given)
    if text.strip()[-1:].isdecimal():
        raise InputError(f"{name} needs a unit, as in 90d or 12h, not {text!r}")
    return parse_duration_s(text, name)
