"""Encodes a granule as bytes, and decodes it. docs/formats.md describes the format, and `caps` bounds its size.

msgspec writes faster than the msgpack package, and gives the same bytes. It can also skip unwanted keys.
"""

import operator
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import msgpack
import msgspec
import numpy as np
import zstandard

from fifg_stream.errors import GranuleError, NewerGranule
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.granulation.settings import DEFAULT_ID_WINDOW_MS
from fifg_stream.model.arrays import Longs, Shorts, offsets_of
from fifg_stream.model.baskets import NO_TIME, BasketColumn, Baskets, has_value
from fifg_stream.model.columns import ACTION, RECEIPT_HASH, SEGMENT, TIME
from fifg_stream.model.labels import LabelEncoder, Labels
from fifg_stream.model.limits import MAX_BASKETS
from fifg_stream.model.receipts import Action, are_all_baskets, has_ids
from fifg_stream.model.source import Source, offset_and_index, position
from fifg_stream.model.times import LATEST_TIME_MS

FORMAT = 2  # the newest; a granule has the oldest format in which it cannot be misread
MAX_BYTES = 1_000_000  # for a granule's baskets and labels; the rest of 1 MiB covers its header and rejects' positions
UINT16 = np.dtype("<u2")
_INT64 = np.dtype("<i8")
_SAMPLE_NUMBERS = 64  # their common divisor is nearly always that of all the numbers, which is slow to work out

# In a granule's context frame, the time and the segment have fixed keys. Other basket columns go by name under
# "columns", and line columns under "line_columns". Those two keys are there only if they have something to hold.
FIXED_LABEL_COLUMN = SEGMENT
_LABELS_KEY, _IDS_KEY = "segment_labels", "segments"
_COLUMN_KEYS = (_LABELS_KEY, _IDS_KEY, "columns")  # of all the basket columns but the time
_ACTIONS_WITH_ID = (Action.WHOLE, Action.LINE, Action.VOID)
_ACTIONS_WITHOUT_ID = (Action.WHOLE, Action.PASS)


class _PerThread(threading.local):
    """A compressor for each thread, since threads cannot share one."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)


_PER_THREAD = _PerThread()
_SPLIT_MAP = msgspec.msgpack.Decoder(dict[str, msgspec.Raw]).decode  # leaves each value undecoded
# What reading a damaged granule can raise.
_DAMAGE = (ValueError, TypeError, LookupError, OverflowError, RecursionError, msgspec.DecodeError, zstandard.ZstdError)


def encode(granule: Granule) -> bytes:
    """Return a granule as a record for the granule topic."""
    baskets = granule.baskets
    are_baskets = baskets is None or (are_all_baskets(baskets) and Action.LINE not in baskets.numbers(ACTION))
    fields = {
        "format": 1 if are_baskets else 2,
        "source": {"id": granule.source.id, "name": granule.source.name},
        "start": offset_and_index(granule.start),
        "end": offset_and_index(granule.end),
        "closed_by": granule.closed_by.value,
        "n": granule.n,
        "rejects": [offset_and_index(reject) for reject in granule.rejects],
        "time_span": granule.time_span_ms,
        "baskets": None if baskets is None else {"items": pack_items(baskets), "context": pack_context(baskets)},
        "labels": list(granule.labels),
        "counts": granule.counts.tolist(),
    }
    if baskets is not None and has_ids(baskets):
        fields["id_window"] = granule.id_window_ms
    if granule.passed_over:
        fields["passed_over"] = granule.passed_over
    return msgspec.msgpack.encode(fields)


def decode(data: bytes) -> Granule:
    """Return the granule in a record. Raise `GranuleError` if it is not valid, or `NewerGranule` if it is too new."""
    try:
        fields = msgpack.unpackb(data)
        if operator.index(fields["format"]) > FORMAT:
            raise NewerGranule(f"granule format {fields['format']} is newer than this version reads: upgrade fifg")
        span, packed = fields["time_span"], fields["baskets"]
        granule = Granule(
            source=Source(fields["source"]["id"], fields["source"]["name"]),
            start=position(*fields["start"]),
            end=position(*fields["end"]),
            closed_by=ClosedBy(fields["closed_by"]),
            n=fields["n"],
            labels=fields["labels"],
            counts=np.array(fields["counts"], np.int64),
            time_span_ms=None if span is None else (int(span[0]), int(span[1])),
            rejects=tuple(position(*reject) for reject in fields["rejects"]),
            baskets=None
            if packed is None
            else unpack_baskets(packed["items"], packed["context"], fields["labels"], fields["n"]),
            id_window_ms=operator.index(fields.get("id_window", DEFAULT_ID_WINDOW_MS)),
            passed_over=operator.index(fields.get("passed_over", 0)),
        )
        _check(granule)
    except _DAMAGE as error:
        raise GranuleError(f"not a valid granule ({type(error).__name__}: {error})") from error
    return granule


def pack_items(baskets: Baskets) -> bytes:
    """Return the zstd frame that mining reads: the size of each basket, and then the item ids of all the baskets."""
    sizes = baskets.offsets[1:] - baskets.offsets[:-1]
    numbers = np.concatenate([sizes, baskets.items.ids], dtype=UINT16, casting="unsafe")
    return _PER_THREAD.compressor.compress(numbers.data)


def unpack_many(frames: Iterable[bytes], size: int) -> Shorts:
    """Return the numbers in several frames from `pack_items`. Raise `ValueError` unless there are `size` in all."""
    numbers = np.empty(size + 1, UINT16)  # the spare one shows whether there are too many
    with zstandard.ZstdDecompressor().stream_reader(b"".join(frames), read_across_frames=True) as stream:
        done = 0
        while more := stream.readinto(numbers.data.cast("B")[done:]):
            done += more
    if done != size * UINT16.itemsize:
        raise ValueError("they are not of the size expected")
    return numbers[:size]


def added_columns(baskets: Baskets) -> dict[str, BasketColumn]:
    """Return the basket columns that have no keys of their own in format 1."""
    return {name: column for name, column in baskets.columns.items() if name not in (TIME, FIXED_LABEL_COLUMN)}


def pack_context(baskets: Baskets) -> bytes:
    """Return the zstd frame that holds all but the items: the baskets' positions, basket columns and line columns."""
    times = baskets.times_ms
    context: dict[str, Any] = {"ends": _steps(baskets.ends), "times": None if times is None else _steps(times)}
    context[_LABELS_KEY], context[_IDS_KEY] = _pack_column(baskets.labels(FIXED_LABEL_COLUMN))
    for key, columns, missing, pack in (
        ("columns", added_columns(baskets), NO_TIME, _pack_column),
        ("line_columns", baskets.line_columns, 0, pack_numbers),
    ):
        for name in sorted(columns):
            if has_value(columns[name], missing).any():
                context.setdefault(key, {})[name] = pack(columns[name])
    return _PER_THREAD.compressor.compress(msgspec.msgpack.encode(context))


