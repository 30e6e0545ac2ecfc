"""Gathers a whole table's rows into receipts, each of which becomes one basket."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from fifg_stream.model.arrays import Ids, Longs, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import SEGMENT, TIME
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.labels import LabelEncoder, Labels
from fifg_stream.model.limits import as_basket_sets, long_labels
from fifg_stream.model.times import DAY_MS, LATEST_TIME_MS
from fifg_stream.parsing.dates import parse_times, with_date_order
from fifg_stream.parsing.settings import TimeFormat
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.blocks import Block
from fifg_stream.readers.tables.layout import Plan
from fifg_stream.text import counted

_BATCH_ROWS = 1 << 19
_BLANK_TIME = LATEST_TIME_MS + 1  # later than any time, so that it is a receipt's earliest only if there is no other
_CELLS = -1  # stands for a block's cells among its column numbers


def gather_receipts(
    blocks: Iterable[Block], plan: Plan, time_format: TimeFormat, report: ReadReport
) -> Iterator[Baskets]:
    """Read all the blocks, and then yield a basket for each receipt, in batches.

    The baskets are in time order if the table has times, and otherwise in the order of their first rows. A basket takes
    its labels from its first row.
    """
    table = _join(blocks, {*plan.keys, *plan.basket_columns.values()})
    if not table:
        return
    receipts = _group_rows(table, plan)
    first_rows = receipts.ids[receipts.offsets[:-1]].astype(np.int64)
    times = _receipt_times(table, plan, receipts, time_format, report) if TIME in plan.basket_columns else None
    order = np.argsort(first_rows) if times is None else np.lexsort([first_rows, times])
    rows_before = offsets_of(np.diff(receipts.offsets)[order])[:-1]
    for batch in np.split(order, np.flatnonzero(np.diff(rows_before // _BATCH_ROWS)) + 1):
        rows = receipts.taken(batch)
        items = RaggedIds(table.offsets, table.cells.ids).taken(rows.ids.astype(np.int64))
        merged = Block(
            table.lines[first_rows[batch]],
            {number: table.columns[number][first_rows[batch]] for number in plan.label_columns.values()},
            items.offsets[rows.offsets],
            Labels(table.cells.names, items.ids),
        )
        baskets = as_baskets(merged, plan, report)
        yield baskets if times is None else replace(baskets, columns={**baskets.columns, TIME: times[batch]})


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


def _join(blocks: Iterable[Block], numbers: set[int]) -> Block:
    """Return the blocks as one, with only the given columns. Each block's own labels are let go as it is read."""
    encoders = {number: LabelEncoder() for number in (*numbers, _CELLS)}
    ids = {number: [np.zeros(0, np.int32)] for number in encoders}
    lines, sizes = [np.zeros(0, np.int64)], [np.zeros(0, np.int32)]
    for block in blocks:
        for number, encoder in encoders.items():
            ids[number].append(encoder.recode(block.cells if number == _CELLS else block.columns[number]))
        lines.append(block.lines)
        sizes.append(np.diff(block.offsets).astype(np.int32))
    columns = {number: Labels(encoder.labels, np.concatenate(ids.pop(number))) for number, encoder in encoders.items()}
    cells = columns.pop(_CELLS)
    return Block(np.concatenate(lines), columns, offsets_of(np.concatenate(sizes)), cells)


def _group_rows(table: Block, plan: Plan) -> RaggedIds:
    """Return the row numbers of each receipt, in rising order. If the plan has no key, each row is a receipt."""
    keys: list[Ids | Longs] = [table.columns[number].ids for number in plan.keys] or [table.lines]
    if SEGMENT in plan.basket_columns:  # each shop numbers its own receipts
        keys.append(table.columns[plan.basket_columns[SEGMENT]].ids)
    rows = np.lexsort(keys)
    key_changes = np.any([np.diff(key[rows]) != 0 for key in keys], axis=0)
    return RaggedIds(np.flatnonzero(np.r_[True, key_changes, True]), rows.astype(np.int32))


def _receipt_times(table: Block, plan: Plan, receipts: RaggedIds, given: TimeFormat, report: ReadReport) -> Longs:
    """Return the time of each receipt, which is that of its earliest row. Raise `InputError` if one has no time."""
    column = table.columns[plan.basket_columns[TIME]]
    used_ids = [number for number in np.flatnonzero(np.bincount(column.ids)).tolist() if column.names[number]]
    texts = [column.names[number] for number in used_ids]
    time_format = with_date_order(texts, given)
    times_by_id = np.full(len(column.names), _BLANK_TIME)
    times_by_id[used_ids], problems = parse_times(texts, time_format)
    if problems:
        hint = f" (other rows are {time_format.format})" if time_format != given else ""
        line = table.lines[np.argmax(column.ids == used_ids[min(problems)])]
        raise report.refusal(problems[min(problems)] + hint, line)
    if time_format != given:
        report.note(f"Dates were read as {time_format.format}, the only order that fits them all.")

    row_times = times_by_id[column.ids[receipts.ids]]
    starts = receipts.offsets[:-1]
    earliest = np.minimum.reduceat(row_times, starts)
    if _BLANK_TIME in earliest:
        raise report.refusal("its basket has no time", table.lines[receipts.ids[starts[earliest == _BLANK_TIME]].min()])
    row_times[row_times == _BLANK_TIME] = 0
    if n_long := int(np.count_nonzero(np.maximum.reduceat(row_times, starts) - earliest >= DAY_MS)):
        report.note(
            f"Rows are a day or more apart in {counted(n_long, 'basket')}. "
            "If receipt numbers are used again, add the date or the till as another --basket-column."
        )
    return earliest
