"""Reads a Python program's own data: lists, dicts, and pandas or polars frames."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import msgpack
import numpy as np

from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.columns import BASKET_COLUMNS, RECEIPT
from fifg_stream.parsing.settings import FieldPaths
from fifg_stream.readers.lists import MATRIX_ADVICE, WRITTEN_AS_TEXT, ZEROS_AND_ONES, from_lists, is_missing
from fifg_stream.readers.read_report import ReadReport, Unclear
from fifg_stream.readers.records import KeylessReader
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.suggestions.trials import with_suggestions
from fifg_stream.readers.tables.rows import Table, read_table
from fifg_stream.readers.wrapping import UnclearWrapping, every_path, find_wrapping
from fifg_stream.records.decoders import MSGPACK
from fifg_stream.records.reader import Record
from fifg_stream.records.rejects import TOO_DEEP, NotABasket
from fifg_stream.records.values import as_plain, stand_in

_BATCH_BASKETS = 200_000
_HEAD_BASKETS = 100
# The keys that are read with no option to name them. The last three show that a dict is Debezium's event.
_USUAL_KEYS = {"items", "baskets", RECEIPT, *BASKET_COLUMNS, "op", "schema", "payload"}


def read_objects(data: Any, settings: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    """Return the baskets of a frame, or of an iterable of lists or dicts, in batches numbered from the first."""
    if hasattr(data, "columns") and hasattr(data, "shape"):
        from fifg_stream.readers.tables.arrow import open_frame

        return _frame_baskets(open_frame(data, report), settings, report)
    if settings.is_of_table:
        raise report.refusal("the column options are for frames and tables")
    if cause := _why_not_baskets(data):
        raise report.refusal(cause)
    return report.numbered(_batches(data, settings, report))


def _frame_baskets(frame: Table, settings: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    try:
        yield from report.numbered(read_table(frame, settings, report))
    except Unclear as error:
        raise with_suggestions(error, settings, lambda settings, report: frame.head, None) from None


def are_plain_lists(data: Any) -> bool:
    """Return whether the data is a list or a tuple of baskets in which no basket is a dict or another mapping."""
    return isinstance(data, list | tuple) and not any(issubclass(kind, Mapping) for kind in set(map(type, data)))


def _why_not_baskets(data: Any) -> str | None:
    """Return the cause for refusing data that is not a frame, if it is plain without reading its baskets."""
    if isinstance(data, Mapping):
        return (
            'give a list of baskets, and not one dict: data["orders"] if they are under such a key, '
            "data.values() if each value is a basket, or [data] if the dict is one basket"
        )
    if hasattr(data, "toarray"):
        return f"it is a sparse matrix. {MATRIX_ADVICE}, after matrix = matrix.toarray()"
    if not isinstance(data, Iterable) and not hasattr(data, "__getitem__"):
        return "give lists of items, dicts or a frame"
    is_matrix = isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "biuf" and min(data.shape) > 1
    return ZEROS_AND_ONES if is_matrix and ((data == 0) | (data == 1)).all() else None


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
            records = _as_records(batch, first, settings.fields, report)
            if first == 0 and settings.fields.items:
                _check_not_pages(records[:_HEAD_BASKETS], settings.fields, report)
            baskets, bad = reader.read(records)
            if bad:
                raise report.refusal(f"basket {bad.offset}: {bad.reason}")
            yield baskets
        first += len(batch)
    reader.finish()


def _check_not_pages(head: list[Record], fields: FieldPaths, report: ReadReport) -> None:
    """Raise `InputError` if each dict holds a list of records, which would otherwise be read as one basket."""
    try:
        keys, within, _ = find_wrapping([MSGPACK.decode(record.value or b"") for record in head], fields)
    except NotABasket:
        return  # the reader says which basket it is
    except UnclearWrapping as error:
        raise report.refusal(error.args[0]) from None
    if keys:
        raise report.refusal(
            f"each dict holds records under {'.'.join(keys)!r}: give those records, with items_field={within.items!r}"
        )


def _as_records(batch: list[Any], first: int, fields: FieldPaths, report: ReadReport) -> list[Record]:
    """Return each basket as msgpack. A key that is not read may hold anything, so it is left out if need be."""
    if not fields:
        with suppress(TypeError, ValueError, OverflowError):  # most dicts hold only what msgpack encodes by itself
            pack = msgpack.Packer().pack
            return [Record(number, NO_TIME, pack(basket)) for number, basket in enumerate(batch, first)]
    wanted = _USUAL_KEYS | {path.partition(".")[0] for path in every_path(fields)}
    pack = msgpack.Packer(default=_packable, unicode_errors="surrogatepass").pack
    records = []
    for number, basket in enumerate(batch, first):
        if isinstance(basket, dict) and not (wanted.issuperset(basket) or fields.envelope):
            basket = {key: value for key, value in basket.items() if key in wanted}
        try:
            records.append(Record(number, NO_TIME, pack(basket)))
        except ValueError:  # the packer accepts every type and all text, so only its limit on nesting is left
            raise report.refusal(f"basket {number}: {TOO_DEEP}") from None
    return records


def _packable(value: Any) -> Any:
    """Convert a value that msgpack cannot encode to one that it can. A time becomes ISO 8601 text."""
    if is_missing(value):
        return None
    if isinstance(value, (int, *WRITTEN_AS_TEXT)):
        return as_plain(value)
    if isinstance(value, np.generic | np.ndarray):
        plain = value.tolist()
        return plain if isinstance(plain, int | float | str | list) else stand_in(value)
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) else stand_in(value)
