"""Writing a table's rows as text, a block at a time so that a large result is never held whole as text.

Python formats each distinct value of a block once, and a kernel strings the pieces together.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fifg_stream.model.arrays import Ids
from fifg_stream.model.byte_strings import ByteStrings
from fifg_stream.output.result_table import Column, ItemLists

_BLOCK_PIECES = 1 << 18


@dataclass(frozen=True, eq=False)
class TextCells:
    """A column whose cells are lists of texts. A row of `places` holds places in `texts`, padded with -1."""

    before: str  # is written at the start of each cell
    places: Ids
    texts: Sequence[str]
    between: str

    @cached_property
    def _pieces(self) -> ByteStrings:
        """Each text as the first of a cell, and then each as a later one. Each run begins with the piece for -1."""
        first = [f"{self.before}{text}".encode() for text in self.texts]
        later = [f"{self.between}{text}".encode() for text in self.texts]
        return ByteStrings.of([self.before.encode(), *first, b"", *later])

    def block(self, rows: slice) -> tuple[ByteStrings, NDArray[Any]]:
        """Return some pieces of text, and for each of the rows the places of the pieces that make up its cell."""
        places = self.places[rows] + np.int32(len(self.texts) + 2)
        places[:, 0] -= len(self.texts) + 1
        return self._pieces, places


@dataclass(frozen=True, eq=False)
class NumberCells:
    """A column whose cells are numbers."""

    before: str
    values: NDArray[Any]
    missing: str = ""  # is written for NaN or infinity

    def block(self, rows: slice) -> tuple[ByteStrings, NDArray[Any]]:
        """Return some pieces of text, and for each of the rows the place of the piece that is its cell."""
        distinct, places = np.unique(self.values[rows], return_inverse=True)
        texts = [f"{self.before}{value if math.isfinite(value) else self.missing}" for value in distinct.tolist()]
        return ByteStrings.of(list(map(str.encode, texts))), places


@dataclass(frozen=True)
class CellSyntax:
    """How one output format writes a cell."""

    list_start: str
    list_end: str
    list_item: Callable[[str | None], str]
    text: Callable[[str | None], str]
    no_figure: str


def columns_text(columns: Sequence[Column], leads: Sequence[str], ending: str, syntax: CellSyntax) -> Iterator[bytes]:
    """Yield the rows of some columns as text. Each cell follows its column's lead, and each row ends with `ending`."""
    cells: list[TextCells | NumberCells] = []
    unclosed = ""  # the end of the list in the column before, if that has lists
    for lead, column in zip(leads, columns, strict=True):
        before, unclosed = unclosed + lead, ""
        if isinstance(column, ItemLists):
            cells.append(
                TextCells(before + syntax.list_start, column.ids, list(map(syntax.list_item, column.labels)), ", ")
            )
            unclosed = syntax.list_end
        elif isinstance(column, list):
            one_each = np.arange(len(column), dtype=np.int32).reshape(-1, 1)
            cells.append(TextCells(before, one_each, list(map(syntax.text, column)), ""))
        else:
            cells.append(NumberCells(before, column, syntax.no_figure))
    return rows_text(len(columns[0]), cells, unclosed + ending)


def rows_text(n_rows: int, columns: Sequence[TextCells | NumberCells], ending: str) -> Iterator[bytes]:
    """Yield blocks of whole rows as text. A row is its cell from each column, and then `ending`."""
    pieces_in_a_row = sum(column.places.shape[1] if isinstance(column, TextCells) else 1 for column in columns)
    rows_at_once = max(_BLOCK_PIECES // pieces_in_a_row, 1)
    for start in range(0, n_rows, rows_at_once):
        pieces, all_places = ByteStrings.of([ending.encode()]), []
        for column in columns:
            more, places = column.block(slice(start, start + rows_at_once))
            all_places.append(places + len(pieces))
            pieces = pieces.then(more)
        endings = np.zeros(len(all_places[0]), np.int32)
        yield pieces.joined(np.column_stack([*all_places, endings]).astype(np.int32).ravel())
