"""Finds the date of sale among the columns that no option names, and reads it without ever refusing a value.

Such a column gives no basket its time. It only shows whether one receipt number was used on several days.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fifg_stream.model.arrays import Longs
from fifg_stream.model.columns import TIME
from fifg_stream.model.times import DAY_MS
from fifg_stream.parsing.dates import parse_times
from fifg_stream.parsing.settings import EPOCH_SECONDS, TimeFormat
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.layout import Head, Plan, find_column
from fifg_stream.readers.tables.row_times import BLANK_TIME

# These are matched against a name's letters in lower case, since `ORDERDATE` does not show where its words end.
_DATE_WORD = "timestamp|datetime|date|time|day|hour|when|created|datum|zeit|fecha|hora|heure|data|dt|ts|at"
_SALE_WORD = "|".join(
    [
        *sorted(shapes.BASKET_WORDS),
        "sales|sale|sold|purchased|purchase|ordered|placed|checkout|visit|trans|txn|trx|tx|pos|business|trading",
        "of|on|and|local|utc|de|bon|beleg|kauf|verkaufs|venta|compra|vente",
    ]
)
_NAME_OF_SALE_DATE = re.compile(f"({_SALE_WORD})*({_DATE_WORD})({_SALE_WORD}|{_DATE_WORD})*")
_NAME_OF_ANY_DATE = re.compile("date|time|day|hour|datum|zeit|fecha|hora|heure")
_NAME_OF_LINE_DATE = re.compile("ship|deliver|dispatch|fulfil|due|expir|updat|modif|cancel|refund|return")
_MAX_NAME_LETTERS = 40
_SAMPLE_VALUES = 20


def with_date_columns(plan: Plan, head: Head, settings: ReadSettings) -> Plan:
    """Return the plan with the unused columns that seem to hold the date of sale and its time of day, if any do."""
    if not plan.keys or plan.is_keyed_by_day or plan.is_time_in_key:
        return plan
    body = [row for row, line in zip(head.rows, head.lines, strict=True) if line >= plan.first_line]
    # With no --item-column, a date must be ignored for the table to be read at all, so that says nothing about it.
    ignored = [c for name in settings.columns.ignore for c in find_column(plan.header, name) if settings.columns.item]
    named = sorted(set(range(len(plan.header))) - {*plan.item_columns, *ignored})
    named = [c for c in named if _may_name_date(plan.header[c])]
    named.sort(key=lambda c: not names_date_of_sale(plan.header[c]))
    samples = {
        c: list(dict.fromkeys(row[c] for row in body if c < len(row) and row[c]))[:_SAMPLE_VALUES] for c in named
    }
    dates = [c for c in named if _are_mostly_read(possible_times(samples[c], settings.clock)[0])]
    time_of_day = next((c for c in named if _are_mostly_read(times_of_day(samples[c]))), None)
    if TIME in plan.basket_columns:
        return replace(plan, time_of_day=time_of_day)
    if not dates or any(c in plan.receipt_columns for c in dates):
        return plan
    return replace(plan, unused_date=dates[0], time_of_day=time_of_day)


def names_date_of_sale(name: str) -> bool:
    """Return whether a column's name plainly says that it is the date of sale, as `Date` and `Created at` do."""
    letters = _letters(name)
    return len(letters) <= _MAX_NAME_LETTERS and bool(_NAME_OF_SALE_DATE.fullmatch(letters))


def _may_name_date(name: str) -> bool:
    """Return whether a column may hold the date of sale. `Doc Date` may, but `Ship Date` can differ for each line."""
    letters = _letters(name)
    return names_date_of_sale(name) or bool(
        _NAME_OF_ANY_DATE.search(letters) and not _NAME_OF_LINE_DATE.search(letters)
    )


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))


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


def times_of_day(texts: Sequence[str]) -> Longs:
    """Return texts such as 23:58 as milliseconds since midnight, with `BLANK_TIME` for any that is not such a time."""
    times = _times_or_blanks([f"2000-01-01 {text}" if ":" in text else "" for text in texts], TimeFormat())
    return np.where(times == BLANK_TIME, BLANK_TIME, times % DAY_MS)


def _times_or_blanks(texts: Sequence[str], time_format: TimeFormat) -> Longs:
    times, problems = parse_times(texts, time_format)
    times[list(problems)] = BLANK_TIME
    return times
