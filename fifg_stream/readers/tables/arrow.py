"""Turns Arrow arrays into blocks, whether they come from CSV, Parquet or a frame.

pyarrow is slow to load, so this module is imported only when a table needs it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fifg_stream.errors import InputError
from fifg_stream.model.labels import Labels
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.arrow_text import Unreadable, as_cells, as_column, check_type, is_list, sample_cells
from fifg_stream.readers.tables.blocks import BLOCK_CELLS, Block
from fifg_stream.readers.tables.frame_columns import frame_column
from fifg_stream.readers.tables.plan import MAX_COLUMNS, Head, Plan, head_rows

MAX_CELL_CHARACTERS = 131_072  # as in CSV


class Batch(NamedTuple):
    """Some rows of some columns."""

    n_rows: int
    arrays: Sequence[Any]  # for each column, an array or else an `Unreadable`
    origin: str  # the name of the file or frame, for messages


# Takes column numbers and a number of rows. Gives these columns, about that many rows at a time.
ReadBatches = Callable[[list[int], int], Iterable[Batch]]


def read_csv_grid(chunk: bytes, delimiter: str, plan: Plan) -> Block | None:
    """Return CSV as a block with lines numbered from 0, or None unless each line is one row as wide as the header."""
    from pyarrow import csv

    # pyarrow would keep the quotes of a cell that has a space before them, and would allow text after them.
    mark = re.escape(delimiter.encode())
    odd_quotes = [
        b' "(?<=[\n%s ] ")' % mark,
        *(b'%s"(?:[^"\n]++|"")*+"[^\n%s]' % (before, mark) for before in (mark, b"\n")),
    ]
    if b'"' in chunk and any(re.search(pattern, b"\n" + chunk) for pattern in odd_quotes):
        return None
    names = list(map(str, range(len(plan.header))))
    wanted = [names[c] for c in (*plan.other_columns, *plan.item_columns)]
    column_types = dict.fromkeys(wanted, pa.string())
    try:
        table = csv.read_csv(
            pa.BufferReader(chunk + b"\n"),  # this blank line is a row only if no quote is left open
            csv.ReadOptions(use_threads=False, block_size=len(chunk) + 2, column_names=names),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(include_columns=list(column_types), column_types=column_types),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != chunk.count(b"\n") + 1:
        return None
    return _as_block([table.column(name).combine_chunks()[:-1] for name in wanted], plan, 0)


class ArrowTable:
    """Batches of Arrow arrays as a `Table`. Its header counts as row 0, so its data begins at row 1."""

    def __init__(self, names: Sequence[str], read_batches: ReadBatches, report: ReadReport) -> None:
        self._read_batches = read_batches
        report.unit = "row"
        rows = [[name.strip() for name in names]] if names else []
        list_columns: set[int] = set()
        n_rows = head_rows(len(names))
        if 0 < len(names) <= MAX_COLUMNS:
            for batch in read_batches(list(range(len(names))), n_rows):
                list_columns.update(c for c, array in enumerate(batch.arrays) if _has_lists(array))
                count = min(batch.n_rows, n_rows + 1 - len(rows))
                rows += map(list, zip(*(_sample(array, count) for array in batch.arrays), strict=True))
                if len(rows) > n_rows:
                    break
        self.head = Head(rows, list(range(len(rows))), True, frozenset(list_columns), is_whole=len(rows) <= n_rows)

    def blocks(self, plan: Plan) -> Iterator[Block]:
        """Yield all the rows, with the columns that the plan names."""
        wanted = [*plan.other_columns, *plan.item_columns]
        first_row = 1
        for batch in self._read_batches(wanted, BLOCK_CELLS // max(len(wanted), 8)):
            if batch.n_rows:
                try:
                    block = self._block(batch.arrays, plan, first_row)
                except Unreadable:
                    block = self._block(self._checked_apart(batch, plan), plan, first_row)
                yield block
                first_row += batch.n_rows

    def _block(self, arrays: Sequence[Any], plan: Plan, first_row: int) -> Block:
        """Return arrays as a block. Raise `Unreadable` if any of them cannot be used."""
        for place, array in enumerate(arrays):
            self._check_shape(array, place, plan)
        block = _as_block(arrays, plan, first_row)
        for column in (block.cells, *block.columns.values()):
            _check_length(column)
        return block

    def _checked_apart(self, batch: Batch, plan: Plan) -> list[Any]:
        """Raise `InputError` for the first column that is at fault. One that no option names is made blank instead."""
        named = replace(plan, unused_date=None, time_of_day=None)
        arrays = list(batch.arrays)
        for place, column in enumerate([*plan.other_columns, *plan.item_columns]):
            try:
                self._check_shape(arrays[place], place, plan)
                _check_length(as_column([arrays[place].flatten() if _has_lists(arrays[place]) else arrays[place]]))
            except Unreadable as error:
                if column in (*named.other_columns, *named.item_columns):
                    raise InputError(f"{batch.origin}: the column {plan.header[column][:60]!r} {error}") from error
                arrays[place] = pa.nulls(batch.n_rows)
        return arrays

    def _check_shape(self, array: Any, place: int, plan: Plan) -> None:
        """Raise `Unreadable` unless a batch's array has lists where the plan expects them, and single values if not."""
        if isinstance(array, Unreadable):
            raise array
        check_type(array.type)
        if place < len(plan.other_columns) or len(plan.item_columns) > 1:
            if _has_lists(array):
                raise Unreadable("holds lists, which can only be the items: see --item-column")
        elif _has_lists(array) != (plan.item_columns[0] in self.head.list_columns) and array.null_count < len(array):
            raise Unreadable("holds both lists and single values")


