"""Reads a Python program's own data: lists, dicts, and pandas or polars frames."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import msgpack
import numpy as np

from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.readers.lists import from_lists
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.records import KeylessReader
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.tables.rows import read_table
from fifg_stream.records.reader import Record
from fifg_stream.records.values import as_plain

_BATCH_BASKETS = 200_000


def read_objects(data: Any, settings: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    """Return the baskets of a frame, or of an iterable of lists or dicts, in batches numbered from the first."""
    if hasattr(data, "columns") and hasattr(data, "shape"):
        from fifg_stream.readers.tables.arrow import open_frame

        return report.numbered(read_table(open_frame(data, report), settings, report))
    if settings.is_of_table:
        raise report.refusal("the column options are for frames and tables")
    return report.numbered(_batches(data, settings, report))


def are_plain_lists(data: Any) -> bool:
    """Return whether the data is a list or a tuple of baskets in which no basket is a dict or another mapping."""
    return isinstance(data, list | tuple) and not any(issubclass(kind, Mapping) for kind in set(map(type, data)))


def _batches(data: Iterable[Any], settings: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    """Yield the baskets in batches. Dicts are encoded as records, so that they are read just as JSON Lines is."""
    reader = KeylessReader(settings, report)
    report.unit = "record"
    needs_dicts = settings.fields.id or settings.fields.only  # so a plain list must not be taken as it is
    rest = iter(data)
    first = 0
    while batch := list(islice(rest, _BATCH_BASKETS)):
        if are_plain_lists(batch) and not needs_dicts:
            yield from_lists(batch, first)
        else:
            pack = msgpack.Packer(default=_packable).pack
            baskets, bad = reader.read([Record(n, NO_TIME, pack(basket)) for n, basket in enumerate(batch, first)])
            if bad:
                raise report.refusal(f"basket {bad.offset}: {bad.reason}")
            yield baskets
        first += len(batch)
    reader.finish()


def _packable(value: Any) -> Any:
    """Convert a value that msgpack cannot encode to one that it can. A time becomes ISO 8601 text."""
    if isinstance(value, np.generic | np.ndarray):
        return str(value) if isinstance(value, np.datetime64) else value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) else as_plain(value)
