"""An answer as a header and columns, and those as JSON or CSV."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fifg_stream.model.arrays import Ids
from fifg_stream.output.row_text import Figure, Listed, rows_text
from fifg_stream.text import quoted, spreadsheet_text

_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class ResultContext:
    """What the store adds to an answer."""

    selection: Mapping[str, Any] | None = None
    notes: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)  # of the products that have one, by label


@dataclass(frozen=True, eq=False)
class ItemLists:
    """A list of items in each row: places in `labels`, padded with -1."""

    ids: Ids
    labels: Sequence[str | None]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice) -> "ItemLists":
        return ItemLists(self.ids[rows], self.labels)

    def tolist(self) -> list[tuple[str | None, ...]]:
        return [tuple(self.labels[item] for item in row if item >= 0) for row in self.ids.tolist()]


Column = ItemLists | list[Any] | NDArray[Any]  # a list is of text; in figures, NaN and infinity mean that there is none


@dataclass(frozen=True, eq=False)
class ResultTable:
    key: str  # what the rows are
    title: str
    header: Mapping[str, Any]
    columns: Mapping[str, Column]
    setting: ResultContext
    csv_only: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def head(self, n: int) -> "ResultTable":
        return replace(self, columns={name: column[:n] for name, column in self.columns.items()})

    def rows(self) -> Iterator[dict[str, Any]]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            cells = (_cells(column[start : start + _ROWS_AT_ONCE]) for column in self.columns.values())
            yield from (dict(zip(self.columns, row, strict=True)) for row in zip(*cells, strict=True))

    def named_columns(self, *, always: bool = False) -> dict[str, Column]:
        """With products' names after each column of items, if any has one."""
        names, columns = self.setting.names, dict[str, Column]()
        for key, column in self.columns.items():
            columns[key] = column
            if (names or always) and isinstance(column, ItemLists):
                columns["names" if key == "items" else f"{key}_names"] = ItemLists(
                    column.ids, [names.get(label or "") for label in column.labels]
                )
            elif (names or always) and key == "item" and isinstance(column, list):
                columns["name"] = list(map(names.get, column))
        return columns


def json_text(sheet: ResultTable, **more: Any) -> Iterator[bytes]:
    """One object. `more` goes in its header."""
    setting = sheet.setting
    header = {
        **more,
        **sheet.header,
        **({"selection": setting.selection} if setting.selection else {}),
        "notes": setting.notes,
    }
    if "items" in header and setting.names:
        header["names"] = list(map(setting.names.get, header["items"]))
    if sheet.csv_only.issuperset(sheet.columns):
        yield json.dumps(header).encode()
        return
    yield json.dumps({**header, "total": len(sheet), sheet.key: []}).removesuffix("]}").encode()
    yield from json_rows(sheet)
    yield b"]}"


def json_rows(sheet: ResultTable) -> Iterator[bytes]:
    columns = {name: column for name, column in sheet.named_columns().items() if name not in sheet.csv_only}
    leads = [f', {"{" * (not c)}"{name}": ' for c, name in enumerate(columns)]
    blocks = _rows(list(columns.values()), leads, "}", ("[", "]"), json.dumps, json.dumps, "null")
    yield next(blocks, b"").removeprefix(b", ")
    yield from blocks


def csv_text(sheets: Mapping[str | None, ResultTable]) -> Iterator[bytes]:
    """By segment, or one under None. Items are a JSON list, which loads back and is never taken for a formula."""
    with_names = any(sheet.setting.names for sheet in sheets.values())
    for number, (segment, sheet) in enumerate(sheets.items()):
        columns = sheet.named_columns(always=with_names)
        if not number:
            yield ",".join(["segment"] * (segment is not None) + list(columns)).encode() + b"\n"
        leads = ["" if segment is None else f"{_text_cell(segment)},", *[","] * (len(columns) - 1)]
        yield from _rows(list(columns.values()), leads, "\n", ('"[', ']"'), _item_in_cell, _text_cell, "")


def _rows(
    columns: list[Column],
    leads: list[str],
    ending: str,
    brackets: tuple[str, str],
    item: Callable[[str | None], str],
    text: Callable[[str | None], str],
    no_figure: str,
) -> Iterator[bytes]:
    def figure(lead: str, value: float) -> str:
        return f"{lead}{value if math.isfinite(value) else no_figure}"

    parts, closing = list[Listed | Figure](), ""
    for lead, column in zip(leads, columns, strict=True):
        lead, closing = closing + lead, brackets[1] * isinstance(column, ItemLists)
        if isinstance(column, ItemLists):
            parts.append(Listed(lead + brackets[0], column.ids, list(map(item, column.labels)), ", "))
        elif isinstance(column, list):
            parts.append(Listed(lead, np.arange(len(column), dtype=np.int32)[:, None], list(map(text, column)), ""))
        else:
            parts.append(Figure(column, partial(figure, lead)))
    return rows_text(len(columns[0]), parts, closing + ending)


def _cells(column: Column) -> list[Any]:
    if isinstance(column, np.ndarray):
        return [None if math.isnan(value) else value for value in column.tolist()]
    return column if isinstance(column, list) else column.tolist()


def _item_in_cell(label: str | None) -> str:
    return quoted(label).replace('"', '""') if label else "null"


def _text_cell(text: str | None) -> str:
    cell = spreadsheet_text(text or "")
    return '"{}"'.format(cell.replace('"', '""')) if {*cell} & {*'",;'} else cell
