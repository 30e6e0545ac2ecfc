"""The one parser of baskets' times, for tables and records. Where day and month could be swapped, it does not guess.

The standard library does the parsing, one distinct value at a time. Arrow is faster only from about a hundred values
on, as it spends 0.3 ms on any batch. It also refuses forms of ISO 8601 that are accepted here, and its time zones need
data from the system.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from fifg_stream.model.arrays import Longs
from fifg_stream.model.times import DAY_MS, EARLIEST_TIME_MS, LATEST_TIME_MS, epoch_ms, iso_to_ms
from fifg_stream.parsing.settings import DATE_ORDERS, EPOCH_SECONDS, TimeFormat

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, len(name))}
_DATE_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_WRITTEN_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"  # a weekday, which is ignored
    rf"{_DATE_PART}[-/.,\s]+{_DATE_PART}[-/.,\s]+{_DATE_PART}\.?"  # the day, month and year, in any order
    r"(?:[t,\s]+(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?)"  # the hour, and the rest of the time of day
    r"\s*(?:([ap])\.?m\.?)?\s*(z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?"  # am or pm, and the zone
)
_EPOCH_NUMBER = re.compile(r"\d{9,}(\.\d*)?")
# A spreadsheet counts days from the end of 1899, and writes the time of day as a fraction of a day.
_SERIAL_EPOCH = datetime(1899, 12, 30)
_SERIAL_DATE = re.compile(r"[2-6]\d{4}([.,]\d+)?")  # up to the year 2091
_DAY_FRACTION = re.compile(r"0([.,]\d+)?")
_TIME_OF_DAY = re.compile(
    r"(?:(?:1899|1900|1970)-\d\d-\d\d[t ])?"  # if it was saved as a date and a time, its day is before any sale
    r"(\d\d?)(?:[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))?|(?=\s*[ap]))"  # the hour, which is alone only as in 9 pm
    r"\s*(?:([ap])\.?\s?m\.?)?"
)
_FIRST_YEAR_OF_1900S = 80  # a year of two digits is from 1980 to 2079
_NO_CHOICE = ""  # stands for the order of day, month and year where a text leaves no choice


def parse_times(
    values: Sequence[Any], time_format: TimeFormat, *, strict: bool = False
) -> tuple[Longs, dict[int, str]]:
    """Return each value as epoch milliseconds, and the reason for each value that is not a time, by its place.

    Records are read as `strict`. If no format is given, only ISO 8601 and numbers of milliseconds are then accepted,
    and the caller checks their range.
    """
    parse = _standard_time_ms if strict and not time_format.format else _time_ms
    times = np.zeros(len(values), np.int64)
    problems = {}
    for place, value in enumerate(values):
        try:
            times[place] = parse(value, time_format)
        except ValueError as error:
            problems[place] = str(error)
    return times, problems


def with_date_order(texts: Iterable[str], time_format: TimeFormat) -> TimeFormat:
    """Return the time format with its order of day, month and year filled in, if just one order fits all the texts."""
    if time_format.format:
        return time_format
    orders = set(DATE_ORDERS)
    for text in texts:
        if not (text[:4].isdecimal() and text[4:5] == "-"):  # a date that starts with its year tells nothing
            orders = (orders & _interpretations(text, time_format).keys()) or orders
            if len(orders) == 1:
                return replace(time_format, format=orders.pop())
    return time_format


def time_of_day_ms(text: str) -> int | None:
    """Return a time such as 14:30, 2:30 PM or 0.604 as milliseconds since midnight, or None if it is not one."""
    if _DAY_FRACTION.fullmatch(text):
        return 1000 * _seconds_in(text)
    if not (match := _TIME_OF_DAY.fullmatch(text.lower())):
        return None
    hour, minute, second = (
        _hour_of_day(int(match[1]), match[4]),
        int(match[2] or 0),
        (match[3] or "0").replace(",", "."),
    )
    if hour is None or hour > 23 or minute > 59 or float(second) >= 60:
        return None
    return (hour * 60 + minute) * 60_000 + int(1000 * float(second))


def _seconds_in(days: str) -> int:
    """Return a spreadsheet's number of days in whole seconds, since its fraction is seldom exact."""
    return round(float(days.replace(",", ".")) * DAY_MS / 1000)


def _hour_of_day(hour: int, am_or_pm: str | None) -> int | None:
    """Return an hour on the 24-hour clock, or None if it cannot go with its "a" or "p"."""
    if not am_or_pm:
        return hour
    return None if hour > 12 else hour % 12 + (12 if am_or_pm == "p" else 0)


