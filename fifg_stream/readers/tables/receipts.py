"""Gathers a whole table's rows into receipts, each of which becomes one entry, as `model/receipts.py` describes."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import tzinfo

import numpy as np

from fifg_stream.model.arrays import Bools, Ids, Longs, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import QUANTITY_LESS_ONE, RECEIPT, SEGMENT, TIME
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.labels import Labels
from fifg_stream.model.limits import as_basket_sets, long_labels
from fifg_stream.model.receipts import sold
from fifg_stream.parsing.quantities import parse_quantity
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.tables.blocks import Block
from fifg_stream.readers.tables.first_rows import filled_within
from fifg_stream.readers.tables.netting import with_net_quantities
from fifg_stream.readers.tables.plan import Plan
from fifg_stream.readers.tables.receipt_ids import ReceiptIds
from fifg_stream.readers.tables.reused_keys import ReusedKeyCheck, receipt_days
from fifg_stream.readers.tables.row_times import BLANK_TIME, earliest_times, read_row_times

_BATCH_ROWS = 1 << 19


def gather_receipts(table: Block, plan: Plan, settings: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    """Yield an entry for each receipt of a whole table, in batches.

    The entries are in time order if the table has times, and otherwise in the order of their first rows. Returns do not
    decide the time, the place or the labels of a receipt that has a sale.
    """
    if not table:
        return
    quantity_by_id, quantity_ids = _quantities(table, plan)
    is_return = (quantity_by_id <= 0)[quantity_ids]
    row_times = read_row_times(table, plan, settings, report)
    table = _with_segments_filled(table, plan, row_times, settings.clock.zone)
    receipts = _group_rows(_row_keys(table, plan, row_times, settings.clock.zone), is_return)
    first_rows = receipts.ids[receipts.offsets[:-1]].astype(np.int64)
    has_sale = ~is_return[first_rows]
    ReusedKeyCheck(table, plan, settings, report).run(receipts, has_sale, row_times)

    if row_times is None:
        order, times, starts = np.argsort(first_rows), None, None
    else:
        starts = earliest_times(receipts, row_times)
        times = _receipt_times(receipts, row_times, is_return, starts)
        is_refused = (times == BLANK_TIME) & has_sale
        if is_refused.any():
            raise report.refusal("its basket has no time", table.lines[first_rows[is_refused].min()])
        order = np.lexsort([first_rows, times])
        order = order[times[order] != BLANK_TIME]  # returns that have no time can belong to no other receipt

    has_ids = bool(plan.keys) and settings.on_conflict != OnConflict.ADD
    ids = ReceiptIds(table, plan, settings.clock.zone) if has_ids else None
    rows_before = offsets_of(np.diff(receipts.offsets)[order])[:-1]
    for batch in np.split(order, np.flatnonzero(np.diff(rows_before // _BATCH_ROWS)) + 1):
        rows = receipts.taken(batch)
        merged = _merge_rows(table, rows, plan)
        entries = as_baskets(merged, plan, report)
        if plan.quantity is not None:
            entries = with_net_quantities(entries, merged, quantity_by_id[quantity_ids[rows.ids]], report)
        if times is not None:
            entries = entries.with_columns({TIME: times[batch]})
        if ids:
            yield entries.with_columns({RECEIPT: ids.of(first_rows[batch], None if starts is None else starts[batch])})
        else:
            yield sold(entries).without(QUANTITY_LESS_ONE)


def as_baskets(block: Block, plan: Plan, report: ReadReport) -> Baskets:
    """Return a basket for each row of a block whose cells are items. Raise `InputError` if one is over a limit."""
    offsets, items, problems = as_basket_sets(block.offsets, block.cells)
    columns = {name: block.columns[number] for name, number in plan.label_columns.items()}
    for name, column in columns.items():
        problems |= long_labels(name, column)
    if problems:
        raise report.refusal(
            f"the basket that begins here is too large: {problems[min(problems)]}", block.lines[min(problems)]
        )
    return replace(Baskets.numbered(offsets, items), columns=columns)


def _quantities(table: Block, plan: Plan) -> tuple[Longs, Ids]:
    """Return the distinct quantities in millionths, and which of them each row has. With no column, each row has 1."""
    column = Labels(["1"], np.zeros(len(table), np.int32)) if plan.quantity is None else table.columns[plan.quantity]
    # Text that is not a number can only be from a row that was skipped.
    return np.array([parse_quantity(text) or 0 for text in column.names], np.int64), column.ids


def _with_segments_filled(table: Block, plan: Plan, row_times: Longs | None, zone: tzinfo) -> Block:
    """Give a row that has no segment that of the other rows with its key, so that it stays in their receipt."""
    number = plan.basket_columns.get(SEGMENT)
    if number is None or number in plan.keys or "" not in table.columns[number].names:
        return table
    only_time = {role: column for role, column in plan.basket_columns.items() if role == TIME}
    groups = _group_rows(_row_keys(table, replace(plan, basket_columns=only_time), row_times, zone))
    return replace(table, columns=table.columns | {number: filled_within(groups, table.columns[number])})


def _row_keys(table: Block, plan: Plan, row_times: Longs | None, zone: tzinfo) -> list[Ids | Longs]:
    """Return the columns in which the rows of one receipt agree. If the plan has no key, each row is a receipt."""
    keys: list[Ids | Longs] = [table.columns[number].ids for number in plan.text_keys]
    if row_times is not None and plan.is_time_in_key:
        keys.append(row_times)  # one time may be written in several ways
    if not keys:
        return [table.lines]
    if SEGMENT in plan.basket_columns:  # each shop numbers its own receipts
        keys.append(table.columns[plan.basket_columns[SEGMENT]].ids)
    if row_times is not None and plan.is_keyed_by_day and not plan.is_time_in_key:
        keys.append(receipt_days(_group_rows(keys), row_times, zone))
    return keys


def _group_rows(keys: list[Ids | Longs], goes_last: Bools | None = None) -> RaggedIds:
    """Return the numbers of the rows that agree in all the keys. Each group is in rising order, but for `goes_last`."""
    rows = np.lexsort(keys if goes_last is None or not goes_last.any() else [goes_last, *keys])
    key_changes = np.any([np.diff(key[rows]) != 0 for key in keys], axis=0)
    return RaggedIds(np.flatnonzero(np.r_[True, key_changes, True]), rows.astype(np.int32))


def _receipt_times(receipts: RaggedIds, row_times: Longs, is_return: Bools, starts: Longs) -> Longs:
    """Return the time of each receipt's earliest sale. If no sale has a time, it is the receipt's entry in `starts`."""
    if not is_return.any():
        return starts
    of_sales = earliest_times(receipts, np.where(is_return, BLANK_TIME, row_times))
    return np.where(of_sales == BLANK_TIME, starts, of_sales)


def _merge_rows(table: Block, receipts: RaggedIds, plan: Plan) -> Block:
    """Return a block with one row for each receipt, which has the labels of its first row and the items of them all."""
    first_rows = receipts.ids[receipts.offsets[:-1]].astype(np.int64)
    items = RaggedIds(table.offsets, table.cells.ids).taken(receipts.ids.astype(np.int64))
    return Block(
        table.lines[first_rows],
        {number: table.columns[number][first_rows] for number in plan.label_columns.values()},
        items.offsets[receipts.offsets],
        Labels(table.cells.names, items.ids),
    )
