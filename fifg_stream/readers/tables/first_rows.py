"""Fills in what an export writes only on the first row of a receipt, as Shopify, reports and merged cells do."""

from dataclasses import replace

import numpy as np

from fifg_stream.model.arrays import Bools, Longs
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.labels import Labels
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.blocks import Block, entries_that
from fifg_stream.readers.tables.column_names import CUSTOMER_NAMES, is_named
from fifg_stream.readers.tables.plan import Plan

_DITTO_MARKS = {'"', "\u201d", "\u3003"}


def last_true(flags: Bools) -> Longs:
    """Return, for each place, the nearest place at or before it that is true, or else 0."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), 0))


def with_dittos_filled(table: Block, plan: Plan) -> Block:
    """Give each key that is only a ditto mark the value above it."""
    columns = dict(table.columns)
    for number in plan.keys:
        if not _DITTO_MARKS.isdisjoint(columns[number].names):
            columns[number] = columns[number][last_true(~entries_that(_DITTO_MARKS.__contains__, columns[number]))]
    return replace(table, columns=columns)


def with_keys_filled(table: Block, plan: Plan, report: ReadReport) -> Block:
    """Give each row that has no key the key above it, if the table writes each receipt's key only once.

    A blank is a missing value where the table repeats its keys, and where the key is a customer, who may be a guest.
    """
    gappy = [number for number in plan.keys if not entries_that(bool, table.columns[number]).all()]
    if not gappy or is_named(plan.header[gappy[0]], CUSTOMER_NAMES):
        return table
    of_receipt = (*plan.keys, *plan.basket_columns.values(), plan.clock, plan.unused_date)
    is_first = np.any([entries_that(bool, table.columns[number]) for number in gappy], axis=0)
    fields = {n: _filled_if_heading(column, is_first) for n, column in table.columns.items() if n in of_receipt}
    first_values = np.column_stack([column.ids[is_first] for column in fields.values()])
    if not is_first.any() or 10 * len(np.unique(first_values, axis=0)) < 9 * len(first_values):
        return table

    first_rows = last_true(is_first)
    is_later = ~is_first & is_first[first_rows]
    has_other = (entries_that(bool, column) & (column.ids != column.ids[first_rows]) for column in fields.values())
    differs = is_later & np.any(list(has_other), axis=0)
    name = plan.header[gappy[0]]
    if 4 * np.count_nonzero(differs) > len(table):
        raise report.unclear(
            f"it has no {name}, and has another time or shop than the row above, so its receipt is not known",
            line=table.lines[differs.argmax()],
        )
    if 10 * np.count_nonzero(differs) > np.count_nonzero(is_later):
        return table
    if is_later.any():
        report.note(f"Rows with no {name} were taken to continue the receipt above them.")
    for number, column in fields.items():
        if (column.ids != table.columns[number].ids)[is_first].any():
            report.note(f"Receipts with no {plan.header[number]} were given that of the receipt above them.")
    # A row that differs keeps its own values, and so is skipped for its blank key.
    filled = {
        number: Labels(column.names, np.where(differs, table.columns[number].ids, column.ids[first_rows]))
        for number, column in fields.items()
    }
    return replace(table, columns=table.columns | filled)


def _filled_if_heading(column: Labels, is_first: Bools) -> Labels:
    """Fill a column's blanks from above if no value follows itself, as where a shop is named once over its receipts."""
    has_value = entries_that(bool, column)
    return column[last_true(has_value)] if (np.diff(column.ids[is_first & has_value]) != 0).all() else column


def filled_within(groups: RaggedIds, column: Labels) -> Labels:
    """Give each blank the value above it in its group of rows, or else the first below it."""
    rows = groups.ids.astype(np.int64)
    has_value = entries_that(bool, column)[rows]
    group_of = np.repeat(np.arange(len(groups)), np.diff(groups.offsets))
    places = np.arange(len(rows))
    below = len(rows) - 1 - last_true(has_value[::-1])[::-1]
    for nearest in (below, last_true(has_value)):
        places = np.where(has_value[nearest] & (group_of[nearest] == group_of), nearest, places)
    ids = np.empty_like(column.ids)
    ids[rows] = column.ids[rows[places]]
    return Labels(column.names, ids)
