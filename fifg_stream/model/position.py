"""Positions in a source, held as single integers that sort in arrival order.

A position is a record's offset and an index into that record, since a granule may end inside a packed one. In a file,
every basket is a record of its own.
"""

INDEX_BITS = 16
MAX_RECORD_BASKETS = 1 << INDEX_BITS


def position(offset: int, index: int = 0) -> int:
    """Return the position of basket number `index` in the record at `offset`."""
    return offset << INDEX_BITS | index


def offset_and_index(place: int) -> tuple[int, int]:
    """Return the record's offset and the index into the record that make up a position."""
    return divmod(place, MAX_RECORD_BASKETS)


def describe(place: int) -> str:
    """Return a position as text: `12` for the start of record 12, and `12+7` for its eighth basket."""
    offset, index = offset_and_index(place)
    return f"{offset}+{index}" if index else str(offset)
