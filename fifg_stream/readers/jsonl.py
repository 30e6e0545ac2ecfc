"""Reads JSON. Its records are as on the transaction topic, and come one after another or as the elements of arrays."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.source import position
from fifg_stream.readers.json_values import JsonText, abridged, line_refusal, members, values_in
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.records import KeylessReader
from fifg_stream.readers.settings import InputFormat, ReadSettings
from fifg_stream.readers.streams import CHUNK_BYTES, MAX_LINE_BYTES, Content
from fifg_stream.readers.suggestions.records import guessed_fields
from fifg_stream.readers.wrapping import Keys, UnclearWrapping, Wrapping, find_wrapping, likely_records
from fifg_stream.records.reader import Record
from fifg_stream.records.rejects import NotABasket

_SHAPE_HINT = "--items-field says where a record of another shape has its items"
_TOO_LONG = f"it is read as one record, and is longer than the limit of {MAX_LINE_BYTES >> 20} MiB for that"
_HEAD_VALUES = 200  # this many values, and as many elements of each large array, show where the records are


class _Start(NamedTuple):
    """How an input begins."""

    values: list[Any]  # decoded and abridged, up to the first that is not JSON
    is_whole: bool  # whether the input is known to have only one value
    batches: Iterator[list[Record]]  # all of its values, from the first


def read_jsonl(content: Content, settings: ReadSettings, report: ReadReport) -> Iterator[Baskets]:
    """Yield the baskets of JSON in batches. At a bad record, yield the baskets before it and raise `InputError`."""
    batches = values_in(content.chunks, report)
    first: list[Record] = []
    for first in batches:
        if first:
            break
        yield Baskets.empty()
    start = _start(first, batches, _HEAD_VALUES, report, can_wait=content.path is not None)
    keys, fields, doubt = _wrapping(start, settings, report)
    if doubt and start.is_whole:
        raise report.refusal(doubt)
    reader = KeylessReader(replace(settings, fields=fields), report)
    n_records = 0
    for records in start.batches if keys is None else _elements(start.batches, keys, report):
        n_short = _count_short(records)
        baskets, bad = reader.read(records[:n_short])
        if bad:
            yield baskets.between(0, baskets.count_up_to(position(bad.offset)))
            if bad.is_wrong_shape and start.values and not settings.fields:
                records, prefix = likely_records(start.values, is_whole=start.is_whole)
                fixes = [replace(settings, fields=fields) for fields in guessed_fields(records, prefix)]
                raise report.unclear(f"{bad.reason} ({_SHAPE_HINT})", *fixes, line=bad.offset)
            raise report.refusal(f"{bad.reason} ({_SHAPE_HINT})" if bad.is_wrong_shape else bad.reason, bad.offset)
        yield baskets
        if n_short < len(records):
            raise report.refusal(f"{_TOO_LONG} ({_SHAPE_HINT})", records[n_short].offset)
        n_records += len(records)
    if doubt and n_records == 1:  # a pipe that was slow to close
        raise report.refusal(doubt)
    reader.finish()


def _start(
    first: list[Record], rest: Iterator[list[Record]], most: int, report: ReadReport, *, can_wait: bool
) -> _Start:
    """Decode up to `most` values of the first batch. Unless `can_wait`, an empty batch is not taken for the end."""
    ahead = list(islice(filter(None, rest) if can_wait else rest, 1)) if len(first) == 1 else []
    values: list[Any] = []
    for line, _, text, _ in islice(chain(first, *ahead), most):
        try:
            with suppress(RecursionError):
                values.append(abridged(text or b"", most))
        except NotABasket as error:
            if not values and len(text or b"") > MAX_LINE_BYTES:  # the reader would say only that it is too long
                raise line_refusal(report, line, error.args[0]) from None
            break
    return _Start(values, len(first) == 1 and not ahead, chain([first], ahead, rest))


def _wrapping(start: _Start, settings: ReadSettings, report: ReadReport) -> Wrapping:
    """Return where the input has its records, and tell the report."""
    if not start.values:
        return Wrapping(None, settings.fields)
    try:
        wrapping = find_wrapping(start.values, settings.fields, is_whole=start.is_whole)
    except UnclearWrapping as error:
        raise report.refusal(error.args[0]) from None
    if wrapping.keys is not None:
        report.unit = "record"
    if wrapping.keys:
        report.note(f"Each element of {'.'.join(wrapping.keys)!r} was read as a record.")
    return wrapping._replace(doubt="") if settings.format is InputFormat.JSONL else wrapping


def _elements(batches: Iterable[list[Record]], keys: Keys, report: ReadReport) -> Iterator[list[Record]]:
    """Yield the elements of each value's list, in batches of about a chunk. Their offsets number them from 1."""
    number = 0
    for values in batches:
        records: list[Record] = []
        size = 0
        for line, _, value, _ in values:
            try:
                elements = _list_at(value or b"", keys)
            except NotABasket as error:
                yield records
                raise line_refusal(report, line, error.args[0]) from None
            for element in elements:
                number += 1
                records.append(Record(number, NO_TIME, bytes(element)))
                size += len(element)
                if size > CHUNK_BYTES:
                    yield records
                    records, size = [], 0
        yield records


def _list_at(value: JsonText, keys: Keys, depth: int = 0) -> list[JsonText]:
    """Return the elements of the list that `keys[depth:]` lead to. Raise `NotABasket` if the value has no such list."""
    parts = members(value)
    if type(parts) is list and depth == len(keys):
        return parts
    if type(parts) is list and depth == 0:  # an array of pages
        return [element for page in parts for element in _list_at(page, keys)]
    if type(parts) is dict and depth < len(keys) and keys[depth] in parts:
        return _list_at(parts[keys[depth]], keys, depth + 1)
    what = f"has no list under {'.'.join(keys)!r}" if keys else "is not an array"
    raise NotABasket(f"it {what}, which is where the rest of the input has its records")


def _count_short(records: list[Record]) -> int:
    """Return how many records come before the first that is too long to be one."""
    sizes = list(map(len, map(attrgetter("value"), records)))
    if max(sizes, default=0) <= MAX_LINE_BYTES:
        return len(records)
    return next(place for place, size in enumerate(sizes) if size > MAX_LINE_BYTES)
