"""Result tables as JSON, CSV and FIMI text, for `--format` and for the records of the itemset topic.

Rows are written a block at a time, so that a large result is never held whole as text. Python formats each distinct
value of a block once, and a kernel strings the pieces together.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fifg_stream.model.arrays import Ids
from fifg_stream.model.byte_strings import ByteStrings
from fifg_stream.model.columns import LABEL_COLUMNS
from fifg_stream.model.selection import Selection
from fifg_stream.model.times import iso_time
from fifg_stream.output.result_table import Column, ItemLists, ResultTable
from fifg_stream.text import quoted, spreadsheet_text

MAX_ITEMSET_BYTES, MAX_RULE_BYTES = 900_000, 80_000  # together they are under Kafka's default limit on a record
_LEAST_ROW_BYTES = 50
_SEPARATOR = b", "
_BLOCK_PIECES = 1 << 18


@dataclass(frozen=True)
class _CellSyntax:
    """How one output format writes a cell."""

    list_start: str
    list_end: str
    list_item: Callable[[str | None], str]
    text: Callable[[str | None], str]
    no_figure: str


_JSON_SYNTAX = _CellSyntax("[", "]", json.dumps, json.dumps, "null")


def table_json(table: ResultTable, **more: Any) -> Iterator[bytes]:
    """Yield one JSON object in pieces: the fields in `more`, the table's header, and then its rows."""
    return _json_object({**more, **_json_header(table)}, {table.key: rows_json(table)} if table.key else {})


def groups_json(column: str, tables: Mapping[str | None, ResultTable], refusals: Sequence[str]) -> Iterator[bytes]:
    """Yield in pieces a JSON object that has each group's answer. A table under None says why there are no groups."""
    baskets = sum(table.header["baskets"] for table in tables.values())
    notes = tables[None].context.notes if None in tables else refusals

    def answers() -> Iterator[bytes]:
        for number, (group, table) in enumerate(tables.items()):
            if group is not None:
                yield _SEPARATOR if number else b""
                yield from table_json(table, **{column: group})

    return _json_object({"baskets": baskets, "notes": notes}, {f"{column}s": answers()})


def result_record(itemsets: ResultTable, rules: ResultTable | None, mined_ms: int) -> str:
    """Return one JSON object that fits in a Kafka record, with as many of the first itemsets and rules as fit."""
    rows = _rows_within(itemsets, MAX_ITEMSET_BYTES)
    lists = {"itemsets": [_SEPARATOR.join(rows)]}
    if rules is not None:
        lists["rules"] = [_SEPARATOR.join(_rows_within(rules, MAX_RULE_BYTES))]
    fields = {"mined_at": iso_time(mined_ms), "truncated": len(rows) < len(itemsets), **_json_header(itemsets)}
    return b"".join(_json_object(fields, lists)).decode()


def rows_json(table: ResultTable) -> Iterator[bytes]:
    """Yield the table's rows in pieces, as JSON objects with commas between them."""
    blocks = _row_objects(table, _SEPARATOR.decode(), "")
    yield next(blocks, b"").removeprefix(_SEPARATOR)
    yield from blocks


def selection_json(selection: Selection) -> dict[str, Any] | None:
    """Return a selection as the fields that JSON shows, or None if it is the whole store."""
    if selection.is_everything:
        return None
    fields: dict[str, Any] = {
        "since": iso_time(selection.since_ms),
        "until": iso_time(selection.until_ms),
        **{f"{column}s": None for column in LABEL_COLUMNS},
    }
    for test in selection.filters:
        fields[f"except_{test.column}s" if test.is_inverted else f"{test.column}s"] = sorted(test.values)
    return fields


def _json_header(table: ResultTable) -> dict[str, Any]:
    header, context = dict(table.header), table.context
    if not context.selection.is_everything:
        header["selection"] = selection_json(context.selection)
    header["notes"] = context.notes
    if "items" in header and context.names:
        header["names"] = list(map(context.names.get, header["items"]))
    if table.key:
        header["total"] = len(table)
    return header


def _json_object(fields: Mapping[str, Any], lists: Mapping[str, Iterable[bytes]]) -> Iterator[bytes]:
    """Yield a JSON object that has some plain fields, and then some lists whose members are JSON text already."""
    yield ("{" + ", ".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())).encode()
    for key, members in lists.items():
        yield f", {json.dumps(key)}: [".encode()
        yield from members
        yield b"]"
    yield b"}"


def _row_objects(table: ResultTable, before: str, after: str) -> Iterator[bytes]:
    """Yield blocks of rows, each row as a JSON object between `before` and `after`."""
    columns = {name: column for name, column in table.named_columns().items() if name not in table.not_in_json}
    first, *others = (f"{json.dumps(name)}: " for name in columns)
    leads = [before + "{" + first, *(f", {key}" for key in others)]
    return _columns_text(list(columns.values()), leads, "}" + after, _JSON_SYNTAX)


