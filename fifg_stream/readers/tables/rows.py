"""Turns a table's rows into baskets: decides which rows are sales, and which items each of them holds."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from fifg_stream.model.arrays import Bools, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import TIME
from fifg_stream.model.labels import LabelEncoder, Labels, ids_of
from fifg_stream.parsing.quantities import is_sale, is_ticked
from fifg_stream.readers.read_report import BLANK, ReadReport
from fifg_stream.readers.settings import Layout, ReadSettings
from fifg_stream.readers.tables.blocks import Block, column_of, entries_that
from fifg_stream.readers.tables.date_columns import with_date_columns
from fifg_stream.readers.tables.layout import Head, Plan, make_plan
from fifg_stream.readers.tables.receipts import as_baskets, gather_receipts
from fifg_stream.readers.tables.shapes import are_flags

_TOTALS = {"total", "totals", "grand total"}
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
    plan = with_date_columns(make_plan(table.head, settings, report), table.head, settings)
    if not plan.item_columns:
        raise report.refusal("no column is left to hold items")
    blocks = _read_lines(table, plan, report)
    if plan.keys or TIME in plan.basket_columns:
        yield from gather_receipts(blocks, plan, settings, report)
    else:
        yield from (as_baskets(block, plan, report) for block in blocks if block)
    if report.baskets > 1 and report.items == report.baskets:
        report.note("Every basket has just one item. If that is wrong, check --basket-column and --delimiter.")


def _read_lines(table: Table, plan: Plan, report: ReadReport) -> Iterator[Block]:
    """Yield the sales and returns, with items as their cells. Report product names, and labels that look alike."""
    name_counts = Counter[tuple[str, str]]()
    encoders = [LabelEncoder() for _ in range(1 + len(plan.label_columns))]  # for the items, then each label column
    try:
        for block in table.blocks(plan):
            block = _complete_rows(_data_rows(block, plan, report), plan, report)
            is_sold = _find_sales(block, plan, report)
            block = _with_items_as_cells(block, plan, report)
            columns = [block.cells, *(block.columns[number] for number in plan.label_columns.values())]
            for encoder, column in zip(encoders, columns, strict=True):
                encoder.encode(column.names)
            if plan.name is not None:
                name_counts.update(_count_names(block.cells[is_sold], block.columns[plan.name][is_sold]))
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


def _complete_rows(block: Block, plan: Plan, report: ReadReport) -> Block:
    """Return the block without the rows that lack an item, a key or a quantity."""
    if plan.layout is Layout.ITEM:
        block = _skip(block, ~entries_that(bool, block.cells), "no item", report)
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