def _standard_time_ms(value: Any, time_format: TimeFormat) -> int:
    """Return ISO 8601 text or a number of milliseconds as a time that fits 64 bits. Raise `ValueError` for the rest."""
    # Python would read some long runs of digits as a date and a time.
    may_be_iso = type(value) is str and not (value.isdecimal() and len(value) > len("YYYYMMDD"))
    if may_be_iso or type(value) in (int, float):
        try:
            return min(max(iso_to_ms(value, time_format.zone) if may_be_iso else int(value), 0), 1 << 62)
        except ValueError, OverflowError:
            pass
    raise ValueError("its time is neither ISO 8601 nor epoch milliseconds: see --time-format")


def _time_ms(value: Any, time_format: TimeFormat) -> int:
    """Return the one time that a value can mean. Raise `ValueError` if it can mean none, or several."""
    text = str(value).strip()
    times = set(_interpretations(text, time_format).values())
    if len(times) == 1:
        return times.pop()
    if times:
        cause = "can be read in more than one order: pass --time-format dmy, mdy or ymd"
    elif time_format.format:
        cause = f"does not fit --time-format {time_format.format}, or is before 1980"
    elif _EPOCH_NUMBER.fullmatch(text) and len(text.split(".")[0]) <= 10:
        cause = f"needs --time-format {EPOCH_SECONDS}"
    elif time_of_day_ms(text) is not None:
        cause = "has no date: give the column of dates as another --time-column"
    else:
        cause = "is not a date from 1980 on: write it as one, or give its pattern as --time-format"
    raise ValueError(f"the time {text[:40]!r} {cause}")


def _interpretations(text: str, time_format: TimeFormat) -> dict[str, int]:
    """Return the times from 1980 on that a text can mean, by the order of day, month and year that each assumes."""
    times = {}
    if time_format.format and "%" in time_format.format:
        with suppress(ValueError, OverflowError, re.error):
            times[_NO_CHOICE] = epoch_ms(datetime.strptime(text, time_format.format), time_format.zone)
    elif _EPOCH_NUMBER.fullmatch(text):
        is_seconds = time_format.format == EPOCH_SECONDS
        if is_seconds or len(text.split(".")[0]) <= 13:  # 14 digits are a date with its time
            times[_NO_CHOICE] = round(min(float(text) * (1000 if is_seconds else 1), 1e18))
    elif _SERIAL_DATE.fullmatch(text) and not time_format.format:
        times[_NO_CHOICE] = epoch_ms(_SERIAL_EPOCH + timedelta(seconds=_seconds_in(text)), time_format.zone)
    else:
        try:
            times[_NO_CHOICE] = iso_to_ms(text, time_format.zone)
        except ValueError, OverflowError:
            times = _written_times(text, time_format)
    return {order: time for order, time in times.items() if EARLIEST_TIME_MS <= time <= LATEST_TIME_MS}


def _written_times(text: str, time_format: TimeFormat) -> dict[str, int]:
    """Return the interpretations of a date such as `14/03/2026 10:00` or `1-Mar-26`, by rewriting it as ISO 8601."""
    if not (match := _WRITTEN_DATE.fullmatch(text.lower())):
        return {}
    *parts, hour_text, past_hour, am_or_pm, zone = match.groups("")
    hour = _hour_of_day(int(hour_text or 0), am_or_pm)
    if hour is None:
        return {}
    time_of_day = f"{hour:02}{past_hour}{'Z' if zone.isalpha() else zone}"
    if len(parts[0]) == 4 and parts[0].isdecimal():
        orders = {_NO_CHOICE: "ymd"}
    elif not parts[1].isdecimal():  # spreadsheets write 1-Mar-26, with the day first
        orders = {_NO_CHOICE: "ymd" if time_format.format == "ymd" else "dmy"}
    elif not parts[0].isdecimal():
        orders = {_NO_CHOICE: "mdy"}
    else:
        orders = {order: order for order in DATE_ORDERS if time_format.format in (None, order)}
    times = {}
    for choice, order in orders.items():
        day, month, year = (parts[order.index(letter)] for letter in "dmy")
        with suppress(ValueError, OverflowError):
            if len(year) == 2:
                year = f"{19 if int(year) >= _FIRST_YEAR_OF_1900S else 20}{year}"
            iso_text = f"{year}-{_MONTHS.get(month) or int(month):02}-{int(day):02}T{time_of_day}"
            times[choice] = iso_to_ms(iso_text, time_format.zone)
    return times
