"""A Python program's own data to baskets: lists, dicts, and pandas or polars frames."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import msgpack
import numpy as np

from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.readers.inputs import numbered
from fifg_stream.readers.lists import from_lists
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.tables.rows import read_table
from fifg_stream.records.reader import Record, RecordReader

_BATCH = 200_000


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "shape")


def read_objects(data: Any, reading: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    if is_frame(data):
        from fifg_stream.readers.tables.frames import open_frame

        return numbered(read_table(open_frame(data, report), reading, report), report)
    if reading.is_of_table:
        raise report.refusal("the column options are for frames and tables")
    return numbered(_batches(data, reading, report), report)


def _batches(data: Iterable[Any], reading: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    rest, first, reader = iter(data), 0, RecordReader(reading.clock, reading.fields, stamped=False)
    while some := list(islice(rest, _BATCH)):
        if any(issubclass(kind, Mapping) for kind in set(map(type, some))):
            pack = msgpack.Packer(default=_plain).pack
            baskets, rejects = reader.read([Record(n, NO_TIME, pack(one)) for n, one in enumerate(some, first)])
            if rejects:
                raise report.refusal(f"basket {rejects[0].offset}: {rejects[0].reason}")
            yield baskets
        else:
            yield from_lists(some, first)
        first += len(some)


def _plain(value: Any) -> Any:
    """What msgpack has no form for. A time becomes ISO 8601."""
    if isinstance(value, np.generic | np.ndarray):
        return str(value) if isinstance(value, np.datetime64) else value.tolist()
    return dict(value) if isinstance(value, Mapping) else list(value) if isinstance(value, Iterable) else str(value)


def are_plain_lists(data: Any) -> bool:
    return isinstance(data, list | tuple) and not any(issubclass(kind, Mapping) for kind in set(map(type, data)))