def _read_context(frame: bytes, keys: Iterable[str]) -> dict[str, Any]:
    """Return some values of a frame from `pack_context` by key, with the positions and the times as arrays.

    No Python objects are made of the other values.
    """
    undecoded = _SPLIT_MAP(_decompress(frame))
    context = {key: msgspec.msgpack.decode(undecoded[key]) for key in keys if key in undecoded}
    steps = {key: context[key] for key in ("ends", "times") if context.get(key) is not None}
    return context | {key: np.array(values, np.int64).cumsum() for key, values in steps.items()}


def unpack_columns(contexts: Iterable[tuple[int, bytes]], names: Collection[str]) -> dict[str, BasketColumn]:
    """Return the named basket columns of several granules, end to end. Raise `ValueError` if one cannot be read.

    Each granule is given as its number of baskets and its frame from `pack_context`. If the time is named, every
    granule must have it. Where a granule lacks any other column, its baskets get "", or `NO_TIME` among numbers.
    """
    keys = (*_COLUMN_KEYS, "times") if TIME in names else _COLUMN_KEYS
    encoders = {name: LabelEncoder() for name in names}
    parts: dict[str, list[Any]] = {name: [np.zeros(0, np.int64 if name == TIME else np.int32)] for name in names}
    try:
        for n, frame in contexts:
            columns = _basket_columns(_read_context(frame, keys))
            for name in names:
                column: Any = columns[name] if name in columns or name == TIME else np.full(n, NO_TIME, np.int32)
                parts[name].append((encoders[name].recode(column) if isinstance(column, Labels) else column).reshape(n))
    except _DAMAGE as error:
        raise ValueError(error) from error
    return {name: _joined_column(np.concatenate(parts[name]), encoders[name]) for name in names}


def _joined_column(values: Any, encoder: LabelEncoder) -> BasketColumn:
    """Return the column for `values`, which are int64 numbers or int32 label ids. A negative id means no label."""
    if values.dtype == np.int64:
        return np.asarray(values)
    if (values < 0).any():
        values[values < 0] = encoder.encode([""])
    return Labels(encoder.labels, values)


def _steps(numbers: Longs) -> list[int]:
    """Return the first number, and then the difference of each number from the one before."""
    return [*numbers[:1].tolist(), *(numbers[1:] - numbers[:-1]).tolist()]