def _rows_within(table: ResultTable, most_bytes: int) -> list[bytes]:
    """Return as many of the first rows as fit in `most_bytes` with commas between them, each as a JSON object."""
    rows = b"".join(_row_objects(table.head(most_bytes // _LEAST_ROW_BYTES), "", "\n")).splitlines()
    ends = np.cumsum(np.fromiter(map(len, rows), np.int64, len(rows)) + len(_SEPARATOR)) - len(_SEPARATOR)
    return rows[: np.searchsorted(ends, most_bytes, "right")]


def tables_csv(tables: Mapping[str | None, ResultTable], group_column: str | None) -> Iterator[bytes]:
    """Yield CSV in pieces. If the tables are by group, and not one under None, the first column has the group.

    A list of items is a JSON list in one cell, so it loads back and is never run as a formula.
    """
    with_names = any(table.context.names for table in tables.values())
    for number, (group, table) in enumerate(tables.items()):
        columns = table.named_columns(always=with_names)
        first_heading, first_cell = ("", "") if group is None else (f"{group_column},", f"{_csv_cell(group)},")
        if number == 0:
            yield f"{first_heading}{','.join(columns)}\n".encode()
        leads = [first_cell] + [","] * (len(columns) - 1)
        yield from _columns_text(
            list(columns.values()), leads, "\n", _CellSyntax('"[', ']"', _csv_list_item, _csv_cell, "")
        )


def _csv_list_item(label: str | None) -> str:
    return quoted(label).replace('"', '""') if label else "null"


def _csv_cell(text: str | None) -> str:
    cell = spreadsheet_text(text or "")
    needs_quotes = any(character in cell for character in '",;')
    return '"{}"'.format(cell.replace('"', '""')) if needs_quotes else cell


def tables_fimi(tables: Mapping[str | None, ResultTable]) -> Iterator[bytes]:
    """Yield FIMI text in pieces, with one itemset on each line, as in `jam tea (2)`. A comment names each group."""
    for group, table in tables.items():
        if group is not None:
            yield f"# {quoted(group)}\n".encode()
        items, names = table.columns["items"], table.context.names
        assert isinstance(items, ItemLists)
        labels = list(map(str, items.labels))
        figures = np.asarray(table.columns["count" if table.header["measure"] == "exact" else "support"])
        cells: list[_TextCells | _NumberCells] = [
            _TextCells("", items.ids, list(map(_fimi_word, labels)), " "),
            _NumberCells(" (", figures),
        ]
        if names:
            product_names = [quoted(names[label]) if label in names else "null" for label in labels]
            cells.append(_TextCells(") # ", items.ids, product_names, ", "))
        yield from _rows_text(len(table), cells, "\n" if names else ")\n")


def _fimi_word(label: str) -> str:
    """Return a label as it is, or in quotes if it could be misread."""
    is_plain = label.isprintable() and " " not in label and label[0] not in '"('
    return label if is_plain else quoted(label)


@dataclass(frozen=True, eq=False)
class _TextCells:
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
class _NumberCells:
    """A column whose cells are numbers."""

    before: str
    values: NDArray[Any]
    missing: str = ""  # is written for NaN or infinity

    def block(self, rows: slice) -> tuple[ByteStrings, NDArray[Any]]:
        """Return some pieces of text, and for each of the rows the place of the piece that is its cell."""
        distinct, places = np.unique(self.values[rows], return_inverse=True)
        texts = [f"{self.before}{value if math.isfinite(value) else self.missing}" for value in distinct.tolist()]
        return ByteStrings.of(list(map(str.encode, texts))), places


def _columns_text(columns: Sequence[Column], leads: Sequence[str], ending: str, syntax: _CellSyntax) -> Iterator[bytes]:
    """Yield the rows of some columns as text. Each cell follows its column's lead, and each row ends with `ending`."""
    cells: list[_TextCells | _NumberCells] = []
    unclosed = ""  # the end of the list in the column before, if that has lists
    for lead, column in zip(leads, columns, strict=True):
        before, unclosed = unclosed + lead, ""
        if isinstance(column, ItemLists):
            cells.append(
                _TextCells(before + syntax.list_start, column.ids, list(map(syntax.list_item, column.labels)), ", ")
            )
            unclosed = syntax.list_end
        elif isinstance(column, list):
            one_each = np.arange(len(column), dtype=np.int32).reshape(-1, 1)
            cells.append(_TextCells(before, one_each, list(map(syntax.text, column)), ""))
        else:
            cells.append(_NumberCells(before, column, syntax.no_figure))
    return _rows_text(len(columns[0]), cells, unclosed + ending)


def _rows_text(n_rows: int, columns: Sequence[_TextCells | _NumberCells], ending: str) -> Iterator[bytes]:
    """Yield blocks of whole rows as text. A row is its cell from each column, and then `ending`."""
    pieces_in_a_row = sum(column.places.shape[1] if isinstance(column, _TextCells) else 1 for column in columns)
    rows_at_once = max(_BLOCK_PIECES // pieces_in_a_row, 1)
    for start in range(0, n_rows, rows_at_once):
        pieces, all_places = ByteStrings.of([ending.encode()]), []
        for column in columns:
            more, places = column.block(slice(start, start + rows_at_once))
            all_places.append(places + len(pieces))
            pieces = pieces.then(more)
        endings = np.zeros(len(all_places[0]), np.int32)
        yield pieces.joined(np.column_stack([*all_places, endings]).astype(np.int32).ravel())
