"""Finds the rows and columns of totals that reports and pivot tables add to their data."""

import re
from dataclasses import replace

import numpy as np

from fifg_stream.model.arrays import Bools, offsets_of
from fifg_stream.model.labels import Labels
from fifg_stream.model.receipts import ONE_UNIT
from fifg_stream.parsing.quantities import is_ticked, parse_quantity
from fifg_stream.readers.settings import Layout
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.blocks import Block, entries_that
from fifg_stream.readers.tables.plan import Head, Plan

_STEMS = ("tota", "sum", "gesamt", "ergebnis", "all", "(blank)")  # one of these is in any text that a pattern fits
_WORD = r"(?:(?:grand|sub|order|row)[-_ ]?)?tota(?:ls?|al|les?|ux)(?: g[eé]n[eé]ral)?|(?:gesamt|zwischen)?summe"
_WORD += "|gesamt(?:ergebnis)?|ergebnis"
_TOTAL = re.compile(rf"(?:{_WORD})\s*:?", re.IGNORECASE)
_TOTAL_OF_KEY = re.compile(rf"(.+) (?:{_WORD})|(?:{_WORD})(?: for)?:? (.+)", re.IGNORECASE)
_BLANKS = "(blank)"  # what a pivot table calls the empty rows of its source
_OTHER_WORDS = {"all", "sum", "sum:", _BLANKS}  # pandas calls its margins All, but so is a brand of detergent


def is_total(text: str) -> bool:
    """Return whether a cell says only that its row or column has totals."""
    return bool(_TOTAL.fullmatch(text))


def may_be_total(text: str) -> bool:
    """Return whether a cell means totals if it is where they would be."""
    return is_total(text) or text.lower() in _OTHER_WORDS


def without_totals(head: Head) -> Head:
    """Return a head without rows such as `Total,3 lines,4`, so that they do not hide the table's shape."""
    kept = [n for n, row in enumerate(head.rows) if n == 0 or not _is_row_of_totals(list(filter(None, row)))]
    return replace(head, rows=[head.rows[n] for n in kept], lines=[head.lines[n] for n in kept])


def _is_row_of_totals(cells: list[str]) -> bool:
    has_word = len(cells) > 1 and bool(may_be_total(cells[0]) or _TOTAL_OF_KEY.fullmatch(cells[0]))
    return has_word and shapes.all_have_digits(cells[1:])


def with_margin(plan: Plan, head: Head) -> Plan:
    """Return the plan with an unused first column as its margin, unless a row of totals would be skipped anyway.

    It would be if every sale has its key, since such a row then has no key or has the word in it.
    """
    has_keys = plan.keys and all(shapes.column(head.body(plan.first_line), plan.keys[0]))
    is_used = 0 in (*plan.item_columns, *plan.other_columns)
    return plan if has_keys or is_used or head.has_names else replace(plan, margin=0)


def total_columns(header: list[str], body: shapes.Rows, columns: list[int]) -> list[int]:
    """Return those of a one-hot table's columns that are named as totals, and cannot be a product of that name.

    Such a column adds up or counts the others, or has amounts where they have only flags.
    """
    named = [c for c in columns if may_be_total(header[c])]
    others = [c for c in columns if c not in named]
    if not (named and others):
        return []
    rows = [[_amount(row[c]) for c in others if c < len(row)] for row in body]
    sums = [sum(row) for row in rows]
    counts = [ONE_UNIT * np.count_nonzero(row) for row in rows]
    return [
        c
        for c in named
        if header[c] == _BLANKS
        or list(map(_amount, shapes.column(body, c))) in (sums, counts)
        or (is_total(header[c]) and shapes.are_flags(body, others) and not shapes.are_flags(body, [c]))
    ]


def _amount(cell: str) -> int:
    return parse_quantity(cell) or (ONE_UNIT if is_ticked(cell) else 0)


def total_rows(block: Block, plan: Plan) -> Bools:
    """Return which rows are totals, in a block whose cells are items. If the plan has keys, it is the whole table."""
    found = np.zeros(len(block), np.bool_)
    has_key = entries_that(bool, block.columns[plan.keys[0]]) if plan.keys else found.copy()
    for number, column in block.columns.items():
        is_telling = number in (*plan.keys, *plan.time_columns, plan.index, plan.margin)
        if not (block and is_telling and _may_have_totals(column)):
            continue
        if number in plan.keys:
            found |= _totals_in_key(column)
        elif number != plan.margin:
            found |= entries_that(may_be_total, column)
        elif plan.keys:
            found |= entries_that(is_total, column) & ~has_key
        else:  # a shop may be called Total, but it then has other rows too
            is_word = entries_that(may_be_total, column)
            is_at_end = np.logical_and.accumulate(is_word[::-1])[::-1]
            found |= is_at_end & _is_alone(column)
    if plan.layout is not Layout.ONEHOT and _may_have_totals(block.cells):
        found |= _totals_in_items(block, plan, has_key)
    return found


def _totals_in_items(block: Block, plan: Plan, has_key: Bools) -> Bools:
    """Return the rows whose item is a word for totals, and not a product that is called Total."""
    is_word = entries_that(is_total, block.cells)
    has_word = _any_in_row(is_word, block)
    if plan.layout is Layout.BASKET:  # as in `Total,12`
        is_number = entries_that(lambda text: parse_quantity(text) is not None, block.cells)
        return has_word & _any_in_row(is_number, block) & ~_any_in_row(~(is_number | is_word), block)
    # A total ends its receipt, and either has no key or is on nearly every receipt.
    begins = has_key & np.r_[True, np.diff(block.columns[plan.keys[0]].ids) != 0]
    is_at_end = np.r_[(begins | has_word)[1:], True]
    is_on_most = 4 * np.count_nonzero(has_word) >= 3 * np.count_nonzero(begins)
    totals: Bools = has_word & (is_on_most | (is_at_end & ~has_key))
    return totals


def _totals_in_key(key: Labels) -> Bools:
    """Return which keys are `Total`, or `7 Total` for the receipt 7, or are only like these and end a list of ids."""
    known = set(key.names)

    def is_total_of_key(text: str) -> bool:
        match = _TOTAL_OF_KEY.fullmatch(text)
        return match is not None and (match[1] or match[2]) in known

    found = entries_that(lambda text: is_total(text) or text == _BLANKS or is_total_of_key(text), key)
    last = key.names[key.ids[-1]]
    if (may_be_total(last) or _TOTAL_OF_KEY.fullmatch(last)) and _is_alone(key)[-1]:
        found[-1] |= shapes.all_have_digits(filter(None, set(key[:-1][~found[:-1]])))
    return found


def _is_alone(column: Labels) -> Bools:
    """Return whether each entry is the only one with its label."""
    return np.equal(np.bincount(column.ids)[column.ids], 1)


def _may_have_totals(column: Labels) -> bool:
    """Return False if no label can be a total. This spares testing each of a million receipt numbers."""
    text = "".join(column.names).lower()
    return any(stem in text for stem in _STEMS)


def _any_in_row(flags: Bools, block: Block) -> Bools:
    """Return whether each row has a cell that is flagged."""
    return np.diff(offsets_of(flags)[block.offsets]) > 0
