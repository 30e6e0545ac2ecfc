"""Turns a table's rows into baskets: finds the rows that are sales and their items, and gathers them into receipts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from fifg_stream.model.arrays import Bools, Ids, Longs, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import SEGMENT, TIME
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.labels import LabelEncoder, Labels, ids_of
from fifg_stream.model.limits import as_basket_sets, long_labels
from fifg_stream.model.times import DAY_MS, LATEST_TIME_MS
from fifg_stream.parsing.dates import parse_times, with_date_order
from fifg_stream.parsing.quantities import is_sale, is_ticked
from fifg_stream.parsing.settings import TimeFormat
from fifg_stream.readers.read_report import BLANK, ReadReport
from fifg_stream.readers.settings import Layout, ReadSettings
from fifg_stream.readers.tables.blocks import Block, column_of, entries_that
from fifg_stream.readers.tables.layout import Head, Plan, make_plan
from fifg_stream.readers.tables.shapes import are_flags
from fifg_stream.text import counted

_TOTALS = {"total", "totals", "grand total"}
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d$")

_BATCH_ROWS = 1 << 19
_BLANK_TIME = LATEST_TIME_MS + 1  # later than any time, so that it is a receipt's earliest only if there is no other
_CELLS = -1  # stands for a block's cells among its column numbers


class Table(Protocol):
    """A table of any format, whose first rows can be looked at before it is read."""

    head: Head

    def blocks(self, plan: Plan) -> Iterator[Block]:
        """Yield the rows from `plan.first_line` on, with the columns that the plan names."""


def read_table(table: Table, settings: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    """Yield a table's baskets. They are streamed, unless rows must first be gathered by key or put in time order."""
    if not table.head.rows:
        return
    plan = make_plan(table.head, settings, report)
    if not plan.item_columns:
        raise report.refusal("no column is left to hold items")
    sales = _read_sales(table, plan, report)
    if plan.keys or TIME in plan.basket_columns:
        yield from _gather_receipts(sales, plan, settings.clock, report)
    else:
        yield from (_as_baskets(block, plan, report) for block in sales if block)
    if report.baskets > 1 and report.items == report.baskets:
        report.note("Every basket has just one item. If that is wrong, check --basket-column and --delimiter.")


def _read_sales(table: Table, plan: Plan, report: ReadReport) -> Iterator[Block]:
    """Yield the rows that are sales, with items as their cells. Report product names, and labels that look alike."""
    name_counts = Counter[tuple[str, str]]()
    encoders = [LabelEncoder() for _ in range(1 + len(plan.label_columns))]  # for the items, then each label column
    try:
        for block in table.blocks(plan):
            block = _sale_rows(_data_rows(block, plan, report), plan, report)
            block = _with_items_as_cells(block, plan, report)
            columns = [block.cells, *(block.columns[number] for number in plan.label_columns.values())]
            for encoder, column in zip(encoders, columns, strict=True):
                encoder.encode(column.names)
            if plan.name is not None:
                name_counts.update(_count_names(block.cells, block.columns[plan.name]))
            yield block
    finally:  # a pipe that is interrupted still gets its summary
        for encoder in encoders:
            _note_look_alikes(encoder.labels, report)
    # A product's commonest name comes last, and so replaces its others.
    report.names |= {label: name for (label, name), _ in reversed(name_counts.most_common())}


def _note_look_alikes(labels: Iterable[str], report: ReadReport) -> None:
    """Point out the first two labels that may be one label written in two ways, such as "tea" and "Tea"."""
    first_by_form: dict[str, str] = {}
    for label in labels:
        first = first_by_form.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if first != label:
            report.note(f"Labels that look alike, such as {first!a} and {label!a}, are counted apart.")
            return


def _data_rows(block: Block, plan: Plan, report: ReadReport) -> Block:
    """Return the block without the rows that are there only for people: blank rows, repeated headers and totals."""
    filled_before = offsets_of(entries_that(bool, block.cells))[block.offsets]
    is_blank = (np.diff(block.offsets) > 0) & (np.diff(filled_before) == 0)  # an empty list is an empty basket
    if is_blank.any() and not plan.writes_false:  # where false is written out, a row with no flags is never a basket
        for column in block.columns.values():
            is_blank &= ~entries_that(bool, column)
    block = _skip(block, is_blank, BLANK, report)
    block = _skip(block, _repeats_header(block, plan), "the header again", report)
    key = plan.keys[0] if plan.keys else plan.index
    if plan.layout is Layout.ONEHOT and key is not None:
        block = _skip(block, entries_that(lambda text: text.lower() in _TOTALS, block.columns[key]), "totals", report)
    return block


