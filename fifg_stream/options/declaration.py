"""How an option is declared, and how the values that a user gives for it are parsed.

A group of options is a `TypedDict`. Each key is a Python keyword, its type says what Python callers may pass, and its
`Option` says the rest. `cli/options.py` makes the command line's options from the same declaration, so `min_support`
becomes `--min-support` and `FIFG_MIN_SUPPORT`. Each parser is given the option's flag, to name it in an error.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from enum import StrEnum
from fractions import Fraction
from functools import cache
from typing import Any, get_type_hints

from fifg_stream.errors import InputError
from fifg_stream.model.times import iso_time, iso_to_ms
from fifg_stream.text import label_of

Share = float | str | Fraction  # 0.01 or "1%"
Item = str | int | float
OneOrMore = Item | Iterable[Item]
Time = str | datetime | date

_SECONDS_IN = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True)
class Option:
    """The help, the default and the parser of one option."""

    help: str
    kind: Any = str  # the type of the value on the command line: str, int, float, bool, list[str] or a StrEnum
    default: Any = None
    parse: Callable[[Any, str], Any] | None = None  # is given a value and the flag, which is for its error message
    metavar: str | None = None
    panel: str | None = None  # the heading that `--help` lists it under
    least: int | None = None  # the smallest number that the command line takes

    def parsed(self, given: Any, flag: str) -> Any:
        """Return what a given value means, or what the default means if it is None. Raise `InputError` if it is bad."""
        value = self.default if given is None else given
        if value is None:
            return None
        if isinstance(self.kind, type) and issubclass(self.kind, StrEnum):
            if value not in list(self.kind):
                raise InputError(f"{flag} must be one of {', '.join(self.kind)}, not {value!r}")
            return self.kind(value)
        return self.parse(value, flag) if self.parse else value


@cache
def options_in(group: type) -> dict[str, Option]:
    """Return the options that a group declares, by their keywords."""
    return {keyword: hint.__metadata__[0] for keyword, hint in get_type_hints(group, include_extras=True).items()}


def flag_of(keyword: str) -> str:
    """Return the command line's name for a keyword: `--min-support` for `min_support`."""
    return "--" + keyword.replace("_", "-")


def parse_options(given: Mapping[str, Any], group: type) -> dict[str, Any]:
    """Return the parsed value of every option in a group. One that is not given and has no default is None."""
    return {
        keyword: option.parsed(given.get(keyword), flag_of(keyword)) for keyword, option in options_in(group).items()
    }


def given_in(given: Mapping[str, Any], group: type) -> Any:
    """Return those of the given options that belong to a group, as they were given."""
    return {keyword: value for keyword, value in given.items() if keyword in options_in(group)}


def checked_keywords(given: Mapping[str, Any], group: type) -> Mapping[str, Any]:
    """Return the given options. Raise `TypeError` for a keyword that the group does not declare, as Python would."""
    if unknown := given.keys() - options_in(group).keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}: it takes {', '.join(options_in(group))}")
    return given


def parse_share(given: Share, flag: str) -> Fraction:
    """Return `0.07` or `7%` as exactly 7/100. As a float, the threshold would leave out 7 baskets of 100.

    A float stands for the simplest fraction that gives it, so that 5 baskets of 6 meet `5 / 6`.
    """
    text = str(given)
    if re.fullmatch(r"\d{1,30}/[1-9]\d{0,30}", text):
        return Fraction(text)
    match = re.fullmatch(r"\s*(\d{0,30}\.?\d{1,30}(?:[eE][-+]?\d{1,2})?)\s*(%?)\s*", text)
    if not match:
        raise InputError(f"{flag} must be a share such as 0.01 or 1%, not {text!r}")
    share = Fraction(match[1]) / (100 if match[2] else 1)
    simplest = share.limit_denominator(10**9)
    return simplest if isinstance(given, float) and float(simplest) == given else share


def parse_count(given: int, flag: str, *, most: int) -> int:
    """Return a number, after checking that it is from 1 to `most`."""
    if not 1 <= given <= most:
        raise InputError(f"{flag} must be from 1 to {most:,}, not {given}")
    return given


def parse_labels(given: OneOrMore | None, flag: str = "") -> tuple[str, ...]:
    """Return one value, or several, as distinct labels in the order given."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(dict.fromkeys(map(label_of, given)))
    return () if given is None else (label_of(given),)


def parse_zone(given: str | tzinfo, flag: str) -> tzinfo:
    """Return the time zone that has a given name."""
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    if isinstance(given, tzinfo):
        return given
    try:
        return UTC if given in ("UTC", "") else ZoneInfo(given)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise InputError(f"{flag} must be an IANA name such as Europe/London, not {given!r}") from None


def parse_time_ms(given: Time, flag: str, zone: tzinfo) -> int:
    """Return a time in ISO 8601 as epoch milliseconds. A time that names no zone is taken to be in `zone`."""
    try:
        time_ms = iso_to_ms(str(given), zone)
        iso_time(time_ms)  # raises for a time that could not be printed later
    except ValueError, OverflowError:
        raise InputError(f"{flag} must be a time such as 2026-03-01 or 2026-03-01T09:30:00Z, not {given!r}") from None
    return time_ms


def parse_duration_s(text: str, flag: str) -> float:
    """Return a length of time, such as `500ms` or `2h`, in seconds. A number with no unit is seconds."""
    match = re.fullmatch(r"\s*(\d{0,12}\.?\d{1,12})\s*(ms|s|m|h|d|w|)\s*", text)
    if not match or not float(match[1]):
        raise InputError(f"{flag} must be a length of time such as 500ms, 30s, 5m, 2h, 1d or 4w, not {text!r}")
    return float(match[1]) * _SECONDS_IN[match[2]]


def parse_age_s(given: str | timedelta, flag: str) -> float:
    """Return a length of time in seconds. It must have a unit, because a bare 90 is more likely days than seconds."""
    text = f"{given.total_seconds():f}s" if isinstance(given, timedelta) else str(given)
    if text.strip()[-1:].isdecimal():
        raise InputError(f"{flag} needs a unit, as in 90d or 12h, not {text!r}")
    return parse_duration_s(text, flag)


def parse_length_ms(given: str | timedelta, flag: str) -> int:
    """Return the length of a period in whole milliseconds, and at least 1. It must have a unit."""
    return max(round(1000 * parse_age_s(given, flag)), 1)
