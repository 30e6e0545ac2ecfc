"""Guesses where JSON records have their values, by laying them out as a table and using the rules for tables."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from fifg_stream.parsing.settings import FieldPaths
from fifg_stream.readers.settings import ColumnNames, ReadSettings
from fifg_stream.readers.suggestions.guesses import guesses
from fifg_stream.readers.tables.column_names import LIST_NAMES, RECEIPT_NAMES, is_named
from fifg_stream.readers.tables.plan import Head

_RECORD = "receipt"  # the column that numbers the records
_MOST_DEPTH = 4
_MOST_LINES = 100  # of one record

Row = dict[str, Any]  # values by their paths


def guessed_fields(records: list[Any], prefix: str) -> Iterator[FieldPaths]:
    """Yield guesses for records that each have a list of lines, or else are one line each. Paths get a prefix."""
    flat = [dict(_flattened(record, "")) for record in records if type(record) is dict]
    lists = Counter(path for row in flat for path, value in row.items() if type(value) is list and value)
    listed = next((path for path in lists if is_named(path.rpartition(".")[2], LIST_NAMES)), None)
    listed = listed or (next(iter(lists)) if len(lists) == 1 else None)
    rows = list(_rows_of_lines(flat, listed)) if listed else flat
    names = {path: _column_name(path, listed) for path in dict.fromkeys(chain.from_iterable(rows))}
    paths = {name: prefix + path for path, name in names.items()}
    cells = [["" if row.get(path) is None else str(row[path]) for path in names] for row in rows]
    head = Head([list(names.values()), *cells], list(range(len(cells) + 1)), has_names=True)
    given = ReadSettings(columns=ColumnNames((_RECORD,) if listed else ()))
    for guess in chain.from_iterable(guesses(head, given)) if rows else ():
        columns = guess.columns
        if columns.item and len(columns.basket) == 1 and not (guess.item_separator or columns.second_time):
            yield FieldPaths(
                items=paths[columns.item],
                quantity=paths.get(columns.quantity or ""),
                columns={role: paths[name] for role, name in columns.basket_columns.items()},
                id=_id_path(flat, prefix) if listed else paths[columns.basket[0]],
                lines=not listed,
            )


def _flattened(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield the values in nested objects by their paths. A key that a path cannot name is left out."""
    if type(value) is not dict:
        yield path, value
    elif path.count(".") < _MOST_DEPTH:
        for key, member in value.items():
            if key and "." not in key and key == " ".join(key.split()):
                yield from _flattened(member, f"{path}.{key}" if path else key)


def _rows_of_lines(records: list[Row], listed: str) -> Iterator[Row]:
    """Yield a row for each element of each record's list, with the record's own values and its number."""
    for number, record in enumerate(records):
        lines = record[listed] if type(record.get(listed)) is list else []
        for line in lines[:_MOST_LINES]:
            row = {**record, **dict(_flattened(line, listed)), "": number}
            yield {path: value for path, value in row.items() if type(value) is not list}


def _column_name(path: str, listed: str | None) -> str:
    """Return a name that says what a value is of, so that a line's `id` is not taken for the record's."""
    if not path or path == listed:
        return "item" if path else _RECORD
    if listed and path.startswith(f"{listed}."):
        key = path.removeprefix(f"{listed}.")
        return f"item.{key}" if key in ("id", "code", "name", "title") else f".{key}"
    return f"{path}." if listed else path


def _id_path(records: list[Row], prefix: str) -> str | None:
    """Return the path of the receipt's id: one that is named so, and that differs in every record."""
    for path in records[0]:
        ids = {record.get(path) for record in records if type(record.get(path)) in (str, int)}
        if is_named(path, [*RECEIPT_NAMES, "id"]) and len(ids) == len(records):
            return prefix + path
    return None