def _repeats_header(block: Block, plan: Plan) -> Bools:
    """Return which rows repeat the header, as where files were joined. A row of flags is always data."""
    names = [plan.header[c] for c in plan.item_columns]
    if not plan.has_header or not {*names} <= {*block.cells.names} or are_flags([plan.header], plan.item_columns):
        return np.zeros(len(block), np.bool_)
    is_header: Bools = np.diff(block.offsets) == len(names)
    for number, column in block.columns.items():
        is_header &= entries_that(plan.header[number].__eq__, column)
    cells = block.offsets[:-1][is_header, None] + np.arange(len(names))  # a row for each row that may be the header
    is_header[is_header] = (block.cells.ids[cells] == ids_of(names, block.cells.names)).all(axis=1)
    return is_header


def _sale_rows(block: Block, plan: Plan, report: ReadReport) -> Block:
    """Return the block without the rows that lack an item, a key or a quantity above zero."""
    if plan.layout is Layout.ITEM:
        block = _skip(block, ~entries_that(bool, block.cells), "no item", report)
    for key in plan.keys:
        block = _skip(block, ~entries_that(bool, block.columns[key]), f"no {plan.header[key]}", report)
        _refuse_rounded_ids(block.columns[key], block.lines.item, report)
    if plan.quantity is not None:
        block = _skip(block, ~entries_that(bool, block.columns[plan.quantity]), "no quantity", report)
        is_sold = _parse_flags(block.columns[plan.quantity], is_sale, "a quantity", block.lines.item, report)
        block = _skip(block, ~is_sold, "a quantity of zero or less", report)
    return block


def _with_items_as_cells(block: Block, plan: Plan, report: ReadReport) -> Block:
    """Return the block with only its items as cells. In a one-hot table, they are the names of the true columns."""
    if plan.layout is Layout.ONEHOT:
        is_item = _parse_flags(block.cells, is_ticked, "true, false or a quantity", block.line_of_cell, report)
        products = column_of([plan.header[c] for c in plan.item_columns])
        items = products[np.flatnonzero(is_item) % len(plan.item_columns)]
    else:
        _refuse_rounded_ids(block.cells, block.line_of_cell, report)
        is_item = entries_that(bool, block.cells)
        items = block.cells[is_item]
    return replace(block, offsets=offsets_of(is_item)[block.offsets], cells=items)


def _skip(block: Block, rows: Bools, reason: str, report: ReadReport) -> Block:
    """Return the block without some rows, and report them as skipped."""
    report.skip(reason, block.lines[rows])
    return block.where(~rows)


def _parse_flags(
    column: Labels,
    parse: Callable[[str], bool | None],
    expected: str,
    line_of: Callable[[int], int],
    report: ReadReport,
) -> Bools:
    """Parse each entry as true or false. Raise `InputError` at the first for which `parse` returns None."""
    is_bad = entries_that(lambda text: parse(text) is None, column)
    if is_bad.any():
        first = int(is_bad.argmax())
        raise report.refusal(f"{column.names[column.ids[first]][:40]!r} is not {expected}", line_of(first))
    return entries_that(parse, column)


def _refuse_rounded_ids(column: Labels, line_of: Callable[[int], int], report: ReadReport) -> None:
    """Raise `InputError` at an id such as 5.01235E+12. Spreadsheets round barcodes, so different ones merge."""
    if "E+" in "".join(column.names) and entries_that(_ROUNDED_ID.match, column).any():
        first = int(entries_that(_ROUNDED_ID.match, column).argmax())
        raise report.refusal(
            f"{column.names[column.ids[first]]} is an id that a spreadsheet has rounded: export that column as text",
            line_of(first),
        )


def _count_names(items: Labels, names: Labels) -> dict[tuple[str, str], int]:
    """Return how many rows have each pair of an item's label and a product name that is not blank."""
    pairs, counts = np.unique(items.ids.astype(np.int64) * len(names.names) + names.ids, return_counts=True)
    item_ids, name_ids = np.divmod(pairs, max(len(names.names), 1))
    found = zip(item_ids.tolist(), name_ids.tolist(), counts.tolist(), strict=True)
    return {(items.names[item], names.names[name]): count for item, name, count in found if names.names[name]}


def _gather_receipts(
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
        baskets = _as_baskets(merged, plan, report)
        yield baskets if times is None else replace(baskets, columns={**baskets.columns, TIME: times[batch]})


def _as_baskets(block: Block, plan: Plan, report: ReadReport) -> Baskets:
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
