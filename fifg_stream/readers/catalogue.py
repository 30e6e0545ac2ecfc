"""Reads a catalogue, which is a table of product ids and their names."""

from collections.abc import Callable
from pathlib import Path
from typing import cast

from fifg_stream.readers.files import find_inputs
from fifg_stream.readers.inputs import open_input
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ColumnNames, InputFormat, ReadSettings
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.column_names import ID_WORDS, ITEM_WORDS, NAME_WORDS, has_header_words, words_in
from fifg_stream.readers.tables.plan import Plan, find_column
from fifg_stream.readers.tables.rows import Table
from fifg_stream.text import plain_labels

# Tests of the words in a column's name, from the surest to the loosest.
_NAME_COLUMN_TESTS: list[Callable[[set[str]], object]] = [
    lambda words: "name" in words and words <= ITEM_WORDS | NAME_WORDS,  # Product Name
    lambda words: words & NAME_WORDS and words <= ITEM_WORDS | NAME_WORDS,  # Item Description
    lambda words: words & NAME_WORDS,  # Short Title
]
_ID_COLUMN_TESTS: list[Callable[[set[str]], object]] = [
    lambda words: words & ITEM_WORDS and words & ID_WORDS,  # Product ID
    lambda words: words & (ITEM_WORDS - {"product", "item"}),  # SKU
    lambda words: words <= ID_WORDS,  # Code
    lambda words: words & ITEM_WORDS,  # Product
]


def read_catalogue(path: Path, settings: ReadSettings) -> dict[str, str]:
    """Return the name of each product in a catalogue, by its id.

    The columns are those of --item-column and --name-column, if the catalogue has them. Otherwise its header must make
    them plain, or it must have just two columns.
    """
    (source,) = find_inputs([path])
    report = ReadReport(source.name)
    table = cast(Table, open_input(source, ReadSettings(InputFormat.CSV, settings.encoding), report))  # or Parquet
    if not table.head.rows:
        return {}
    top = 0 if table.head.has_names else shapes.likely_header(table.head.rows)
    row = table.head.rows[top]
    is_header = table.head.has_names or len(row) > 2 or all(has_header_words([cell]) for cell in row)
    id_column, name_column = (
        _id_and_name_columns(row, settings.columns, report) if is_header or len(row) < 2 else (0, 1)
    )
    plan = Plan(row, table.head.lines[top] + int(is_header), item_columns=[id_column], name=name_column)
    names: dict[str, str] = {}
    for block in table.blocks(plan):
        for line, label, name in zip(block.lines.tolist(), block.cells, block.columns[name_column], strict=True):
            if label and name and names.setdefault(label, name) != name:
                raise report.refusal(f"{label!r} is named both {names[label]!r} and {name!r}", line)
    return dict(zip(plain_labels(list(names)), names.values(), strict=True)) | names


def _id_and_name_columns(header: list[str], given: ColumnNames, report: ReadReport) -> tuple[int, int]:
    name_column = _choose_column(header, given.name, _NAME_COLUMN_TESTS, taken=None)
    id_column = _choose_column(header, given.item, _ID_COLUMN_TESTS, taken=name_column)
    if id_column is not None and name_column is not None:
        return id_column, name_column
    if len(header) == 2:
        return (1, 0) if id_column == 1 or name_column == 0 else (0, 1)
    raise report.refusal(
        "a catalogue needs one column of ids and one of names, such as id and name, "
        f"and it has {', '.join(map(repr, header[:20]))}"
    )


def _choose_column(
    header: list[str], given: str | None, tests: list[Callable[[set[str]], object]], taken: int | None
) -> int | None:
    """Return the column with the given name, or else the one that passes the first test that any column passes.

    Return None if several columns pass that test, or if no column passes any. The column `taken` is not tested.
    """
    named = [] if given is None else find_column(header, given)
    if named:
        return named[0]
    for test in tests:
        passing = [c for c, words in enumerate(map(words_in, header)) if c != taken and words and test(words)]
        if passing:
            return passing[0] if len(passing) == 1 else None
    return None