def open_frame(frame: Any, report: ReadReport) -> ArrowTable:
    """Return a pandas or polars frame as a table. Past its first rows, a column is converted only if it is wanted."""

    def read_batches(columns: list[int], n_rows: int) -> Iterator[Batch]:
        for start in range(0, max(len(frame), 1), n_rows):
            arrays = [frame_column(frame, column, slice(start, start + n_rows)) for column in columns]
            yield Batch(min(n_rows, len(frame) - start), arrays, report.name)

    names = frame.column_names if isinstance(frame, pa.Table | pa.RecordBatch) else frame.columns
    return ArrowTable(list(map(str, names)), read_batches, report)


def _as_block(arrays: Sequence[Any], plan: Plan, first_line: int) -> Block:
    """Return arrays as a block. There is one for each of `plan.other_columns`, and then for each item column."""
    n_rows = len(arrays[0])
    item_arrays = arrays[len(plan.other_columns) :]
    if len(item_arrays) == 1 and is_list(item_arrays[0].type):
        offsets, cells = as_cells(item_arrays[0])
    else:
        offsets = np.arange(n_rows + 1) * len(item_arrays)
        by_column = as_column(item_arrays)
        cells = Labels(by_column.names, by_column.ids.reshape(len(item_arrays), n_rows).T.ravel())
    columns = {number: as_column([array]) for number, array in zip(plan.other_columns, arrays, strict=False)}
    return Block(np.arange(first_line, first_line + n_rows), columns, offsets, cells)


def _check_length(column: Labels) -> None:
    longest = max(map(len, column.names), default=0)
    if longest > MAX_CELL_CHARACTERS:
        raise Unreadable(f"has a value of {longest:,} characters, and the limit is {MAX_CELL_CHARACTERS:,}")


def _has_lists(array: Any) -> bool:
    return array.has_lists if isinstance(array, Unreadable) else is_list(array.type)


def _sample(array: Any, n_rows: int) -> list[str]:
    """Return the first cells of a column for the table's head, with a placeholder if they have no text."""
    if not isinstance(array, Unreadable):
        with suppress(Unreadable):
            check_type(array.type)
            return sample_cells(array[:n_rows])
    return ["(unreadable)"] * n_rows
