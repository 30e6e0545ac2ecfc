"""A table's rows to baskets: which rows are sales, and which items each holds."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import filterfalse
from operator import not_
from typing import Protocol

import numpy as np

from fifg_stream.model.arrays import Bools, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.labels import Labels
from fifg_stream.parsing.quantities import is_sale, is_ticked
from fifg_stream.readers.read_report import BLANK, NO_SALE, ReadReport
from fifg_stream.readers.settings import Layout, ReadSettings
from fifg_stream.readers.tables.blocks import Block, holds, labels_of
from fifg_stream.readers.tables.layout import Head, Plan, plan_of
from fifg_stream.readers.tables.receipts import Receipts, as_baskets
from fifg_stream.readers.tables.shapes import are_flags

_TOTALS = {"total", "totals", "grand total"}
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d$")


class Table(Protocol):
    head: Head

    def blocks(self, plan: Plan) -> Iterator[Block]: ...


class _Spellings:
    """Points out the first two labels that may be one, written in two ways."""

    def __init__(self, report: ReadReport) -> None:
        self._report = report
        self._seen: set[str] | None = set()
        self._by_form: dict[str, str] = {}

    def add(self, labels: Iterable[str]) -> None:
        if (seen := self._seen) is None:
            return
        for label in filterfalse(seen.__contains__, labels):
            seen.add(label)
            other = self._by_form.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
            if other != label:
                self._report.note(f"Labels that look alike, such as {other!a} and {label!a}, are counted apart.")
                self._seen, self._by_form = None, {}
                return


def read_table(table: Table, reading: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    """Streamed, unless rows must first be gathered by basket or put in time order."""
    if not table.head.rows:
        return
    plan = plan_of(table.head, reading, report)
    if not plan.cells:
        raise report.refusal("no column is left to hold items")
    receipts = Receipts(plan, reading.clock, report) if plan.keys or plan.time is not None else None
    names, item_spellings, segment_spellings = Counter[tuple[str, str]](), _Spellings(report), _Spellings(report)
    for block in table.blocks(plan):
        block = _sales(_data(block, plan, report), plan, report)
        item_spellings.add(block.cells.names)
        segment_spellings.add(() if plan.segment is None else block.columns[plan.segment].names)
        if plan.name is not None:
            names.update(_pairs(block.cells, block.columns[plan.name]))
        if receipts:
            receipts.add(block)
        elif block:
            segments = None if plan.segment is None else block.columns[plan.segment]
            yield as_baskets(block.lines, block.offsets, block.cells, segments, report)
    report.names |= {label: name for (label, name), _ in reversed(names.most_common())}  # so the commonest stays
    if receipts:
        yield from receipts.baskets()
    if report.baskets > 1 and report.items == report.baskets:
        report.note("Every basket has just one item. If that is wrong, check --basket-column and --delimiter.")


def _data(block: Block, plan: Plan, report: ReadReport) -> Block:
    """Less the rows that are there for the eye."""
    sizes = np.diff(block.offsets)
    is_blank = (sizes > 0) & (block.count_in_rows(holds(block.cells, not_)) == sizes)
    for column in () if plan.spells_no else block.columns.values():
        is_blank &= holds(column, not_) if is_blank.any() else False
    block = _without(block, is_blank, BLANK, report)
    block = _without(block, _repeats_header(block, plan), "the header again", report)
    if plan.layout is Layout.ONEHOT and (key := plan.keys[0] if plan.keys else plan.index) is not None:
        block = _without(block, holds(block.columns[key], lambda text: text.lower() in _TOTALS), "totals", report)
    return block


def _repeats_header(block: Block, plan: Plan) -> Bools:
    """As where files were joined. A header of flags could be a row."""
    names = [plan.header[c] for c in plan.cells]
    is_header: Bools = np.diff(block.offsets) == len(names)
    if not plan.header_is_read or not {*names} <= {*block.cells.names} or are_flags([plan.header], plan.cells):
        return np.zeros(len(block), np.bool_)
    for number, column in block.columns.items():
        is_header &= holds(column, plan.header[number].__eq__)
    expected = labels_of([*block.cells.names, *names]).ids[len(block.cells.names) :]
    is_header[is_header] = (
        block.cells.ids[block.offsets[:-1][is_header, None] + np.arange(len(names))] == expected
    ).all(axis=1)
    return is_header


def _sales(block: Block, plan: Plan, report: ReadReport) -> Block:
    """The rows that are sales, with only their items as cells."""
    if plan.layout is Layout.ITEM:
        block = _without(block, holds(block.cells, not_), "no item", report)
    for key in plan.keys:
        block = _without(block, holds(block.columns[key], not_), f"no {plan.header[key]}", report)
        _refuse_rounded(block.columns[key], block.lines.__getitem__, report)
    if plan.quantity is not None:
        block = _without(block, holds(block.columns[plan.quantity], not_), "no quantity", report)
        sold = _verdicts(block.columns[plan.quantity], is_sale, "a quantity", block.lines.__getitem__, report)
        block = _without(block, ~sold, NO_SALE, report)
    if plan.layout is Layout.ONEHOT:
        kept = _verdicts(block.cells, is_ticked, "true, false or a quantity", block.line_of, report)
        products = labels_of([plan.header[c] for c in plan.cells])
        items = Labels(products.names, products.ids[np.flatnonzero(kept) % len(plan.cells)])
    else:
        _refuse_rounded(block.cells, block.line_of, report)
        items = block.cells[kept := holds(block.cells, bool)]
    return replace(block, offsets=offsets_of(block.count_in_rows(kept)), cells=items)


def _without(block: Block, rows: Bools, reason: str, report: ReadReport) -> Block:
    report.skip(reason, block.lines[rows])
    return block.where(~rows)


def _verdicts(
    column: Labels, judge: Callable[[str], bool | None], what: str, line_of: Callable[[int], int], report: ReadReport
) -> Bools:
    if (unknown := holds(column, lambda text: judge(text) is None)).any():
        first = int(unknown.argmax())
        raise report.refusal(f"{column.names[column.ids[first]][:40]!r} is not {what}", line_of(first))
    return holds(column, judge)


def _refuse_rounded(column: Labels, line_of: Callable[[int], int], report: ReadReport) -> None:
    """A spreadsheet does this to barcodes, and different ones then look alike."""
    if "E+" in "".join(column.names) and (rounded := holds(column, _ROUNDED.match)).any():
        first = int(rounded.argmax())
        cause = f"{column.names[column.ids[first]]} is an id that a spreadsheet has rounded: export that column as text"
        raise report.refusal(cause, line_of(first))


def _pairs(items: Labels, names: Labels) -> dict[tuple[str, str], int]:
    pairs, counts = np.unique(items.ids.astype(np.int64) * len(names.names) + names.ids, return_counts=True)
    found = zip(*(column.tolist() for column in (*np.divmod(pairs, max(len(names.names), 1)), counts)), strict=True)
    return {(items.names[item], names.names[name]): count for item, name, count in found if names.names[name]}
