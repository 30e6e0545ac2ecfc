"""Baskets to records of the transaction topic."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgpack

from fifg_stream.errors import InputError
from fifg_stream.granulation.baskets import Baskets

_MAX_RECORD_BYTES = 1_000_000  # under Kafka's default limit, and above the largest basket


def pack_records(batches: Iterable[Baskets], pack: int) -> Iterator[tuple[bytes, int]]:
    """msgpack records of `pack` baskets, each with its number of baskets.

    A record holds fewer when it would be too large, at the end, and on an empty batch, which means a quiet source.
    """
    packer = msgpack.Packer()
    opening = packer.pack_map_header(1) + packer.pack("baskets")
    held: list[bytes] = []
    size = 0

    def flush() -> Iterator[tuple[bytes, int]]:
        nonlocal size
        if held:
            yield held[0] if pack == 1 else b"".join([opening, packer.pack_array_header(len(held)), *held]), len(held)
        held.clear()
        size = 0

    try:
        for batch in batches:
            for entry in map(packer.pack, _entries(batch)):
                if size + len(entry) > _MAX_RECORD_BYTES:
                    yield from flush()
                held.append(entry)
                size += len(entry)
                if len(held) == pack:
                    yield from flush()
            if not batch:
                yield from flush()
    except InputError:
        yield from flush()  # the baskets before a bad line are good
        raise
    yield from flush()


def _entries(batch: Baskets) -> Iterable[Any]:
    lists, segments = batch.as_lists(), batch.segments
    if batch.times_ms is None and not any(segments.names):
        return lists
    times = [None] * len(batch) if batch.times_ms is None else batch.times_ms.tolist()
    return (
        {"items": items, "time": time, "segment": segments.names[segment] or None}
        for items, time, segment in zip(lists, times, segments.ids.tolist(), strict=True)
    )
