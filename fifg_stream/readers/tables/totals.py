"""Finds the rows and columns of totals that reports and pivot tables add to their data."""

import re
from dataclasses import replace

import numpy as np

from fifg_stream.model.arrays import Bools, offsets_of
from fifg_stream.model.labels import Labels
from fifg_stream.parsing.quantities import is_ticked, parse_quantity
from fifg_stream.readers.settings import Layout
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.blocks import Block, entries_that
from fifg_stream.readers.tables.plan import Head, Plan

_STEMS = ("tota", "sum", "gesamt", "ergebnis", "all", "(blank)")  # one of these is in any text that a pattern fits
_WORD = r"(?:(?:grand|sub|order|row)[-_ ]?)?tota(?:ls?|al|les?|ux)(?: g[eé]n[eé]ral)?|sum|(?:gesamt|zwischen)?summe"
_WORD += "|gesamt(?:ergebnis)?|ergebnis"
# pandas calls its margins "All", and a pivot table adds "(blank)" for the empty rows of its source.
_TOTAL = re.compile(rf"(?:{_WORD}|all|\(blank\))\s*:?", re.IGNORECASE)
_TOTAL_OF_KEY = re.compile(rf"(.+) (?:{_WORD})|(?:{_WORD})(?: for)?:? (.+)", re.IGNORECASE)


def is_total(text: str) -> bool:
    """Return whether a cell says only that its row or column has totals."""
    return bool(_TOTAL.fullmatch(text))


def without_totals(head: Head) -> Head:
    """Return a head without rows such as `Total,3 lines,4`, so that they do not hide the table's shape."""
    kept = [n for n, row in enumerate(head.rows) if n == 0 or not _is_row_of_totals(list(filter(None, row)))]
    return replace(head, rows=[head.rows[n] for n in kept], lines=[head.lines[n] for n in kept])


def _is_row_of_totals(cells: list[str]) -> bool:
    return (
        len(cells) > 1
        and bool(is_total(cells[0]) or _TOTAL_OF_KEY.fullmatch(cells[0]))
        and shapes.all_have_digits(cells[1:])
    )


def with_margin(plan: Plan, head: Head) -> Plan:
    """Return the plan with an unused first column as its margin, unless a row of totals would be skipped anyway.

    It would be if every sale has its key, since such a row then has no key or has the word in it.
    """
    has_keys = plan.keys and all(shapes.column(head.body(plan.first_line), plan.keys[0]))
    is_used = 0 in (*plan.item_columns, *plan.other_columns)
    return plan if has_keys or is_used or head.has_names else replace(plan, margin=0)


def total_columns(header: list[str], body: shapes.Rows, columns: list[int]) -> list[int]:
    """Return those of a one-hot table's columns that are totals. A product called Total is not in every basket."""
    named = [c for c in columns if is_total(header[c])]
    if not named:
        return []
    has_sale = [any(is_ticked(row[c]) for c in columns if c < len(row) and c not in named) for row in body]
    return [
        c
        for c in named
        if header[c] == "(blank)"
        or not shapes.are_flags(body, [c])
        or has_sale == [bool(is_ticked(cell)) for cell in shapes.column(body, c)]
    ]


def total_rows(block: Block, plan: Plan) -> Bools:
    """Return which rows are totals, in a block whose cells are items. If the plan has keys, it is the whole table."""
    found = np.zeros(len(block), np.bool_)
    for number, column in block.columns.items():
        if number in (*plan.keys, *plan.time_columns, plan.index, plan.margin) and _may_have_totals(column):
            found |= _totals_in_key(column) if number in plan.keys else entries_that(is_total, column)
    if not _may_have_totals(block.cells) or plan.layout is Layout.ONEHOT:
        return found
    has_word = _any_in_row(entries_that(is_total, block.cells), block)
    if plan.layout is Layout.BASKET:  # as in `Total,12`
        is_number = entries_that(lambda text: parse_quantity(text) is not None, block.cells)
        has_item = _any_in_row(~(is_number | entries_that(is_total, block.cells)), block)
        return found | (has_word & _any_in_row(is_number, block) & ~has_item)
    # A product may be called Total, but it has a receipt, and is not on most of them.
    key = block.columns[plan.keys[0]]
    has_key = entries_that(bool, key)
    is_on_most = 2 * np.count_nonzero(has_word) > np.count_nonzero(has_key & np.r_[True, np.diff(key.ids) != 0])
    is_last = np.arange(len(block)) == len(block) - 1
    found |= has_word & (is_on_most | (is_last & ~has_key))
    return found


def _totals_in_key(key: Labels) -> Bools:
    """Return which keys are `Total`, or `7 Total` for the receipt 7, or anything like these on the last row."""
    known = set(key.names)

    def is_total_of_key(text: str) -> bool:
        match = _TOTAL_OF_KEY.fullmatch(text)
        return match is not None and (match[1] or match[2]) in known

    found = entries_that(lambda text: is_total(text) or is_total_of_key(text), key)
    if len(found) and np.count_nonzero(key.ids == key.ids[-1]) == 1:
        found[-1] |= bool(_TOTAL_OF_KEY.fullmatch(key.names[key.ids[-1]]))
    return found


def _may_have_totals(column: Labels) -> bool:
    """Return False if no label can be a total. This spares testing each of a million receipt numbers."""
    text = "".join(column.names).lower()
    return any(stem in text for stem in _STEMS)


def _any_in_row(flags: Bools, block: Block) -> Bools:
    """Return whether each row has a cell that is flagged."""
    return np.diff(offsets_of(flags)[block.offsets]) > 0
