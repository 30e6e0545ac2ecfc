"""The times of a table's rows, and the days on which they fall."""

from datetime import date, datetime, timedelta, tzinfo

import numpy as np

from fifg_stream.model.arrays import Longs
from fifg_stream.model.columns import TIME
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.times import DAY_MS, LATEST_TIME_MS, epoch_ms
from fifg_stream.parsing.dates import parse_times, with_date_order
from fifg_stream.parsing.settings import TimeFormat
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.blocks import Block
from fifg_stream.readers.tables.layout import Plan

BLANK_TIME = LATEST_TIME_MS + 1  # later than any time, so that it is a receipt's earliest only if there is no other
_EPOCH = datetime(1970, 1, 1)
_LAST_DAY = (date.max - _EPOCH.date()).days


def read_row_times(table: Block, plan: Plan, given: TimeFormat, report: ReadReport) -> Longs | None:
    """Return each row's time or `BLANK_TIME`, or None if there is no time column. Raise `InputError` at a bad time."""
    if TIME not in plan.basket_columns:
        return None
    column = table.columns[plan.basket_columns[TIME]]
    used_ids = [number for number in np.flatnonzero(np.bincount(column.ids)).tolist() if column.names[number]]
    texts = [column.names[number] for number in used_ids]
    time_format = with_date_order(texts, given)
    times_by_id = np.full(len(column.names), BLANK_TIME)
    times_by_id[used_ids], problems = parse_times(texts, time_format)
    if problems:
        hint = f" (other rows are {time_format.format})" if time_format != given else ""
        line = table.lines[np.argmax(column.ids == used_ids[min(problems)])]
        raise report.refusal(problems[min(problems)] + hint, line)
    if time_format != given:
        report.note(f"Dates were read as {time_format.format}, the only order that fits them all.")
    return times_by_id[column.ids]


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