def pack_numbers(numbers: Any) -> tuple[int, int, int, bytes]:
    """Return whole numbers as a base, a step, a width and a zstd frame. Each is the base plus some number of steps.

    Those numbers of steps are `width` bytes each. The frame has all their lowest bytes first, which compresses well.
    """
    base = int(numbers.min(initial=0))
    above = (numbers.astype(np.int64) - base).view(np.uint64)
    step = int(np.gcd.reduce(above[:_SAMPLE_NUMBERS])) or 1
    steps = above // step
    if step > 1 and not np.array_equal(steps * step, above):
        step = int(np.gcd.reduce(above))
        steps = above // step
    width = max(-(-int(steps.max(initial=0)).bit_length() // 8), 1)
    planes = steps.astype("<u8", copy=False).view(np.uint8).reshape(-1, 8)[:, :width].T
    return base, step, width, _PER_THREAD.compressor.compress(planes.tobytes())


def unpack_numbers(packed: Any, decompress: Callable[[bytes], bytes] = zstandard.decompress) -> Longs:
    """Return the numbers that `pack_numbers` was given."""
    base, step, width, frame = packed
    planes = np.frombuffer(decompress(frame), np.uint8).reshape(width, -1)
    steps = np.zeros((planes.shape[1], 8), np.uint8)
    steps[:, :width] = planes.T
    numbers: Longs = (steps.view("<u8").ravel() * np.uint64(step)).view(np.int64) + np.int64(base)
    return numbers


def _pack_column(column: BasketColumn) -> Any:
    """Return a column of labels as the distinct labels and their ids as bytes, or a column of numbers as bytes."""
    if isinstance(column, Labels):
        return list(column.names), column.ids.astype(UINT16).tobytes()
    return column.astype(_INT64).tobytes()


def _unpack_column(packed: Any) -> BasketColumn:
    """Return the column that `_pack_column` was given."""
    if isinstance(packed, bytes):
        return np.frombuffer(packed, _INT64).astype(np.int64)
    labels, ids = packed
    return Labels(labels, np.frombuffer(ids, UINT16).astype(np.int32))


def _basket_columns(context: Mapping[str, Any]) -> dict[str, BasketColumn]:
    """Return the basket columns in a context from `_read_context`, by name."""
    packed = {**context.get("columns", {}), FIXED_LABEL_COLUMN: (context[_LABELS_KEY], context[_IDS_KEY])}
    columns = {name: _unpack_column(column) for name, column in packed.items()}
    return columns if context.get("times") is None else columns | {TIME: context["times"]}


def unpack_baskets(items_frame: bytes, context_frame: bytes, labels: Sequence[str], n: int) -> Baskets:
    """Return the `n` baskets in the frames from `pack_items` and `pack_context`."""
    numbers = np.frombuffer(_decompress(items_frame), UINT16)
    context = _read_context(context_frame, ("ends", "times", *_COLUMN_KEYS, "line_columns"))
    return Baskets(
        offsets_of(numbers[:n]),
        Labels(labels, numbers[n:].astype(np.int32)),
        context["ends"],
        _basket_columns(context),
        {name: unpack_numbers(packed, _decompress) for name, packed in dict(context.get("line_columns", {})).items()},
    )


def _decompress(frame: bytes) -> bytes:
    if not 0 <= zstandard.frame_content_size(frame) <= 2 * MAX_BYTES:
        raise ValueError("a packed part does not state a possible size")
    return zstandard.decompress(frame)


def _check(granule: Granule) -> None:
    """Raise `ValueError` if the granule is inconsistent. Kernels do not check their bounds, so they rely on this."""
    n, labels, counts, baskets = granule.n, granule.labels, granule.counts, granule.baskets
    if not (type(n) is int and 0 <= n <= MAX_BASKETS and 0 <= granule.start < granule.end < 1 << 63):
        raise ValueError("its size or range is impossible")
    if not all(0 <= time_ms <= LATEST_TIME_MS for time_ms in granule.time_span_ms or ()):
        raise ValueError("its times are impossible")
    if not (0 < granule.id_window_ms < 1 << 63 and 0 <= granule.passed_over <= MAX_BASKETS):
        raise ValueError("its id window or its tally is impossible")
    texts = [granule.source.id, granule.source.name, *labels]
    if set(map(type, texts)) != {str} or len({"", *labels}) != 1 + len(labels):
        raise ValueError("its labels are not distinct, non-empty text")
    if counts.shape != (len(labels),) or ((counts < 1) | (counts > n)).any():
        raise ValueError("its counts do not fit its labels and size")
    if baskets is None:
        return
    columns = [column.ids if isinstance(column, Labels) else column for column in baskets.columns.values()]
    if any(np.shape(values) != (n,) for values in (baskets.offsets[1:], baskets.ends, *columns)):
        raise ValueError("its baskets do not match its size")
    line_counts = {len(baskets.items.ids), *map(len, baskets.line_columns.values())}
    if line_counts != {baskets.offsets[-1]} or not np.array_equal(np.bincount(baskets.items.ids), counts):
        raise ValueError("its baskets do not match its counts")
    for name, column in baskets.columns.items():
        if isinstance(column, Labels) and (column.ids >= len(column.names)).any():
            raise ValueError(f"a basket's {name} has no label")
    if ACTION in baskets.columns:
        actions, has_id = baskets.numbers(ACTION), baskets.numbers(RECEIPT_HASH) != NO_TIME
        if not np.where(has_id, np.isin(actions, _ACTIONS_WITH_ID), np.isin(actions, _ACTIONS_WITHOUT_ID)).all():
            raise ValueError("an entry has an action that it cannot have")
