"""Rows of items and figures as text, a block at a time so that a large result is never held as text.

Python writes each distinct piece of a block once, and a kernel strings them together.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fifg_stream.model.arrays import Ids
from fifg_stream.model.byte_strings import ByteStrings

_BLOCK_PIECES = 1 << 18


@dataclass(frozen=True, eq=False)
class Listed:
    """Each row's items, which are places in `texts`, padded with -1."""

    before: str
    items: Ids
    texts: Sequence[str]
    between: str

    @cached_property
    def _pieces(self) -> ByteStrings:
        firsts, others = ([f"{lead}{text}".encode() for text in self.texts] for lead in (self.before, self.between))
        return ByteStrings.of([self.before.encode(), *firsts, b"", *others])

    def block(self, rows: slice) -> tuple[ByteStrings, NDArray[Any]]:
        places = self.items[rows] + np.int32(len(self.texts) + 2)
        places[:, 0] -= len(self.texts) + 1
        return self._pieces, places


@dataclass(frozen=True, eq=False)
class Figure:
    values: NDArray[Any]
    text: Callable[[Any], str]

    def block(self, rows: slice) -> tuple[ByteStrings, NDArray[Any]]:
        distinct, which = np.unique(self.values[rows], return_inverse=True)
        return ByteStrings.of([self.text(value).encode() for value in distinct.tolist()]), which


def rows_text(n_rows: int, parts: Sequence[Listed | Figure], ending: str) -> Iterator[bytes]:
    step = max(_BLOCK_PIECES // sum(part.items.shape[1] if isinstance(part, Listed) else 1 for part in parts), 1)
    for start in range(0, n_rows, step):
        pieces, columns = ByteStrings.of([ending.encode()]), []
        for part in parts:
            more, places = part.block(slice(start, start + step))
            columns.append(places + len(pieces))
            pieces = pieces.then(more)
        yield pieces.joined(np.column_stack([*columns, np.zeros(len(columns[0]), np.int32)]).astype(np.int32).ravel())
