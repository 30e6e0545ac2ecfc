"""Turns a table's rows into baskets: decides which rows are sales, and which items each of them holds."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Protocol

import numpy as np

from fifg_stream.model.arrays import Bools, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import TIME
from fifg_stream.model.granule_set import RaggedIds
from fifg_stream.model.labels import Labels, ids_of
from fifg_stream.parsing.quantities import is_sale, is_ticked
from fifg_stream.readers.read_report import BLANK, HEADER_AGAIN, ReadReport
from fifg_stream.readers.settings import Layout, ReadSettings
from fifg_stream.readers.tables.blocks import Block, column_of, entries_that, joined, relabelled
from fifg_stream.readers.tables.cell_lists import CellLists
from fifg_stream.readers.tables.first_rows import with_dittos_filled, with_keys_filled
from fifg_stream.readers.tables.layout import make_plan
from fifg_stream.readers.tables.plan import Head, Plan
from fifg_stream.readers.tables.receipt_ids import with_plain_keys
from fifg_stream.readers.tables.receipts import as_baskets, gather_receipts
from fifg_stream.readers.tables.shapes import are_flags
from fifg_stream.readers.tables.totals import total_rows
from fifg_stream.text import plain_labels

_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d$")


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
    blocks = (_with_items_as_cells(_data_rows(block, plan, report), plan, report) for block in table.blocks(plan))
    if plan.keys or TIME in plan.basket_columns:
        lines = _receipt_lines(joined(blocks, plan.other_columns), plan, report)
        yield from gather_receipts(lines, plan, settings, report)
    else:
        blocks = (_skip(block, total_rows(block, plan), "totals", report) for block in blocks)
        yield from (as_baskets(block, plan, report) for block in blocks if block)
    if report.baskets > 1 and report.items == report.baskets:
        report.note("Every basket has just one item. If that is wrong, check --basket-column and --delimiter.")


def _receipt_lines(table: Block, plan: Plan, report: ReadReport) -> Block:
    """Return the rows of a whole table that are sales or returns. Report the returns, and the product names."""
    table = with_plain_keys(table, plan)
    table = _skip(table, total_rows(table, plan), "totals", report)
    if plan.layout is Layout.ITEM:
        table = with_keys_filled(with_dittos_filled(table, plan), plan, report)
    table = _complete_rows(table, plan, report)
    is_sold = _find_sales(table, plan, report)
    if plan.name is not None:
        name_counts = Counter(_count_names(table.cells[is_sold], table.columns[plan.name][is_sold]))
        # A product's commonest name comes last, and so replaces its others.
        report.names |= {label: name for (label, name), _ in reversed(name_counts.most_common())}
    return table


def _data_rows(block: Block, plan: Plan, report: ReadReport) -> Block:
    """Return the block without blank rows and repeated headers, and without rows whose cell for a list is blank."""
    filled_before = offsets_of(entries_that(bool, block.cells))[block.offsets]
    has_no_item = (np.diff(block.offsets) > 0) & (np.diff(filled_before) == 0)  # an empty list is an empty basket
    is_blank = has_no_item.copy()
    if is_blank.any() and not plan.writes_false:  # where false is written out, a row with no flags is never a basket
        for number in block.columns.keys() - {plan.margin}:
            is_blank &= ~entries_that(bool, block.columns[number])
    block = _skip(block, is_blank, BLANK, report)
    if plan.lists:
        block = _skip(block, has_no_item[~is_blank], "no item", report)
    return _skip(block, _repeats_header(block, plan), HEADER_AGAIN, report)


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


def _complete_rows(block: Block, plan: Plan, report: ReadReport) -> Block:
    """Return the block without the rows that lack an item, a key or a quantity."""
    if plan.layout is Layout.ITEM:
        block = _skip(block, np.diff(block.offsets) == 0, "no item", report)
    for key in plan.keys:
        block = _skip(block, ~entries_that(bool, block.columns[key]), f"no {plan.header[key]}", report)
        _refuse_rounded_ids(block.columns[key], block.lines.item, report)
    if plan.quantity is not None:
        block = _skip(block, ~entries_that(bool, block.columns[plan.quantity]), "no quantity", report)
    return block


def _find_sales(block: Block, plan: Plan, report: ReadReport) -> Bools:
    """Return which rows are sales, and report the others as returns. Raise `InputError` at a bad quantity."""
    if plan.quantity is None:
        return np.ones(len(block), np.bool_)
    is_sold = _parse_flags(block.columns[plan.quantity], is_sale, "a quantity", block.lines.item, report)
    report.returns.add(block.lines[~is_sold])
    return is_sold


def _with_items_as_cells(block: Block, plan: Plan, report: ReadReport) -> Block:
    """Return the block with only its items as cells. In a one-hot table, they are the names of the true columns."""
    if plan.layout is Layout.ONEHOT:
        is_item = _parse_flags(block.cells, is_ticked, "true, false or a quantity", block.line_of_cell, report)
        products = column_of([plan.header[c] for c in plan.item_columns])
        items = products[np.flatnonzero(is_item) % len(plan.item_columns)]
    else:
        block = _with_lists_split(block, plan.lists, report) if plan.lists else block
        _refuse_rounded_ids(block.cells, block.line_of_cell, report)
        is_item = entries_that(bool, block.cells)
        if plan.padding:  # it is an item only where another comes after it
            n_before = offsets_of(is_item & ~block.cells.equals(plan.padding))
            is_item &= n_before[:-1] < np.repeat(n_before[block.offsets[1:]], np.diff(block.offsets))
        items = block.cells[is_item]
    segments = {number: _with_plain_labels(block.columns[number]) for number in plan.label_columns.values()}
    return Block(block.lines, block.columns | segments, offsets_of(is_item)[block.offsets], _with_plain_labels(items))


def _with_lists_split(block: Block, lists: CellLists, report: ReadReport) -> Block:
    """Return the block with a cell for each item of each list. Each distinct text is split once."""
    items: list[list[str]] = [[]] * len(block.cells.names)
    for number in np.unique(block.cells.ids).tolist():
        text = block.cells.names[number]
        try:
            items[number] = lists.split(text)
        except ValueError as error:
            line = block.line_of_cell(int(np.argmax(block.cells.ids == number)))
            raise report.refusal(
                f"{text[:40]!r} {error}. If it is one item, pass --item-separator none", line
            ) from None
    labels = column_of(list(chain.from_iterable(items)))
    by_cell = RaggedIds(offsets_of(list(map(len, items))), labels.ids).taken(block.cells.ids.astype(np.int64))
    return replace(block, offsets=by_cell.offsets[block.offsets], cells=Labels(labels.names, by_cell.ids))


def _with_plain_labels(column: Labels) -> Labels:
    names = list(column.names)
    plain = plain_labels(names)
    return column if plain == names else relabelled(column, plain)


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
