"""The form that every answer takes: a header and some columns, from which all the output formats are written."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fifg_stream.model.arrays import Ids
from fifg_stream.model.selection import Selection

_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class ResultContext:
    """What a reader needs beside an answer's figures: which baskets it is about, notes on it, and product names."""

    selection: Selection = field(default_factory=Selection)
    notes: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)  # by label, for the products that have one
    against: Selection | None = None  # the other side of a comparison

    def with_notes(self, notes: Sequence[str]) -> ResultContext:
        """Return the context with more notes in front of those that it has."""
        return replace(self, notes=[*notes, *self.notes])


@dataclass(frozen=True, eq=False)
class ItemLists:
    """A column that has a list of items in each row. A row of `ids` holds places in `labels`, padded with -1."""

    ids: Ids
    labels: Sequence[str | None]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice) -> ItemLists:
        return ItemLists(self.ids[rows], self.labels)

    def tolist(self) -> list[tuple[str | None, ...]]:
        """Return each row as a tuple of labels."""
        return [tuple(self.labels[item] for item in row if item >= 0) for row in self.ids.tolist()]


Column = ItemLists | list[Any] | NDArray[Any]  # a list holds text; in an array, NaN means that there is no figure


class CellStyle(Enum):
    """How a column's values are written for people."""

    COUNT = auto()
    SHARE = auto()
    RATIO = auto()
    P_VALUE = auto()
    TEXT = auto()
    ITEMS = auto()
    TIME = auto()

    @property
    def is_figure(self) -> bool:
        """Whether the values are numbers, which are aligned to the right."""
        return self not in (CellStyle.TEXT, CellStyle.ITEMS, CellStyle.TIME)


class ShownColumn(NamedTuple):
    """A column as the terminal and the report show it."""

    heading: str
    column: str  # its key in `ResultTable.columns`
    style: CellStyle


@dataclass(frozen=True, eq=False)
class ResultTable:
    """The answer to one question."""

    key: str | None  # the JSON key of the rows, or None if the header says everything and JSON has no rows
    title: str
    header: Mapping[str, Any]  # facts about the whole answer, which JSON puts before the rows
    columns: Mapping[str, Column]
    shown: Sequence[ShownColumn]
    context: ResultContext
    not_in_json: frozenset[str] = frozenset()  # columns that only CSV and frames have

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def head(self, n: int) -> ResultTable:
        """Return the table with only its first `n` rows."""
        return replace(self, columns={name: column[:n] for name, column in self.columns.items()})

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield each row as a dictionary of Python values, with None for a missing figure."""
        for start in range(0, len(self), _ROWS_AT_ONCE):
            cells = (_cells(column[start : start + _ROWS_AT_ONCE]) for column in self.columns.values())
            yield from (dict(zip(self.columns, row, strict=True)) for row in zip(*cells, strict=True))

    def named_columns(self, *, always: bool = False) -> Mapping[str, Column]:
        """Return the columns, with product names after each column of items if any product has one, or `always`."""
        names = self.context.names
        if not (names or always):
            return self.columns
        columns: dict[str, Column] = {}
        for key, column in self.columns.items():
            columns[key] = column
            if isinstance(column, ItemLists):
                names_key = "names" if key == "items" else f"{key}_names"
                columns[names_key] = ItemLists(column.ids, [names.get(label or "") for label in column.labels])
            elif key == "item":
                columns["name"] = list(map(names.get, column))
        return columns


def _cells(column: Column) -> list[Any]:
    if isinstance(column, np.ndarray):
        return [None if math.isnan(value) else value for value in column.tolist()]
    return column if isinstance(column, list) else column.tolist()
