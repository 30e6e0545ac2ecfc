"""Fills in what an export writes only on the first row of a receipt, as Shopify, reports and merged cells do."""

from dataclasses import replace

import numpy as np

from fifg_stream.model.arrays import Bools, Ids, Longs
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.labels import Labels
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.blocks import Block, entries_that
from fifg_stream.readers.tables.plan import Plan


def last_true(flags: Bools) -> Longs:
    """Return, for each place, the nearest place at or before it that is true, or else 0."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), 0))


def with_keys_filled(table: Block, plan: Plan, report: ReadReport) -> Block:
    """Give each row that has no key the key above it, if the table writes each receipt's key only once.

    A table that repeats its keys is returned as it is, because there a blank is a missing value.
    """
    fields = {*plan.keys, *plan.basket_columns.values(), plan.clock, plan.unused_date} & table.columns.keys()
    has_value = {number: entries_that(bool, table.columns[number]) for number in plan.keys}
    gappy = [number for number in plan.keys if not has_value[number].all()]
    if not gappy:
        return table
    has_value = {number: entries_that(bool, table.columns[number]) for number in fields}
    is_first = np.any([has_value[number] for number in gappy], axis=0)
    columns = dict(table.columns)
    for number in fields:
        if _is_written_only_on_change(columns[number].ids[is_first & has_value[number]]):
            columns[number] = columns[number][last_true(has_value[number])]
    first_values = np.column_stack([columns[number].ids[is_first] for number in fields])
    if not is_first.any() or 10 * len(np.unique(first_values, axis=0)) < 9 * len(first_values):
        return table

    first_rows = last_true(is_first)
    is_later = ~is_first & is_first[first_rows]
    differs = is_later & np.any(
        [has_value[number] & (columns[number].ids != columns[number].ids[first_rows]) for number in fields], axis=0
    )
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
    sources = np.where(is_later & ~differs, first_rows, np.arange(len(table)))
    filled = {number: columns[number][sources] for number in fields}
    for number in gappy:  # a row that differs keeps its blank key, and is skipped
        filled[number].ids[differs] = table.columns[number].ids[differs]
    return replace(table, columns=table.columns | filled)


def _is_written_only_on_change(ids: Ids) -> bool:
    """Return whether no value follows itself, as where a report names a shop once above all its receipts."""
    return bool((np.diff(ids) != 0).all())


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
