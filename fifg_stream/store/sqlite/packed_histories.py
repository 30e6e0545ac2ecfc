"""Encodes a granule's histories as bytes, and decodes them.

Most entries in a history are much like the basket that their receipt comes to, which the granule has already. So an
entry that has the basket's items is stored without them, and its id and time as differences from the basket's.
"""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from fifg_stream.granulation.codec import pack_numbers, unpack_numbers
from fifg_stream.granulation.granule import compacted_column
from fifg_stream.matching.history import HOME, SOURCE, content_hashes
from fifg_stream.model.arrays import Longs, offsets_of
from fifg_stream.model.baskets import BasketColumn, Baskets
from fifg_stream.model.columns import RECEIPT_HASH, TIME
from fifg_stream.model.labels import Labels

_OWN_SOURCE = ""  # stands for the granule's source, so that a source can get another id
_RELATIVE_COLUMNS = (RECEIPT_HASH, TIME)


def pack_histories(histories: Baskets, baskets: Baskets, source_id: str) -> bytes:
    """Return the histories of a granule that has these baskets and this source. Both have the store's item ids."""
    rows = _basket_rows(histories.numbers(HOME), baskets)
    basket_hashes = np.append(content_hashes(baskets, with_amounts=True), np.uint64(0))
    is_like_basket = (rows < len(baskets)) & (content_hashes(histories, with_amounts=True) == basket_hashes[rows])
    kept = histories.with_only_lines(~np.repeat(is_like_basket, np.diff(histories.offsets)))
    relative = {name: kept.numbers(name) - np.append(baskets.numbers(name), 0)[rows] for name in _RELATIVE_COLUMNS}
    kept = _with_source_renamed(kept.with_columns(relative), source_id, _OWN_SOURCE)
    fields = {
        "is_like_basket": pack_numbers(is_like_basket),
        "sizes": pack_numbers(np.diff(kept.offsets)),
        "items": pack_numbers(kept.items.ids),
        "ends": pack_numbers(kept.ends),
        "columns": {name: _pack_column(column) for name, column in kept.columns.items()},
        "line_columns": {name: pack_numbers(column) for name, column in kept.line_columns.items()},
    }
    return msgspec.msgpack.encode(fields)


def unpack_histories(data: bytes, baskets: Baskets, source_id: str) -> Baskets:
    """Return the histories that `pack_histories` was given."""
    fields = msgspec.msgpack.decode(data)
    ends = unpack_numbers(fields["ends"])
    columns = {name: _unpack_column(packed) for name, packed in fields["columns"].items()}
    kept = Baskets(
        offsets_of(unpack_numbers(fields["sizes"])),
        Labels(baskets.items.names, unpack_numbers(fields["items"]).astype(np.int32)),
        ends,
        columns,
        {name: unpack_numbers(packed) for name, packed in fields["line_columns"].items()},
    )
    rows = _basket_rows(kept.numbers(HOME), baskets)
    item_rows = np.where(unpack_numbers(fields["is_like_basket"]), len(kept) + rows, np.arange(len(kept)))
    with_items = Baskets.joined([replace(kept, columns={}), replace(baskets, columns={})]).taken(item_rows)
    absolute = {name: kept.numbers(name) + np.append(baskets.numbers(name), 0)[rows] for name in _RELATIVE_COLUMNS}
    return _with_source_renamed(replace(with_items, ends=ends, columns=columns | absolute), _OWN_SOURCE, source_id)


def _basket_rows(homes: Longs, baskets: Baskets) -> Longs:
    """Return the number of the basket at each home, or the number of baskets where the receipt comes to none."""
    rows = baskets.ends.searchsorted(homes)
    return np.where(np.append(baskets.ends, -1)[rows] == homes, rows, len(baskets))


def _with_source_renamed(histories: Baskets, old_id: str, new_id: str) -> Baskets:
    sources = histories.labels(SOURCE)
    names = [new_id if name == old_id else name for name in sources.names]
    return histories.with_columns({SOURCE: Labels(names, sources.ids)})


def _pack_column(column: BasketColumn) -> dict[str, Any]:
    if isinstance(column, Labels):
        column, _ = compacted_column(column)
        return {"labels": list(column.names), "numbers": pack_numbers(column.ids)}
    return {"numbers": pack_numbers(column)}


def _unpack_column(packed: dict[str, Any]) -> BasketColumn:
    numbers = unpack_numbers(packed["numbers"])
    return Labels(packed["labels"], numbers.astype(np.int32)) if "labels" in packed else numbers
