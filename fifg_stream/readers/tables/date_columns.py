"""Tells which columns hold the date of sale and its time of day, and reads them without ever refusing a value.

A date that no option names gives no basket its time. It only shows whether one receipt number was used on several days.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fifg_stream.model.arrays import Longs
from fifg_stream.model.columns import TIME
from fifg_stream.parsing.dates import parse_times
from fifg_stream.parsing.settings import EPOCH_SECONDS, TimeFormat
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.column_names import BASKET_WORDS, letters_of
from fifg_stream.readers.tables.plan import Head, Plan, find_column
from fifg_stream.readers.tables.row_times import BLANK_TIME, times_of_day

# These are matched against a name's letters.
_DATE_WORD = "timestamp|datetime|date|time|day|hour|when|created|datum|zeit|fecha|hora|heure|data|dt|ts|at"
_SALE_WORD = "|".join(
    [
        *sorted(BASKET_WORDS),
        "sales|sale|sold|purchased|purchase|ordered|placed|checkout|visit|trans|txn|trx|tx|pos|business|trading",
        "of|on|and|local|utc|de|bon|beleg|kauf|verkaufs|venta|compra|vente",
    ]
)
_NAME_OF_SALE_DATE = re.compile(f"({_SALE_WORD})*({_DATE_WORD})({_SALE_WORD}|{_DATE_WORD})*")
_NAME_OF_ANY_DATE = re.compile("date|time|day|hour|datum|zeit|fecha|hora|heure")
_NAME_OF_LINE_DATE = re.compile("ship|deliver|dispatch|fulfil|due|expir|updat|modif|cancel|refund|return|birth|since")
_MAX_NAME_LETTERS = 40
_SAMPLE_VALUES = 20


def with_date_columns(plan: Plan, head: Head, settings: ReadSettings, report: ReadReport) -> Plan:
    """Return the plan with its two time columns told apart, and with the unused columns that seem to hold times."""
    body = head.body(plan.first_line)
    if plan.clock is not None and body:
        return _with_date_before_clock(plan, body, report)
    if not plan.keys or plan.is_keyed_by_day or plan.is_time_in_key:
        return plan
    # With no --item-column, a date must be ignored for the table to be read at all, so that says nothing about it.
    ignored = [c for name in settings.columns.ignore for c in find_column(plan.header, name) if settings.columns.item]
    named = sorted(set(range(len(plan.header))) - {*plan.item_columns, *ignored})
    named = [c for c in named if may_name_date(plan.header[c])]
    named.sort(key=lambda c: not names_date_of_sale(plan.header[c]))
    dates = [c for c in named if holds_dates(shapes.column(body, c), settings.clock)]
    time_of_day = next((c for c in named if holds_times_of_day(shapes.column(body, c))), None)
    if TIME in plan.basket_columns:
        return replace(plan, time_of_day=time_of_day)
    if not dates or any(c in (*plan.keys, *plan.basket_columns.values()) for c in dates):
        return plan
    return replace(plan, unused_date=dates[0], time_of_day=time_of_day)


def _with_date_before_clock(plan: Plan, body: shapes.Rows, report: ReadReport) -> Plan:
    """Return the plan with the date as its time column, and the time of day as its clock."""
    clocks = [c for c in plan.time_columns if holds_times_of_day(shapes.column(body, c))]
    if len(clocks) != 1 or len(plan.time_columns) != 2:
        names = " and ".join(repr(plan.header[c]) for c in plan.time_columns)
        raise report.unclear(f"of the time columns {names}, one must have dates and the other times of day, as 14:30")
    (date,) = set(plan.time_columns) - {*clocks}
    plan = replace(plan, basket_columns={**plan.basket_columns, TIME: date}, clock=clocks[0])
    if date in plan.keys and not plan.is_time_in_key and len(plan.keys) > 1:  # the ids are then those of `DAY_KEY`
        return replace(plan, keys=tuple(key for key in plan.keys if key != date), is_keyed_by_day=True)
    return plan


def holds_dates(cells: list[str], time_format: TimeFormat) -> bool:
    """Return whether most of a column's first values are dates, with or without a time of day."""
    return _are_mostly_read(possible_times(_first_values(cells), time_format)[0])


def holds_times_of_day(cells: list[str]) -> bool:
    """Return whether most of a column's first values are times with no date."""
    return _are_mostly_read(times_of_day(_first_values(cells)))


def _first_values(cells: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, cells)))[:_SAMPLE_VALUES]


def names_date_of_sale(name: str) -> bool:
    """Return whether a column's name plainly says that it is the date of sale, as `Date` and `Created at` do."""
    letters = letters_of(name)
    return len(letters) <= _MAX_NAME_LETTERS and bool(_NAME_OF_SALE_DATE.fullmatch(letters))


def may_name_date(name: str) -> bool:
    """Return whether a column may hold the date of sale. `Doc Date` may, but `Ship Date` can differ for each line."""
    is_date = bool(_NAME_OF_ANY_DATE.search(letters_of(name)))
    return names_date_of_sale(name) or (is_date and not names_date_of_line(name))


def names_date_of_line(name: str) -> bool:
    """Return whether a column's name says that any date in it is not that of the sale, as `Ship Date` does."""
    return bool(_NAME_OF_LINE_DATE.search(letters_of(name)))


def _are_mostly_read(times: Longs) -> bool:
    return bool(2 * np.count_nonzero(times != BLANK_TIME) > len(times))


def possible_times(texts: Sequence[str], time_format: TimeFormat) -> list[Longs]:
    """Return the texts as times, with `BLANK_TIME` for any that is not one.

    There is an array for each format that fits the most texts, so 01/02/2026 gives one for dmy and one for mdy.
    """
    readings = [_times_or_blanks(texts, time_format)]
    n_blank = texts.count("")
    if not time_format.format and np.count_nonzero(readings[0] == BLANK_TIME) > n_blank:
        others = (replace(time_format, format=name) for name in ("dmy", "mdy", "ymd", EPOCH_SECONDS))
        readings += [_times_or_blanks(texts, other) for other in others]
    n_unread = [np.count_nonzero(times == BLANK_TIME) for times in readings]
    return [times for times, count in zip(readings, n_unread, strict=True) if count == min(n_unread)]


def _times_or_blanks(texts: Sequence[str], time_format: TimeFormat) -> Longs:
    times, problems = parse_times(texts, time_format)
    times[list(problems)] = BLANK_TIME
    return times
