"""A granule as bytes. docs/formats.md describes the format, and `caps` bounds its size."""

import operator
import threading
from collections.abc import Collection, Iterable
from typing import Any

import msgpack
import numpy as np
import zstandard

from fifg_stream.errors import GranuleError, NewerGranule
from fifg_stream.granulation.caps import MAX_BYTES
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.granulation.packer import pack_chosen, pack_each, pack_map, pack_numbers
from fifg_stream.model.arrays import Shorts, offsets_of
from fifg_stream.model.baskets import BasketColumn, Baskets
from fifg_stream.model.columns import SEGMENT, TIME
from fifg_stream.model.labels import LabelEncoder, Labels, LabelSubset
from fifg_stream.model.limits import MAX_BASKETS
from fifg_stream.model.position import offset_and_index, position
from fifg_stream.model.source import Source
from fifg_stream.model.times import LATEST_TIME_MS

FORMAT = 1
UINT16 = np.dtype("<u2")


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)


_PER_THREAD = _PerThread()


def encode(granule: Granule) -> bytes:
    baskets, labels = granule.baskets, LabelSubset.of(granule.labels)
    fields = {
        "format": FORMAT,
        "source": {"id": granule.source.id, "name": granule.source.name},
        "start": offset_and_index(granule.start),
        "end": offset_and_index(granule.end),
        "closed_by": granule.closed_by.value,
        "n": granule.n,
        "rejects": [offset_and_index(reject) for reject in granule.rejects],
        "time_span": granule.time_span_ms,
        "baskets": None if baskets is None else {"items": pack_items(baskets), "context": pack_context(baskets)},
    }
    packed = dict(zip(fields, pack_each(fields.values()), strict=True))
    return pack_map(
        packed | {"labels": pack_chosen(labels.names.packed, labels.places), "counts": pack_numbers(granule.counts)}
    )


def decode(data: bytes) -> Granule:
    try:
        fields = msgpack.unpackb(data)
        if operator.index(fields["format"]) > FORMAT:
            raise NewerGranule(f"granule format {fields['format']} is newer than this version reads: upgrade fifg")
        granule = _granule(fields)
        _check(granule)
    except (ValueError, TypeError, LookupError, OverflowError, zstandard.ZstdError) as error:
        raise GranuleError(f"not a valid granule ({type(error).__name__}: {error})") from error
    return granule


def pack_items(baskets: Baskets) -> bytes:
    """What mining reads: the size of each basket, then the items of them all."""
    sizes = baskets.offsets[1:] - baskets.offsets[:-1]
    return _compress(np.concatenate([sizes, baskets.items.ids], dtype=UINT16, casting="unsafe").data)


def unpack_many(frames: Iterable[bytes], size: int) -> Shorts:
    """Several granules' `pack_items` in one go, given how many numbers they should hold together."""
    numbers = np.empty(size + 1, UINT16)
    with zstandard.ZstdDecompressor().stream_reader(b"".join(frames), read_across_frames=True) as stream:
        done = 0
        while more := stream.readinto(numbers.data.cast("B")[done:]):
            done += more
    if done != size * UINT16.itemsize:
        raise ValueError("they are not of the size expected")
    return numbers[:size]


def pack_context(baskets: Baskets) -> bytes:
    """Where and when each basket was."""
    names, ids, nil = pack_each(
        [list(baskets.labels(SEGMENT).names), baskets.labels(SEGMENT).ids.astype(UINT16).tobytes(), None]
    )
    context = {
        "ends": pack_numbers(baskets.ends, as_steps=True),
        "times": nil if baskets.times_ms is None else pack_numbers(baskets.times_ms, as_steps=True),
        "segment_labels": names,
        "segments": ids,
    }
    return _compress(pack_map(context))


class ContextReader:
    """Reads some keys of `pack_context`, and makes no Python objects of the others."""

    def __init__(self, keys: Collection[str] = ("ends", "times", "segment_labels", "segments")) -> None:
        self._keys = keys
        self._unpacker = msgpack.Unpacker(read_size=1 << 14)

    def read(self, data: bytes) -> dict[str, Any]:
        self._unpacker.feed(_decompress(data))
        context = {}
        try:
            for _ in range(self._unpacker.read_map_header()):
                if (key := self._unpacker.unpack()) in self._keys:
                    context[key] = self._unpacker.unpack()
                else:
                    self._unpacker.skip()
        except msgpack.OutOfData as error:
            raise ValueError("its context is cut short") from error
        steps = {
            key: np.cumsum(np.array(context[key], np.int64))
            for key in ("ends", "times")
            if context.get(key) is not None
        }
        return context | steps | {"segments": np.frombuffer(context["segments"], UINT16)}


