"""Converts one column of a pandas or polars frame to an Arrow array."""

from collections.abc import Iterable
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from fifg_stream.readers.tables.arrow_text import Unreadable, bytes_text, decimal_text, neither_text_nor_numbers
from fifg_stream.text import label_of

_LISTS = (list, tuple, set, frozenset, np.ndarray)
_WRITTEN_AS_THEY_ARE = (str, bool, np.bool_, UUID, date, time, timedelta, np.datetime64, np.timedelta64)


def frame_column(frame: Any, column: int, rows: slice) -> Any:
    """Return some rows of a frame's column as an array, or an `Unreadable` that says why they have no such form."""
    try:
        if hasattr(frame, "iloc"):
            array = _from_pandas(frame.iloc[rows, column])
        elif hasattr(frame, "to_series"):
            array = _from_polars(frame.to_series(column)[rows])
        else:
            array = pa.table(frame).column(column)[rows]
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    except Unreadable as error:
        return error
    except UnicodeError:
        return Unreadable("holds text that is not valid Unicode")


def _from_pandas(series: Any) -> Any:
    series = series.sparse.to_dense() if hasattr(series, "sparse") else series
    if hasattr(series, "cat"):  # the categories are converted, and not each row's copy of one
        used = series.cat.remove_unused_categories().cat
        codes = used.codes.to_numpy(np.int32)
        values = frame_column(used.categories.to_frame(), 0, slice(None))
        if isinstance(values, Unreadable):
            raise values
        return pa.DictionaryArray.from_arrays(codes, values, mask=codes < 0)
    try:
        return pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:
        return _from_objects(series.astype(object).where(series.notna(), None))


def _from_polars(series: Any) -> Any:
    if series.dtype.is_object():  # Arrow would be given the objects' addresses
        return _from_objects(series)
    try:
        return pa.chunked_array(series)
    except pa.ArrowException:  # Arrow has no integers of 128 bits
        return _from_objects(series.to_list())


def _from_objects(values: Iterable[Any]) -> Any:
    """Return Python objects of mixed types as an array of texts, or of lists of texts."""
    cells = [
        [_as_text(item, in_list=True) for item in value] if isinstance(value, _LISTS) else _as_text(value)
        for value in values
    ]
    if {list, str} <= set(map(type, cells)):
        raise Unreadable("holds both lists and single values", has_lists=True)
    return pa.array(cells)


def _as_text(value: Any, *, in_list: bool = False) -> str | None:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # recognised without importing pandas
        return None
    if isinstance(value, _WRITTEN_AS_THEY_ARE):
        return str(value)
    if isinstance(value, Real):
        return label_of(value)
    if isinstance(value, Decimal):
        return decimal_text(value)
    if isinstance(value, bytes):
        return bytes_text(value)
    raise neither_text_nor_numbers(f"objects of the type {type(value).__name__}", has_lists=in_list)
