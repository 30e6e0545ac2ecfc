"""Baskets to records of the transaction topic."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import msgpack
import numpy as np

from fifg_stream.errors import InputError
from fifg_stream.granulation.packer import HEADER_BYTES, NUMBER_BYTES, pack_each, put_header, put_number
from fifg_stream.model.arrays import Bytes, Ids, Longs
from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.byte_strings import SLACK_BYTES, ByteStrings, put_piece
from fifg_stream.model.columns import SEGMENT
from fifg_stream.runtime.jit import kernel, signed, unsigned

_MAX_RECORD_BYTES = 1_000_000  # under Kafka's default limit, and above the largest basket


def pack_records(batches: Iterable[Baskets], pack: int) -> Iterator[tuple[bytes, int]]:
    """msgpack records of `pack` baskets, each with its number of baskets.

    A record holds fewer when it would be too large, at the end, and on an empty batch, which means a quiet source.
    """
    packer = msgpack.Packer()
    opening = packer.pack_map_header(1) + packer.pack("baskets")
    held: list[bytes] = []
    count = size = 0

    def flush() -> Iterator[tuple[bytes, int]]:
        nonlocal count, size
        if count:
            yield b"".join([opening, packer.pack_array_header(count), *held]), count
        held.clear()
        count = size = 0

    try:
        for batch in batches:
            data, bounds = _entries(batch)
            if pack == 1:
                yield from ((data[start:stop], 1) for start, stop in pairwise(bounds.tolist()))
                continue
            first = 0
            while first < len(batch):
                fitting = int(np.searchsorted(bounds, bounds[first] + _MAX_RECORD_BYTES - size, "right")) - 1
                last = min(first + pack - count, max(fitting, first + (not count)))
                held.append(data[bounds[first] : bounds[last]])
                count, size, first = count + last - first, size + len(held[-1]), last
                if first < len(batch) or count == pack:
                    yield from flush()
            if not batch:
                yield from flush()
    except InputError:
        yield from flush()  # the baskets before a bad line are good
        raise
    yield from flush()


def _entries(batch: Baskets) -> tuple[bytes, Longs]:
    """Each basket as a list or, if the batch has times or segments, as a map; and where each starts."""
    pack, segments, parts = msgpack.Packer().pack, batch.labels(SEGMENT), []
    if batch.times_ms is not None or any(segments.names):
        openings = [size + pack("items") for size in (b"\x82", b"\x83")]
        parts = [*openings, pack("time"), *(pack("segment") + pack(s or None) for s in segments.names)]
    pieces = ByteStrings.of([*pack_each(batch.items.names), *parts])
    per_basket = HEADER_BYTES + NUMBER_BYTES + 3 * max(map(len, parts), default=0)
    room = int(np.diff(pieces.starts).take(batch.items.ids).sum()) + len(batch) * per_basket + SLACK_BYTES
    out, bounds = np.empty(room, np.uint8), np.zeros(len(batch) + 1, np.int64)
    times = bounds[:0] if batch.times_ms is None else batch.times_ms
    _write(
        batch.offsets,
        batch.items.ids,
        times,
        segments.ids,
        pieces.data,
        pieces.starts,
        len(batch.items.names),
        out,
        bounds,
    )
    return out[: bounds[-1]].tobytes(), bounds


@kernel
def _write(
    offsets: Longs,
    items: Ids,
    times: Longs,
    segments: Ids,
    data: Bytes,
    starts: Longs,
    n_labels: int,
    out: Bytes,
    bounds: Longs,
) -> None:
    """The pieces are the labels and then, for maps: two openings, the time's key, and each segment with its key."""
    at, as_map = bounds[0], n_labels < len(starts) - 1
    for b in range(len(offsets) - 1):
        is_timed = len(times) > 0 and times[b] != NO_TIME
        at = put_piece(n_labels + is_timed, data, starts, out, at) if as_map else at
        at = put_header(offsets[b + 1] - offsets[b], out, at)
        for j in range(unsigned(offsets[b]), unsigned(offsets[b + 1])):
            at = put_piece(signed(items[j]), data, starts, out, at)
        if is_timed:
            at = put_number(times[b], out, put_piece(n_labels + 2, data, starts, out, at))
        bounds[b + 1] = at = put_piece(n_labels + 3 + segments[b], data, starts, out, at) if as_map else at
