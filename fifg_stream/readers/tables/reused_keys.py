"""Deals with receipt numbers that are used again, as where each till starts from 1 each morning.

Gathering such rows by their key alone would make one basket of several sales, in which a return could cancel another
customer's purchase. So the table is refused, unless the key tells them apart or the user wants them merged.
"""

import shlex
from collections import Counter
from datetime import tzinfo

import numpy as np

from fifg_stream.model.arrays import Bools, Ids, Longs
from fifg_stream.model.columns import SEGMENT, TIME
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.labels import LabelEncoder, Labels
from fifg_stream.model.times import DAY_MS
from fifg_stream.parsing.dates import with_date_order
from fifg_stream.parsing.settings import TimeFormat
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import DAY_KEY, Layout, ReadSettings
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.blocks import Block
from fifg_stream.readers.tables.column_names import SHOP_NAMES, TILL_NAMES, is_named
from fifg_stream.readers.tables.date_columns import names_date_of_sale, possible_times
from fifg_stream.readers.tables.first_rows import last_true
from fifg_stream.readers.tables.plan import Head, Plan, find_column
from fifg_stream.readers.tables.row_times import BLANK_TIME, local_days, times_of_day
from fifg_stream.text import counted, first_few

_HOUR_MS = DAY_MS // 24
_REFUSED_MS = 12 * _HOUR_MS  # rows on different days that are less far apart may be one receipt of a night shift


def refuse_keys_of_several_tills(plan: Plan, head: Head, settings: ReadSettings, report: ReadReport) -> None:
    """Raise `InputError` if many of the first keys are each at several shops or tills, by a column that is not used."""
    if plan.layout is not Layout.ITEM or settings.on_conflict == OnConflict.MERGE:
        return
    body = head.body(plan.first_line)
    given = settings.columns
    used = {number for name in given.named for number in find_column(plan.header, name)}
    parts = [shapes.column(body, number) for number in (*plan.keys, *plan.label_columns.values())]
    if (date := plan.basket_columns.get(TIME, plan.unused_date)) is not None:
        parts.append([cell[: len("2026-03-01")] for cell in shapes.column(body, date)])
    keys = [key if key[0] else None for key in zip(*parts, strict=True)]
    for number, name in enumerate(plan.header):
        if number in used or not is_named(name, [*SHOP_NAMES, *TILL_NAMES]):
            continue
        pairs = {(key, place) for key, place in zip(keys, shapes.column(body, number), strict=True) if key and place}
        n_places = Counter(key for key, _ in pairs)
        if 5 * sum(count > 1 for count in n_places.values()) > len(n_places):
            is_segment = SEGMENT not in given.basket_columns and is_named(name, SHOP_NAMES)
            raise report.unclear(
                f"rows that differ in the column {name!r} share a key. If each numbers its own receipts, add it as "
                f"--{'segment' if is_segment else 'basket'}-column. If they are one receipt, add it as --ignore-column",
                settings.with_columns(basket_columns={**given.basket_columns, SEGMENT: name})
                if is_segment
                else settings.with_columns(basket=(*given.basket, name)),
            )


def receipt_days(groups: RaggedIds, row_times: Longs, zone: tzinfo) -> Longs:
    """Return the day of each row's receipt, for `DAY_KEY`. `groups` has the rows of each key, in rising order.

    A row with no time has that of the row above it with its key, as where only a receipt's first row has the date. A
    row keeps the day of the row before it in time if that is under an hour earlier, so a receipt can cross midnight.
    """
    group_of = np.repeat(np.arange(len(groups)), np.diff(groups.offsets))
    times = row_times[groups.ids]
    has_own_time = times != BLANK_TIME
    has_own_time[groups.offsets[:-1]] = True
    times = times[last_true(has_own_time)]
    # Rows above a key's first time go with its earliest. If the key has no time at all, they stay blank.
    times = np.where(times == BLANK_TIME, np.minimum.reduceat(times, groups.offsets[:-1])[group_of], times)
    in_order = np.lexsort([times, group_of])
    times = times[in_order]
    begins_run = np.r_[True, (np.diff(times) >= _HOUR_MS) | (np.diff(group_of) != 0)]
    days = np.empty(len(times), np.int64)
    days[groups.ids[in_order]] = local_days(times[last_true(begins_run)], zone)[0]
    return days


