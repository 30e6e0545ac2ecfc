"""Times as people write them. Where day and month could be either way round, nothing is guessed."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import numpy as np

from fifg_stream.model.arrays import Longs
from fifg_stream.model.times import EARLIEST_TIME_MS, LATEST_TIME_MS, epoch_ms, iso_to_ms
from fifg_stream.parsing.settings import DATE_ORDERS, EPOCH_SECONDS, TimeFormat

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, len(name))}
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_SPELLED = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?{_PART}[-/.,\s]+{_PART}[-/.,\s]+{_PART}\.?"
    r"(?:[t,\s]+(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:([ap])\.?m\.?)?\s*(z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?"
)
_EPOCH = re.compile(r"\d{9,}(\.\d*)?")
_CENTURY_TURNS = 80


class BadTime(ValueError):
    def __init__(self, text: str, cause: str) -> None:
        super().__init__(f"the time {text[:40]!r} {cause}")
        self.text = text


def time_ms(text: str, clock: TimeFormat) -> int:
    found = set(_readings(text, clock).values())
    if len(found) > 1:
        raise BadTime(text, "can be read in more than one order: pass --time-format dmy, mdy or ymd")
    if not found:
        if clock.format:
            raise BadTime(text, f"does not fit --time-format {clock.format}, or is before 1980")
        if _EPOCH.fullmatch(text) and len(text.split(".")[0]) <= 10:
            raise BadTime(text, f"needs --time-format {EPOCH_SECONDS}")
        raise BadTime(text, "is not a date from 1980 on: write it as one, or give its pattern as --time-format")
    return found.pop()


def parse_times(texts: Sequence[str], clock: TimeFormat) -> tuple[Longs, dict[int, str]]:
    """Return each text as epoch milliseconds, and the reason for each that is not a time, by its place."""
    times, problems = np.zeros(len(texts), np.int64), {}
    for place, text in enumerate(texts):
        try:
            times[place] = time_ms(text, clock)
        except BadTime as bad:
            problems[place] = str(bad)
    return times, problems


def settled(texts: Iterable[str], clock: TimeFormat) -> TimeFormat:
    """The clock with the order of day, month and year, if just one order fits all of a column's times."""
    orders = set(DATE_ORDERS)
    for text in () if clock.format else texts:
        if not (text[:4].isdecimal() and text[4:5] == "-") and (fitting := orders & _readings(text, clock).keys()):
            orders = fitting
            if len(orders) == 1:
                return replace(clock, format=orders.pop())
    return clock


def _readings(text: str, clock: TimeFormat) -> dict[str, int]:
    """By the order that each takes the text to be in, which is "" where the text leaves no choice."""
    found = {}
    if clock.format and "%" in clock.format:
        with suppress(ValueError, OverflowError, re.error):
            found[""] = epoch_ms(datetime.strptime(text, clock.format), clock.zone)
    elif _EPOCH.fullmatch(text):
        if clock.format == EPOCH_SECONDS or len(text.split(".")[0]) <= 13:  # 14 digits are a date with its time
            found[""] = round(min(float(text) * (1000 if clock.format == EPOCH_SECONDS else 1), 1e18))
    else:
        try:
            found[""] = iso_to_ms(text, clock.zone)
        except (ValueError, OverflowError):
            found = _spelled(text, clock)
    return {order: moment for order, moment in found.items() if EARLIEST_TIME_MS <= moment <= LATEST_TIME_MS}


def _spelled(text: str, clock: TimeFormat) -> dict[str, int]:
    if not (match := _SPELLED.fullmatch(text.lower())):
        return {}
    *parts, hour, minutes, half, zone = match.groups()
    hours = int(hour or 0) % 12 + 12 * (half == "p") if half else int(hour or 0)
    if half and int(hour) > 12:
        return {}
    of_day = f"{hours:02}{minutes or ''}{'Z' if zone and zone.isalpha() else zone or ''}"
    if len(parts[0]) == 4 and parts[0].isdecimal():
        orders = {"": "ymd"}
    elif not parts[0].isdecimal() or not parts[1].isdecimal():  # a month's name: 1-Mar-26 is how spreadsheets write it
        orders = {"": "mdy" if parts[1].isdecimal() else "ymd" if clock.format == "ymd" else "dmy"}
    else:
        orders = {order: order for order in DATE_ORDERS if clock.format in (None, order)}
    found = {}
    for key, order in orders.items():
        day, month, year = (parts[order.index(letter)] for letter in "dmy")
        with suppress(ValueError, OverflowError):
            year = year if len(year) != 2 else f"{19 if int(year) >= _CENTURY_TURNS else 20}{year}"
            found[key] = iso_to_ms(f"{year}-{_MONTH.get(month) or int(month):02}-{int(day):02}T{of_day}", clock.zone)
    return found
