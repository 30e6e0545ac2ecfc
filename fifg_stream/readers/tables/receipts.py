"""Gathering a whole table's rows into baskets, in time order or else in order of first appearance."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from fifg_stream.model.arrays import Ids, Longs, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import SEGMENT, TIME
from fifg_stream.model.labels import LabelList, Labels
from fifg_stream.model.limits import as_basket_sets, long_labels
from fifg_stream.model.times import DAY_MS, LATEST_TIME_MS
from fifg_stream.parsing.dates import parse_times, settled
from fifg_stream.parsing.settings import TimeFormat
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.blocks import Block
from fifg_stream.readers.tables.layout import Plan
from fifg_stream.text import counted

_BATCH_ROWS = 1 << 19
_NEVER = LATEST_TIME_MS + 1


class _Column:
    """The blocks' columns end to end, under one list of names."""

    def __init__(self) -> None:
        self._number = defaultdict[str, int](count().__next__)
        self._parts: list[Ids] = [np.zeros(0, np.int32)]

    def add(self, part: Labels) -> None:
        self._parts.append(np.fromiter(map(self._number.__getitem__, part.names), np.int32, len(part.names))[part.ids])

    def whole(self) -> Labels:
        self._parts = [np.concatenate(self._parts)]
        return Labels(LabelList(self._number), self._parts[0])


class Receipts:
    def __init__(self, plan: Plan, clock: TimeFormat, report: ReadReport) -> None:
        self._plan = plan
        self._clock = clock
        self._report = report
        self._columns = {number: _Column() for number in (*plan.keys, plan.time, plan.segment) if number is not None}
        self._items = _Column()
        self._lines: list[Longs] = []
        self._sizes: list[Ids] = []

    def add(self, block: Block) -> None:
        for number, column in self._columns.items():
            column.add(block.columns[number])
        self._items.add(block.cells)
        self._lines.append(block.lines)
        self._sizes.append(np.diff(block.offsets).astype(np.int32))

    def baskets(self) -> Iterator[Baskets]:
        if not any(map(len, self._lines)):
            return
        plan, columns = self._plan, {number: column.whole() for number, column in self._columns.items()}
        lines, starts, items = np.concatenate(self._lines), offsets_of(np.concatenate(self._sizes)), self._items.whole()
        self._lines, self._sizes = [], []
        keys = [columns[c].ids for c in (*plan.keys, plan.segment) if c is not None] if plan.keys else [lines]
        rows, bounds = _grouped(keys)
        first_rows = rows[bounds[:-1]]
        times = None if plan.time is None else self._times(columns[plan.time], rows, bounds, lines)
        order = np.argsort(first_rows) if times is None else np.lexsort([first_rows, times])
        cuts = np.flatnonzero(np.diff(offsets_of(np.diff(bounds)[order])[:-1] // _BATCH_ROWS)) + 1
        for some in np.split(order, cuts):
            row_offsets, places = _runs(bounds, some)
            item_offsets, entries = _runs(starts, rows[places])
            segments = None if plan.segment is None else columns[plan.segment][first_rows[some]]
            made = as_baskets(
                lines[first_rows[some]], item_offsets[row_offsets], items[entries], segments, self._report
            )
            yield made if times is None else replace(made, columns={**made.columns, TIME: times[some]})

    def _times(self, column: Labels, rows: Longs, bounds: Longs, lines: Longs) -> Longs:
        """A basket's time is that of its earliest row."""
        used = np.flatnonzero(np.bincount(column.ids)).tolist()
        texts = {number: text for number in used if (text := column.names[number])}
        clock, moments = settled(texts.values(), self._clock), np.full(len(column.names), _NEVER)
        moments[list(texts)], problems = parse_times(list(texts.values()), clock)
        if problems:
            cause = problems[min(problems)] + f" (other rows are {clock.format})" * (clock != self._clock)
            raise self._report.refusal(cause, lines[(column.ids == list(texts)[min(problems)]).argmax()])
        if clock != self._clock:
            self._report.note(f"Dates were read as {clock.format}, the only order that fits them all.")
        earliest = np.minimum.reduceat(moments[column.ids[rows]], bounds[:-1])
        if (timeless := earliest == _NEVER).any():
            raise self._report.refusal("its basket has no time", lines[rows[bounds[:-1][timeless]].min()])
        latest = np.maximum.reduceat((moments % _NEVER)[column.ids[rows]], bounds[:-1])
        if long := int(np.count_nonzero(latest - earliest >= DAY_MS)):
            self._report.note(
                f"Rows are a day or more apart in {counted(long, 'basket')}. "
                "If receipt numbers are used again, add the date or the till as another --basket-column."
            )
        return earliest


def as_baskets(lines: Longs, offsets: Longs, items: Labels, segments: Labels | None, report: ReadReport) -> Baskets:
    """`lines` has where each basket begins."""
    offsets, items, problems = as_basket_sets(offsets, items)
    problems |= {} if segments is None else long_labels(SEGMENT, segments)
    if problems:
        raise report.refusal(
            f"the basket that begins here is too large: {problems[min(problems)]}", lines[min(problems)]
        )
    baskets = Baskets.numbered(offsets, items)
    return baskets if segments is None else replace(baskets, columns={SEGMENT: segments})


def _grouped(keys: list[Ids] | list[Longs]) -> tuple[Longs, Longs]:
    """The rows with those of one key together, in their own order; and where each group starts."""
    rows = np.lexsort(keys)
    is_first = np.zeros(len(rows) + 1, np.bool_)
    is_first[[0, -1]] = True
    for key in keys:
        is_first[1:-1] |= np.diff(key[rows]) != 0
    return rows, np.flatnonzero(is_first)


def _runs(offsets: Longs, chosen: Longs) -> tuple[Longs, Longs]:
    """The chosen rows of a flat array, end to end: their new offsets, and the places that they come from."""
    sizes = offsets[chosen + 1] - offsets[chosen]
    new = offsets_of(sizes)
    return new, np.repeat(offsets[chosen] - new[:-1], sizes) + np.arange(new[-1])
