"""What a workbook's two sheets hold: the answers' rows with one plain value in each cell, and what they are about."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

import numpy as np

from fifg_stream.output.result_table import CellStyle, ItemLists, ResultTable
from fifg_stream.output.wording import items_text, selection_lines

# The styles of columns that some answers have but do not show in the terminal.
_UNSHOWN_STYLES = {
    "against_lift": CellStyle.RATIO,
    "conviction": CellStyle.RATIO,
    "lift": CellStyle.RATIO,
    "support": CellStyle.SHARE,
    "until": CellStyle.TIME,
}


class SheetColumn(NamedTuple):
    """One column of the sheet of rows."""

    heading: str
    style: CellStyle | None  # None for a measure that has no style of its own
    key: str  # in `ResultTable.columns`
    place: int | None = None  # in a list of items, each of which has a column
    is_name: bool = False  # it has the item's product name, and not its label


def sheet_columns(tables: Sequence[ResultTable], zone: tzinfo) -> list[SheetColumn]:
    """Return columns that are enough for all of some tables, which must answer the same question."""
    shown = {column.column: column for column in tables[0].shown}
    with_names = any(table.context.names for table in tables)
    columns = []
    for key, cells in tables[0].columns.items():
        heading, style = key.replace("_", " "), shown[key].style if key in shown else _UNSHOWN_STYLES.get(key)
        if style is CellStyle.ITEMS:
            heading = "item" if key == "items" else shown[key].heading
            for place in range(_longest_list(tables, key)) if isinstance(cells, ItemLists) else [None]:
                numbered = heading if place is None else f"{heading} {place + 1}"
                columns.append(SheetColumn(numbered, style, key, place))
                if with_names:
                    columns.append(SheetColumn(f"{numbered} name", style, key, place, is_name=True))
        elif style is CellStyle.TIME:
            columns.append(SheetColumn(f"{heading} ({zone})", style, key))
        else:
            is_whole = isinstance(cells, np.ndarray) and cells.dtype.kind in "iu"
            columns.append(SheetColumn(heading, CellStyle.COUNT if is_whole else style, key))
    return columns


def sheet_rows(table: ResultTable, columns: Sequence[SheetColumn], zone: tzinfo) -> Iterator[list[Any]]:
    """Yield a table's rows as text, numbers and local times, with None for an empty cell."""
    for row in table.rows():
        cells = []
        for _, style, key, place, is_name in columns:
            value = row[key]
            if place is not None:
                value = value[place] if place < len(value) else None
            if is_name:
                value = table.context.names.get(value)
            elif style is CellStyle.TIME:
                value = datetime.fromisoformat(value).astimezone(zone).replace(tzinfo=None)
            cells.append(value)
        yield cells


def about_rows(tables: Mapping[str | None, ResultTable], refusals: Sequence[str], zone: tzinfo) -> Iterator[list[str]]:
    """Yield a heading and a text for each refusal, and for each table's title, selection and notes."""
    yield from (["Refused", refusal] for refusal in refusals)
    for table in tables.values():
        yield ["Answer", table.title]
        if "items" in table.header:
            yield ["Items", items_text(table.header["items"], table.context.names)]
        yield from map(list, selection_lines(table.context, zone).items())
        yield from (["Note", note] for note in table.context.notes)
        yield []


def _longest_list(tables: Sequence[ResultTable], key: str) -> int:
    """Return the most items that any table has in a row of one column, or 1 if none has any."""
    lists = (column for table in tables if isinstance(column := table.columns[key], ItemLists))
    return max(int((column.ids >= 0).sum(axis=1).max(initial=1)) for column in lists)
