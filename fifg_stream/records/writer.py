"""Turns baskets into msgpack records for the transaction topic."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import msgpack
import numpy as np

from fifg_stream.errors import InputError
from fifg_stream.model.arrays import Bools, Ids, Longs, offsets_of
from fifg_stream.model.baskets import NO_TIME, Baskets
from fifg_stream.model.byte_strings import ByteStrings
from fifg_stream.model.columns import LABEL_COLUMNS, TIME
from fifg_stream.model.labels import Labels

_MAX_RECORD_BYTES = 1_000_000  # under Kafka's default limit, and above the largest basket


def pack_records(batches: Iterable[Baskets], pack: int) -> Iterator[tuple[bytes, int]]:
    """Yield records of `pack` baskets, each with its number of baskets. Every item is written as sold.

    A record holds fewer when it would be too large, at the end, and after an empty batch, which means a quiet source.
    """
    packer = msgpack.Packer()
    opening = packer.pack_map_header(1) + packer.pack("baskets")
    held = bytearray()  # the entries of the record that is being filled
    n_held = 0

    def flush() -> Iterator[tuple[bytes, int]]:
        nonlocal n_held
        if n_held:
            yield opening + packer.pack_array_header(n_held) + held, n_held
        held.clear()
        n_held = 0

    try:
        for batch in batches:
            data, bounds = _entries(batch)
            if pack == 1:
                yield from ((data[start:stop], 1) for start, stop in pairwise(bounds.tolist()))
                continue
            first = 0
            while first < len(batch):
                fitting = int(np.searchsorted(bounds, bounds[first] + _MAX_RECORD_BYTES - len(held), "right")) - 1
                least = first if n_held else first + 1  # an empty record takes a basket of any size
                stop = min(first + pack - n_held, max(fitting, least))
                held += data[bounds[first] : bounds[stop]]
                n_held += stop - first
                first = stop
                if first < len(batch) or n_held == pack:
                    yield from flush()
            if not batch:
                yield from flush()
    except InputError:
        yield from flush()  # the baskets before a bad line are good
        raise
    yield from flush()


def _entries(batch: Baskets) -> tuple[bytes, Longs]:
    """Return the baskets as msgpack values, end to end, and the bounds of each value.

    A basket is a list of items, or a map if the batch has basket columns. msgpack packs each distinct label and
    header once, as a piece, and the pieces are then joined in order. That is far faster than packing each basket.
    """
    packer = msgpack.Packer()
    pack = packer.pack
    pieces = list(map(pack, batch.items.names))
    places, inserted = [], []

    def insert(place: Longs, choices: Iterable[bytes], chosen: Longs | Ids | Bools) -> None:
        """Give basket b the piece `choices[chosen[b]]`, just before item number `place[b]` of the batch."""
        places.append(place)
        inserted.append(len(pieces) + chosen)
        pieces.extend(choices)

    starts, stops = batch.offsets[:-1], batch.offsets[1:]
    columns = {name: batch.labels(name) for name in LABEL_COLUMNS}
    columns |= {name: column for name, column in batch.columns.items() if isinstance(column, Labels)}
    as_maps = batch.times_ms is not None or any(any(column.names) for column in columns.values())
    times = batch.numbers(TIME)
    is_timed = times != NO_TIME
    if as_maps:
        openings = [packer.pack_map_header(len(columns) + n_keys) + pack("items") for n_keys in (1, 2)]
        insert(starts, openings, is_timed)
    sizes = stops - starts
    insert(starts, map(packer.pack_array_header, range(sizes.max(initial=0) + 1)), sizes)
    if as_maps:
        insert(stops, [b"", pack(TIME)], is_timed)
        insert(stops, [b"", *map(pack, times[is_timed].tolist())], np.where(is_timed, is_timed.cumsum(), 0))
        for name, column in columns.items():
            key = pack(name)
            insert(stops, [key + pack(label or None) for label in column.names], column.ids)

    order = np.insert(batch.items.ids, np.column_stack(places).ravel(), np.column_stack(inserted).ravel())
    first_pieces = batch.offsets + len(places) * np.arange(len(batch) + 1)
    strings = ByteStrings.of(pieces)
    return strings.joined(order), offsets_of(np.diff(strings.starts).take(order))[first_pieces]
