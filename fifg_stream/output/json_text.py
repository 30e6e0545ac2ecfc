"""Result tables as JSON, for `--format json` and for the records of the itemset topic."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fifg_stream.model.columns import LABEL_COLUMNS
from fifg_stream.model.selection import Selection
from fifg_stream.model.times import iso_time
from fifg_stream.output.result_table import ResultTable
from fifg_stream.output.row_text import CellSyntax, columns_text

MAX_ITEMSET_BYTES, MAX_RULE_BYTES = 900_000, 80_000  # together they are under Kafka's default limit on a record
_LEAST_ROW_BYTES = 50
_SEPARATOR = b", "
_SYNTAX = CellSyntax("[", "]", json.dumps, json.dumps, "null")


def table_json(table: ResultTable, **more: Any) -> Iterator[bytes]:
    """Yield one JSON object in pieces: the fields in `more`, the table's header, and then its rows."""
    rows = {table.key: rows_json(table)} if table.key else {}
    return _object({**more, **_header(table)}, rows)


def groups_json(column: str, tables: Mapping[str | None, ResultTable], refusals: Sequence[str]) -> Iterator[bytes]:
    """Yield in pieces a JSON object that has each group's answer. A table under None says why there are no groups."""
    baskets = sum(table.header["baskets"] for table in tables.values())
    notes = tables[None].context.notes if None in tables else refusals

    def answers() -> Iterator[bytes]:
        for number, (group, table) in enumerate(tables.items()):
            if group is not None:
                yield _SEPARATOR if number else b""
                yield from table_json(table, **{column: group})

    return _object({"baskets": baskets, "notes": notes}, {f"{column}s": answers()})


def result_record(itemsets: ResultTable, rules: ResultTable | None, mined_ms: int) -> str:
    """Return one JSON object that fits in a Kafka record, with as many of the first itemsets and rules as fit."""
    rows = _rows_within(itemsets, MAX_ITEMSET_BYTES)
    lists = {"itemsets": [_SEPARATOR.join(rows)]}
    if rules is not None:
        lists["rules"] = [_SEPARATOR.join(_rows_within(rules, MAX_RULE_BYTES))]
    fields = {"mined_at": iso_time(mined_ms), "truncated": len(rows) < len(itemsets), **_header(itemsets)}
    return b"".join(_object(fields, lists)).decode()


def rows_json(table: ResultTable) -> Iterator[bytes]:
    """Yield the table's rows in pieces, as JSON objects with commas between them."""
    blocks = _row_objects(table, _SEPARATOR.decode(), "")
    yield next(blocks, b"").removeprefix(_SEPARATOR)
    yield from blocks


def selection_json(selection: Selection) -> dict[str, Any] | None:
    """Return a selection as the fields that JSON shows, or None if it is the whole store."""
    if selection.is_everything:
        return None
    fields: dict[str, Any] = {"since": iso_time(selection.since_ms), "until": iso_time(selection.until_ms)}
    fields |= {f"{column}s": None for column in LABEL_COLUMNS}
    for test in selection.filters:
        fields[f"except_{test.column}s" if test.is_inverted else f"{test.column}s"] = sorted(test.values)
    return fields


def _header(table: ResultTable) -> dict[str, Any]:
    header, context = dict(table.header), table.context
    if not context.selection.is_everything:
        header["selection"] = selection_json(context.selection)
    header["notes"] = context.notes
    if "items" in header and context.names:
        header["names"] = list(map(context.names.get, header["items"]))
    if table.key:
        header["total"] = len(table)
    return header


def _object(fields: Mapping[str, Any], lists: Mapping[str, Iterable[bytes]]) -> Iterator[bytes]:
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
    return columns_text(list(columns.values()), leads, "}" + after, _SYNTAX)


def _rows_within(table: ResultTable, most_bytes: int) -> list[bytes]:
    """Return as many of the first rows as fit in `most_bytes` with commas between them, each as a JSON object."""
    rows = b"".join(_row_objects(table.head(most_bytes // _LEAST_ROW_BYTES), "", "\n")).splitlines()
    ends = np.cumsum(np.fromiter(map(len, rows), np.int64, len(rows)) + len(_SEPARATOR)) - len(_SEPARATOR)
    return rows[: np.searchsorted(ends, most_bytes, "right")]
