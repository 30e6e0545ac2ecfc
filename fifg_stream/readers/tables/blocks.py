"""Some rows of a table, with just the columns that are wanted."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from fifg_stream.model.arrays import Bools, Ids, Longs, offsets_of
from fifg_stream.model.labels import Labels

_STRAY = re.compile("[\ufeff\x1a\0]")  # left by joining files, by DOS and by fixed-width exports


@dataclass(frozen=True, eq=False)
class Block:
    """All text is trimmed, and a missing value is blank."""

    lines: Longs
    columns: dict[int, Labels]
    offsets: Longs  # row r's cells are `cells[offsets[r]:offsets[r + 1]]`
    cells: Labels

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, rows: Bools) -> "Block":
        if rows.all():
            return self
        sizes, columns = np.diff(self.offsets), {number: column[rows] for number, column in self.columns.items()}
        return Block(self.lines[rows], columns, offsets_of(sizes[rows]), self.cells[np.repeat(rows, sizes)])

    def count_in_rows(self, cells: Bools) -> Longs:
        return np.diff(offsets_of(cells)[self.offsets])

    def line_of(self, cell: int) -> int:
        return int(self.lines[np.searchsorted(self.offsets, cell, "right") - 1])


def labels_of(texts: Sequence[str]) -> Labels:
    number = defaultdict[str, int](count().__next__)
    ids = np.fromiter(map(number.__getitem__, texts), np.int32, len(texts))
    return trimmed(list(number), ids)


def trim(texts: list[str]) -> list[str]:
    if _STRAY.search("".join(texts)):
        return [text.strip().strip("\ufeff\x1a\0").strip() for text in texts]
    return list(map(str.strip, texts))


def trimmed(names: list[str], ids: Ids) -> Labels:
    """Names that differ only in their surrounding spaces become one."""
    if (bare := trim(names)) == names and names.count("") < 2:
        return Labels(names, ids)
    merged = labels_of(bare)
    return Labels(merged.names, merged.ids[ids])


def holds(column: Labels, test: Callable[[str], object]) -> Bools:
    """For each entry. The test sees each distinct text once."""
    return np.fromiter(map(test, column.names), np.bool_, len(column.names))[column.ids]