class ReusedKeyCheck:
    """Looks for keys whose rows are on different days, by the time column or else by an unused date column."""

    def __init__(self, table: Block, plan: Plan, settings: ReadSettings, report: ReadReport) -> None:
        self._table = table
        self._plan = plan
        self._settings = settings
        self._report = report
        self._number = plan.basket_columns.get(TIME, plan.unused_date)

    def run(self, receipts: RaggedIds, has_sale: Bools, row_times: Longs | None) -> None:
        """Raise `InputError` if a receipt with a sale plainly has a reused key. Add a note if one only may have."""
        plan = self._plan
        if self._number is None or not plan.keys or plan.is_keyed_by_day:
            return
        dates = self._table.columns[self._number]
        receipts = receipts.taken(np.flatnonzero(has_sale & _varies(dates.ids[receipts.ids], receipts)))
        if row_times is None and receipts:
            receipts = _in_several_hours(receipts, dates)
        if not receipts:
            return
        if row_times is None:
            readings = _unused_dates_as_times(dates, receipts.ids, self._settings.clock)
        else:
            readings = [row_times[receipts.ids]]
        spans = np.min([self._spans(receipts, times) for times in readings], axis=0)
        if spans.max() < _HOUR_MS:
            return

        name = plan.header[self._number]
        is_date_of_sale = row_times is not None or names_date_of_sale(name)
        is_refused = is_date_of_sale and spans.max() >= _REFUSED_MS and self._settings.on_conflict != OnConflict.MERGE
        first_rows = receipts.ids[receipts.offsets[:-1]][spans >= (_REFUSED_MS if is_refused else _HOUR_MS)]
        finding = f"on different days, by the column {name!r}, share {self._keys(first_rows)}."
        by_day = self._keyed_by_day(self._number, readings[0])
        added = [option for option in reversed(by_day.as_options) if option not in self._settings.as_options]
        options = " ".join(f"--{flag} {shlex.quote(str(value))}" for flag, value in added)
        advice = f"If receipt numbers are used again, add {options}."
        if is_refused:
            advice += " To keep each key's rows as one receipt, pass --on-conflict merge"
            if row_times is None and self._settings.columns.item is not None:
                advice += f". If that column is not the date of sale, pass --ignore-column {shlex.quote(name)}"
            raise self._report.unclear(f"rows {finding} {advice}", by_day)
        self._report.note(f"Rows {finding} Each key's rows were kept as one receipt. {advice}")

    def _spans(self, receipts: RaggedIds, times: Longs) -> Longs:
        """Return how far apart each receipt's rows are, or 0 if they are on one day. `times` has each row's time."""
        zone = self._settings.clock.zone
        is_blank = times == BLANK_TIME
        if self._plan.time_of_day is not None:
            column = self._table.columns[self._plan.time_of_day]
            used, places = np.unique(column.ids[receipts.ids], return_inverse=True)
            in_day = times_of_day([column.names[number] for number in used.tolist()])[places]
            is_date_only = times == local_days(times, zone)[1]
            times = np.where(is_date_only & (in_day != BLANK_TIME), times + in_day, times)
        earliest = np.minimum.reduceat(np.where(is_blank, BLANK_TIME, times), receipts.offsets[:-1])
        latest = np.maximum(np.maximum.reduceat(np.where(is_blank, 0, times), receipts.offsets[:-1]), earliest)
        return np.where(local_days(earliest, zone)[0] == local_days(latest, zone)[0], 0, latest - earliest)

    def _keys(self, rows: Ids) -> str:
        """Return how many keys some rows have, one each, followed by the first few as the table has them."""
        plan, columns = self._plan, self._table.columns
        numbers = [*plan.text_keys, *([plan.basket_columns[SEGMENT]] if SEGMENT in plan.basket_columns else [])]
        shown = (
            " and ".join(f"{plan.header[c]} {columns[c].names[columns[c].ids[row]][:60]!r}" for c in numbers)
            + f" ({self._report.unit} {self._table.lines[row]})"
            for row in np.sort(rows)
        )
        return f"{counted(len(rows), 'key')}: {first_few(shown)}"

    def _keyed_by_day(self, number: int, some_times: Longs) -> ReadSettings:
        """Return the settings with the day added to the key. The column itself adds it if each row has just a date."""
        column, name = self._table.columns[number], self._plan.header[number]
        given = self._settings.columns
        if TIME in self._plan.basket_columns:
            return self._settings.with_columns(basket=(*given.basket, DAY_KEY))
        is_date_only = (some_times == local_days(some_times, self._settings.clock.zone)[1]).all()
        if is_date_only and all(column.names[used] for used in np.unique(column.ids).tolist()):
            return self._settings.with_columns(basket=(*given.basket, name))
        with_time = {TIME: name, **given.basket_columns}
        return self._settings.with_columns(basket=(*given.basket, DAY_KEY), basket_columns=with_time)


def _varies(values: Ids, receipts: RaggedIds) -> Bools:
    """Return whether each receipt's rows differ in a value. `values` has one for each entry of `receipts.ids`."""
    starts = receipts.offsets[:-1]
    return np.not_equal(np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts))


def _in_several_hours(receipts: RaggedIds, dates: Labels) -> RaggedIds:
    """Return the receipts whose dates differ before the first colon. That spares parsing a time for every row."""
    hours = LabelEncoder().encode([text.partition(":")[0] for text in dates.names])
    return receipts.taken(np.flatnonzero(_varies(hours[dates.ids[receipts.ids]], receipts)))


def _unused_dates_as_times(dates: Labels, rows: Ids, given: TimeFormat) -> list[Longs]:
    """Return the times of some rows, in each way in which the column can be read."""
    used, places = np.unique(dates.ids[rows], return_inverse=True)
    texts = [dates.names[number] for number in used.tolist()]
    return [times[places] for times in possible_times(texts, with_date_order(dates.names, given))]