def unpack_columns(contexts: Iterable[tuple[int, bytes]], names: Collection[str]) -> dict[str, BasketColumn]:
    """Return the named basket columns of several granules, end to end. Raise `ValueError` if one cannot be read.

    Each granule is given as its number of baskets and its `pack_context`.
    """
    encoder, segments, times = LabelEncoder(), [], []
    reader = ContextReader(["segment_labels", "segments", *["times"] * (TIME in names)])
    try:
        for n, packed in contexts:
            context = reader.read(packed)
            segments.append(encoder.encode(context["segment_labels"])[context["segments"]].reshape(n))
            times += [context["times"].reshape(n)] if TIME in names else []
    except (zstandard.ZstdError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(error) from error
    columns: dict[str, BasketColumn] = {SEGMENT: Labels(encoder.labels, np.concatenate(segments))}
    return columns | ({TIME: np.concatenate(times)} if times else {})


def _compress(data: bytes | memoryview) -> bytes:
    return _PER_THREAD.compressor.compress(data)


def _decompress(data: bytes) -> bytes:
    if not 0 <= zstandard.frame_content_size(data) <= 2 * MAX_BYTES:
        raise ValueError("a packed part does not state a possible size")
    return zstandard.decompress(data)


def _granule(fields: dict[str, Any]) -> Granule:
    span, packed = fields["time_span"], fields["baskets"]
    return Granule(
        source=Source(fields["source"]["id"], fields["source"]["name"]),
        start=position(*fields["start"]),
        end=position(*fields["end"]),
        closed_by=ClosedBy(fields["closed_by"]),
        n=fields["n"],
        labels=fields["labels"],
        counts=np.array(fields["counts"], np.int64),
        time_span_ms=None if span is None else (int(span[0]), int(span[1])),
        rejects=tuple(position(*reject) for reject in fields["rejects"]),
        baskets=None if packed is None else _baskets(packed, fields["labels"], fields["n"]),
    )


def _baskets(packed: dict[str, bytes], labels: list[str], n: int) -> Baskets:
    numbers = np.frombuffer(_decompress(packed["items"]), UINT16)
    sizes, items = numbers[:n], numbers[n:]
    context = ContextReader().read(packed["context"])
    columns = {SEGMENT: Labels(context["segment_labels"], context["segments"].astype(np.int32))}
    if context["times"] is not None:
        columns[TIME] = context["times"]
    return Baskets(offsets_of(sizes), Labels(labels, items.astype(np.int32)), context["ends"], columns)


def _check(granule: Granule) -> None:
    """Kernels do not check their bounds, so nothing inconsistent may get past here."""
    n, labels, counts, baskets = granule.n, granule.labels, granule.counts, granule.baskets
    if not (type(n) is int and 0 <= n <= MAX_BASKETS and 0 <= granule.start < granule.end < 1 << 63):
        raise ValueError("its size or range is impossible")
    if not all(0 <= time_ms <= LATEST_TIME_MS for time_ms in granule.time_span_ms or ()):
        raise ValueError("its times are impossible")
    texts = [granule.source.id, granule.source.name, *labels]
    if set(map(type, texts)) != {str} or len({"", *labels}) != 1 + len(labels):
        raise ValueError("its labels are not distinct, non-empty text")
    if counts.shape != (len(labels),) or ((counts < 1) | (counts > n)).any():
        raise ValueError("its counts do not fit its labels and size")
    if baskets is None:
        return
    columns = (baskets.offsets[1:], baskets.ends, baskets.labels(SEGMENT).ids, baskets.times_ms)
    if baskets.ends is None or any(column is not None and column.shape != (n,) for column in columns):
        raise ValueError("its baskets do not match its size")
    if baskets.offsets[-1] != len(baskets.items.ids) or not np.array_equal(np.bincount(baskets.items.ids), counts):
        raise ValueError("its baskets do not match its counts")
    if (baskets.labels(SEGMENT).ids >= len(baskets.labels(SEGMENT).names)).any():
        raise ValueError("a basket's segment has no label")
