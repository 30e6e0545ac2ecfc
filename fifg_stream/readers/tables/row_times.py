"""The times of a table's rows, and the days on which they fall."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta, tzinfo

import numpy as np

from fifg_stream.model.arrays import Longs
from fifg_stream.model.columns import TIME
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.labels import Labels
from fifg_stream.model.times import DAY_MS, LATEST_TIME_MS, epoch_ms
from fifg_stream.parsing.dates import parse_times, time_of_day_ms, with_date_order
from fifg_stream.parsing.settings import DATE_ORDERS, EPOCH_SECONDS, TimeFormat
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.tables.blocks import Block, entries_that
from fifg_stream.readers.tables.first_rows import last_true
from fifg_stream.readers.tables.plan import Plan

BLANK_TIME = LATEST_TIME_MS + 1  # later than any time, so that it is a receipt's earliest only if there is no other
_EPOCH = datetime(1970, 1, 1)
_LAST_DAY = (date.max - _EPOCH.date()).days
_QUARTER_MS = DAY_MS // 96
_SAMPLE_TIMES = 2000


def read_row_times(table: Block, plan: Plan, settings: ReadSettings, report: ReadReport) -> Longs | None:
    """Return each row's time or `BLANK_TIME`, or None if there is no time column. Raise `InputError` at a bad time."""
    if TIME not in plan.basket_columns:
        return None
    given = settings.clock
    if plan.clock is not None and given.format:  # a pattern may have been written for both columns together
        given = replace(given, format=re.sub(r"[ T]*%[HI].*", "", given.format) or given.format)
    column = table.columns[plan.basket_columns[TIME]]
    used_ids = [number for number in np.flatnonzero(np.bincount(column.ids)).tolist() if column.names[number]]
    texts = [column.names[number] for number in used_ids]
    time_format = with_date_order(texts, given)
    times_by_id = np.full(len(column.names), BLANK_TIME)
    times_by_id[used_ids], problems = parse_times(texts, time_format)
    if problems:
        hint = f" (other rows are {time_format.format})" if time_format != given else ""
        line = table.lines[np.argmax(column.ids == used_ids[min(problems)])]
        fixes = [replace(settings, clock=other) for other in _formats_that_fit(texts, given)]
        if fixes or times_of_day(texts[:1])[0] != BLANK_TIME:
            raise report.unclear(problems[min(problems)] + hint, *fixes, line=line)
        raise report.refusal(problems[min(problems)] + hint, line)
    if time_format != given:
        report.note(f"Dates were read as {time_format.format}, the only order that fits them all.")
    if plan.clock is None:
        return times_by_id[column.ids]
    return _with_times_of_day(times_by_id[column.ids], table, table.columns[plan.clock], given.zone, report)


def _formats_that_fit(texts: list[str], given: TimeFormat) -> list[TimeFormat]:
    """Return the named formats that read some of the texts. The one that puts them closest together comes first."""
    sample = texts[:: len(texts) // _SAMPLE_TIMES + 1]
    spans = {}
    for name in (*DATE_ORDERS, EPOCH_SECONDS):
        times, problems = parse_times(sample, replace(given, format=name))
        if not problems and parse_times(sample, given)[1]:
            spans[name] = np.ptp(times)
    return [replace(given, format=name) for name in sorted(spans, key=spans.__getitem__)]


def _with_times_of_day(dates: Longs, table: Block, clock: Labels, zone: tzinfo, report: ReadReport) -> Longs:
    """Return each row's date with its time of day. A date with a blank time is midnight, unless it is only repeated."""
    in_day = times_of_day(clock.names)[clock.ids]
    has_clock = entries_that(bool, clock)
    if (is_bad := has_clock & (in_day == BLANK_TIME)).any():
        text = clock.names[clock.ids[is_bad.argmax()]]
        raise report.refusal(f"{text[:40]!r} is not a time of day, such as 14:30", table.lines[is_bad.argmax()])
    days, midnights = local_days(dates, zone)
    days = np.where((dates != midnights) & (dates % DAY_MS == 0), dates // DAY_MS, days)  # a date given in UTC
    # The clocks change only at a quarter of an hour, so the zone is asked once for each quarter.
    quarters, in_quarter = np.divmod(days * DAY_MS + np.where(has_clock, in_day, 0), _QUARTER_MS)
    distinct, places = np.unique(quarters, return_inverse=True)
    starts = [epoch_ms(_EPOCH + timedelta(milliseconds=_QUARTER_MS * quarter), zone) for quarter in distinct.tolist()]
    # A row that leaves out the time of the row above it, on the same date, gives no time of its own.
    is_repeat = ~has_clock & np.r_[False, dates[1:] == dates[:-1]] & has_clock.any()
    times = np.array(starts, np.int64)[places] + in_quarter
    return np.where(dates == BLANK_TIME, BLANK_TIME, times[last_true(~is_repeat)])


def times_of_day(texts: Sequence[str]) -> Longs:
    """Return texts such as 23:58 as milliseconds since midnight, with `BLANK_TIME` for any that is not such a time."""
    return np.array([BLANK_TIME if ms is None else ms for ms in map(time_of_day_ms, texts)], np.int64)


def earliest_times(receipts: RaggedIds, row_times: Longs) -> Longs:
    """Return the time of each receipt's earliest row. `receipts` has the row numbers of each."""
    return np.minimum.reduceat(row_times[receipts.ids], receipts.offsets[:-1])


def local_days(times: Longs, zone: tzinfo) -> tuple[Longs, Longs]:
    """Return the day in a zone of each time, counted from 1970, and the time at which that day began."""
    in_utc = np.unique(times // DAY_MS)
    days = np.unique(np.minimum(in_utc[:, None] + [-1, 0, 1], _LAST_DAY))  # no zone is a whole day from UTC
    midnights = np.array([epoch_ms(_EPOCH + timedelta(day), zone) for day in days.tolist()], np.int64)
    places = np.searchsorted(midnights, times, "right") - 1
    return days[places], midnights[places]
