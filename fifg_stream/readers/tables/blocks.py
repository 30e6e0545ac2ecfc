"""The form in which every kind of table gives its rows, and the trimming of the text in them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fifg_stream.model.arrays import Bools, Ids, Longs, offsets_of
from fifg_stream.model.labels import LabelEncoder, Labels

BLOCK_CELLS = 1 << 21  # about how many a table gives at once, unless it is text
_STRAY_CHARACTERS = "\ufeff\x1a\0"  # left by joining files, by DOS and by fixed-width exports
_CELLS = -1  # stands for a block's cells among its column numbers


@dataclass(frozen=True, eq=False)
class Block:
    """Some rows of a table, with only the wanted columns. All text is trimmed, and a missing value is blank."""

    lines: Longs  # the line on which each row begins
    columns: dict[int, Labels]  # the wanted columns that do not hold items, by their number in the table
    offsets: Longs  # row r's cells are `cells[offsets[r]:offsets[r + 1]]`
    cells: Labels  # the cells of the columns that hold items, row by row

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, rows: Bools) -> Block:
        """Return the rows for which `rows` is true."""
        if rows.all():
            return self
        sizes = np.diff(self.offsets)
        columns = {number: column[rows] for number, column in self.columns.items()}
        return Block(self.lines[rows], columns, offsets_of(sizes[rows]), self.cells[np.repeat(rows, sizes)])

    def line_of_cell(self, cell: int) -> int:
        """Return the line of the row that holds an entry of `cells`."""
        return int(self.lines[np.searchsorted(self.offsets, cell, "right") - 1])


def joined(blocks: Iterable[Block], numbers: Iterable[int]) -> Block:
    """Return the blocks as one, with only the given columns. Each block's own labels are let go as it is read."""
    encoders = {number: LabelEncoder() for number in (*numbers, _CELLS)}
    ids = {number: [np.zeros(0, np.int32)] for number in encoders}
    lines, sizes = [np.zeros(0, np.int64)], [np.zeros(0, np.int32)]
    for block in blocks:
        for number, encoder in encoders.items():
            ids[number].append(encoder.recode(block.cells if number == _CELLS else block.columns[number]))
        lines.append(block.lines)
        sizes.append(np.diff(block.offsets).astype(np.int32))
    columns = {number: Labels(encoder.labels, np.concatenate(ids.pop(number))) for number, encoder in encoders.items()}
    cells = columns.pop(_CELLS)
    return Block(np.concatenate(lines), columns, offsets_of(np.concatenate(sizes)), cells)


def trim(texts: list[str]) -> list[str]:
    """Return the texts without the spaces and the stray control characters around them."""
    if re.search(f"[{_STRAY_CHARACTERS}]", "".join(texts)):
        return [text.strip().strip(_STRAY_CHARACTERS).strip() for text in texts]
    return list(map(str.strip, texts))


def column_of(texts: Sequence[str]) -> Labels:
    """Return a column of the texts, trimmed."""
    encoder = LabelEncoder()
    ids = encoder.encode(texts)
    return trimmed_column(encoder.labels, ids)


def trimmed_column(names: list[str], ids: Ids) -> Labels:
    """Return a column with its labels trimmed. Labels that differ only in the spaces around them become one."""
    trimmed = trim(names)
    if trimmed == names and names.count("") < 2:
        return Labels(names, ids)
    return relabelled(Labels(names, ids), trimmed)


def relabelled(column: Labels, names: list[str]) -> Labels:
    """Return a column with a new text for each of its labels. Labels that get the same text become one."""
    merged = column_of(names)
    return Labels(merged.names, merged.ids[column.ids])


def entries_that(test: Callable[[str], object], column: Labels) -> Bools:
    """Return whether each entry of a column passes a test. The test is run once for each distinct label."""
    return np.fromiter(map(test, column.names), np.bool_, len(column.names))[column.ids]
