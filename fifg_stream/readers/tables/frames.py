"""A pandas or polars frame as a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.arrow import ArrowTable
from fifg_stream.text import label_of


def open_frame(frame: Any, report: ReadReport) -> ArrowTable:
    """A pandas frame's columns are converted only as they are wanted. Any other frame gives Arrow itself."""
    if hasattr(frame, "iloc"):
        names = list(map(str, frame.columns))

        def column(c: int, rows: slice) -> Any:
            return _from_pandas(frame.iloc[rows, c])
    else:
        table = pa.table(frame)
        names = table.column_names

        def column(c: int, rows: slice) -> Any:
            return table.column(c)[rows].combine_chunks()

    def batches(columns: list[int], rows: int) -> Iterator[list[Any]]:
        rows = max(rows, 1)
        return ([column(c, slice(start, start + rows)) for c in columns] for start in range(0, len(frame), rows))

    return ArrowTable(pa.schema((name, column(c, slice(0, 100)).type) for c, name in enumerate(names)), batches, report)


def _from_pandas(series: Any) -> Any:
    def text(value: Any) -> Any:
        if isinstance(value, list | tuple | set | frozenset | np.ndarray):
            return list(map(text, value))
        return label_of(value) if isinstance(value, float) else None if value is None else str(value)

    series = series.sparse.to_dense() if hasattr(series, "sparse") else series
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # of mixed types
        array = pa.array(series.astype(object).map(text, na_action="ignore"), from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
