"""Turns Arrow arrays into blocks, whether they come from CSV, Parquet or a frame.

pyarrow is slow to load, so this module is imported only when a table needs it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from fifg_stream.model.arrays import Longs, offsets_of
from fifg_stream.model.labels import Labels
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.blocks import Block, trimmed_column
from fifg_stream.readers.tables.layout import MAX_COLUMNS, Head, Plan
from fifg_stream.text import label_of

_HEAD_CELLS = 200_000
_BLOCK_CELLS = 1 << 21

# Takes column numbers and a number of rows. Gives an array for each of these columns, about that many rows at a time.
ReadBatches = Callable[[list[int], int], Iterable[Sequence[Any]]]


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

    def __init__(self, schema: Any, read_batches: ReadBatches, report: ReadReport) -> None:
        self._read_batches = read_batches
        self._report = report
        report.unit = "row"
        names = [name.strip() for name in schema.names]
        rows = [names] if names else []
        if len(names) <= MAX_COLUMNS:
            with self._input_errors():
                arrays = next(iter(read_batches(list(range(len(names))), _HEAD_CELLS // max(len(names), 100) + 2)), [])
            rows += map(list, zip(*map(_sample_cells, arrays), strict=True))
        list_columns = frozenset(c for c, kind in enumerate(schema.types) if _is_list(kind))
        self.head = Head(rows, list(range(len(rows))), has_names=True, list_columns=list_columns)

    def blocks(self, plan: Plan) -> Iterator[Block]:
        """Yield all the rows, with the columns that the plan names."""
        wanted = [*plan.other_columns, *plan.item_columns]
        first_row = 1
        with self._input_errors():
            for arrays in self._read_batches(wanted, _BLOCK_CELLS // max(len(wanted), 8)):
                yield _as_block(arrays, plan, first_row)
                first_row += len(arrays[0])

    @contextmanager
    def _input_errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise self._report.refusal(f"a column that is wanted holds neither text nor numbers ({error})") from error
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise self._report.refusal(f"it cannot be read ({str(error).strip()})") from error


def open_frame(frame: Any, report: ReadReport) -> ArrowTable:
    """Return a pandas or polars frame as a table. A pandas column is converted only if it is wanted."""
    table = None if hasattr(frame, "iloc") else pa.table(frame)
    names = map(str, frame.columns) if table is None else table.column_names

    def array_of(column: int, rows: slice) -> Any:
        array = _from_pandas(frame.iloc[rows, column]) if table is None else table.column(column)[rows]
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array

    def read_batches(columns: list[int], n_rows: int) -> Iterator[list[Any]]:
        for start in range(0, len(frame), n_rows):
            yield [array_of(column, slice(start, start + n_rows)) for column in columns]

    schema = pa.schema((name, array_of(column, slice(0, 100)).type) for column, name in enumerate(names))
    return ArrowTable(schema, read_batches, report)


def _from_pandas(series: Any) -> Any:
    """Return a pandas column in Arrow's form. A column of mixed types becomes text."""
    series = series.sparse.to_dense() if hasattr(series, "sparse") else series
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array(series.astype(object).map(_cell_as_text, na_action="ignore"), from_pandas=True)


def _cell_as_text(value: Any) -> Any:
    """Return a cell as text, or as a list of texts if the cell holds several values."""
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return list(map(_cell_as_text, value))
    if isinstance(value, float):
        return label_of(value)
    return None if value is None else str(value)


def _as_block(arrays: Sequence[Any], plan: Plan, first_line: int) -> Block:
    """Return arrays as a block. There is one for each of `plan.other_columns`, and then for each item column."""
    n_rows = len(arrays[0])
    item_arrays = arrays[len(plan.other_columns) :]
    if len(item_arrays) == 1 and _is_list(item_arrays[0].type):
        offsets, cells = _flatten_lists(item_arrays[0])
    else:
        offsets = np.arange(n_rows + 1) * len(item_arrays)
        by_column = _as_column(item_arrays)
        cells = Labels(by_column.names, by_column.ids.reshape(len(item_arrays), n_rows).T.ravel())
    columns = {number: _as_column([array]) for number, array in zip(plan.other_columns, arrays, strict=False)}
    return Block(np.arange(first_line, first_line + n_rows), columns, offsets, cells)


def _flatten_lists(lists: Any) -> tuple[Longs, Labels]:
    """Return an array of lists as offsets and cells.

    A missing list becomes one blank cell, as a blank line does. An empty list stays empty.
    """
    cells = _as_column([lists.flatten()])
    sizes = np.from_dlpack(lists.value_lengths().fill_null(-1))
    missing_at = offsets_of(np.maximum(sizes, 0))[:-1][sizes < 0]
    return offsets_of(np.abs(sizes)), trimmed_column(
        [*cells.names, ""], np.insert(cells.ids, missing_at, len(cells.names))
    )


def _as_column(arrays: Sequence[Any]) -> Labels:
    """Return the arrays, joined end to end, as one column of trimmed text."""
    if len({array.type for array in arrays}) > 1:
        arrays = list(map(_as_text, arrays))
    joined = pa.concat_arrays(arrays) if len(arrays) > 1 else arrays[0]
    if pa.types.is_dictionary(joined.type) or pa.types.is_null(joined.type):
        joined = _as_text(joined)
    encoded = joined.dictionary_encode(null_encoding="encode")
    names = [name or "" for name in _as_text(encoded.dictionary).to_pylist()]
    return trimmed_column(names, np.from_dlpack(encoded.indices).astype(np.int32))


def _as_text(array: Any) -> Any:
    """Return an array as strings. A whole float such as 17.0 becomes 17, and a time that has a zone is given in UTC."""
    if pa.types.is_dictionary(array.type):
        array = _as_text(array.dictionary).take(array.indices)
    elif pa.types.is_floating(array.type):
        encoded = array.cast(pa.float64()).dictionary_encode()
        array = pa.array(list(map(label_of, encoded.dictionary.to_pylist())), pa.string()).take(encoded.indices)
    elif pa.types.is_timestamp(array.type) and array.type.tz:
        from pyarrow import compute

        # To print any zone, pyarrow needs the system's zone data. The values are in UTC already, so drop the zone.
        array = compute.binary_join_element_wise(array.cast(pa.timestamp(array.type.unit)).cast(pa.string()), "Z", "")
    return array.cast(pa.string())


def _sample_cells(array: Any) -> list[str]:
    """Return an array's cells as text for the table's head, with a placeholder for values that have no text."""
    try:
        return list(_as_column([array]))
    except pa.ArrowException:
        return ["(nested)"] * len(array)


def _is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))
