"""Result tables as an Excel workbook. Each cell is written as its own type, so Excel never guesses what a label is."""

import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import clear_frames
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from fifg_stream.errors import BudgetError
from fifg_stream.output.files import WORKBOOK_AUTHOR, write_file
from fifg_stream.output.result_table import CellStyle, ResultTable
from fifg_stream.output.sheet_layout import SheetColumn, about_rows, sheet_columns, sheet_rows
from fifg_stream.runtime.progress import Progress, silent

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_576, 16_384, 32_767  # of a sheet and of a cell, in Excel
_ROWS_MEASURED = 1000  # for the columns' widths
_MAX_WIDTH = 60
_TEXT = "@"
# For each style, its number format and the width that its values need. Text is measured instead.
_LOOKS = {
    CellStyle.COUNT: ("#,##0", 0),
    CellStyle.SHARE: ("[<0.001]0.0000%;0.00%", 9),
    CellStyle.RATIO: ("#,##0.00", 10),
    CellStyle.P_VALUE: ("[<0.001]0.0E+00;0.000", 9),
    CellStyle.TEXT: (_TEXT, 0),
    CellStyle.ITEMS: (_TEXT, 0),
    CellStyle.TIME: ("yyyy-mm-dd hh:mm:ss", 19),
    None: ("0.0000", 9),
}
# The file format reads `_x0041_` as "A", and xlsxwriter may take text that begins with `<r>` for markup. Text that is
# cut into runs at these places shows as one, and has neither.
_BREAKS = re.compile(r"(?<=_)(?=x[0-9A-Fa-f]{4})|(?<=^<)(?=r>)")


def write_workbook(
    path: Path,
    tables: Mapping[str | None, ResultTable],
    zone: tzinfo,
    group_column: str | None = None,
    refusals: Sequence[str] = (),
    progress: Progress = silent,
) -> None:
    """Write one question's tables as a sheet of rows and a sheet about them. By group, the first column has the group.

    Raise `BudgetError` if they are beyond one of Excel's limits.
    """
    n_rows = sum(map(len, tables.values()))
    columns = sheet_columns(list(tables.values()), zone)
    group_columns = [SheetColumn(group_column, CellStyle.TEXT, group_column)] if group_column else []
    _check_limit(n_rows, _MAX_ROWS - 1, "rows in a sheet", "ask for fewer with --top, or use CSV")
    _check_limit(len(group_columns + columns), _MAX_COLUMNS, "columns in a sheet")

    def rows() -> Iterator[list[Any]]:
        grouped = ((group, row) for group, table in tables.items() for row in sheet_rows(table, columns, zone))
        for done, (group, row) in enumerate(grouped):
            progress("Writing the workbook", done, n_rows)
            yield [group, *row] if group_column else row

    name = (next(iter(tables.values())).key or "support").capitalize()
    write_file(path, "xlsx", _workbook(name, group_columns + columns, rows(), about_rows(tables, refusals, zone)))


def _workbook(
    name: str, columns: Sequence[SheetColumn], rows: Iterator[list[Any]], about: Iterable[list[str]]
) -> Iterator[bytes]:
    """Yield the workbook's bytes. The rows wait in a temporary folder, since they would take gigabytes of memory."""
    content = io.BytesIO()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        book = Workbook(content, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        book.set_properties({"author": WORKBOOK_AUTHOR})
        _add_rows(book, name, columns, rows)
        _add_about(book, about)
        try:
            book.close()
        except FileCreateError as error:
            cause: OSError = error.args[0]
            clear_frames(cause.__traceback__)  # or the unfinished archive would print an error as the program ends
            raise cause from None
    yield content.getvalue()


def _add_rows(book: Workbook, name: str, columns: Sequence[SheetColumn], rows: Iterator[list[Any]]) -> None:
    """Add the sheet of rows, under a header that stays in view and has a filter for each column."""
    sheet = book.add_worksheet(name)
    first_rows = list(islice(rows, _ROWS_MEASURED))
    formats = []
    for place, column in enumerate(columns):
        number_format, width = _LOOKS[column.style]
        formats.append(book.add_format({"num_format": number_format}))
        width = width or max((len(str(row[place])) for row in first_rows), default=0)
        sheet.set_column(place, place, min(max(width, len(column.heading)) + 4, _MAX_WIDTH))  # with a filter's button
    bold = book.add_format({"bold": True, "bottom": 1})
    _write_row(sheet, 0, [column.heading for column in columns], [bold] * len(columns))
    number = 0
    for number, row in enumerate(chain(first_rows, rows), 1):
        _write_row(sheet, number, row, formats)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, number, len(columns) - 1)


def _add_about(book: Workbook, about: Iterable[list[str]]) -> None:
    sheet, rows = book.add_worksheet("About"), list(about)
    _check_limit(len(rows), _MAX_ROWS, "rows in a sheet")
    sheet.set_column(0, 0, 10)
    sheet.set_column(1, 1, 2 * _MAX_WIDTH)
    formats = [book.add_format({"bold": True, "valign": "top"}), book.add_format({"text_wrap": True})]
    for number, row in enumerate(rows):
        _write_row(sheet, number, row, formats)


def _write_row(sheet: Any, number: int, row: Sequence[Any], formats: Sequence[Any]) -> None:
    """Write a row's cells. Excel has no number for infinity, so that is the text "∞", which sorts after any number."""
    for place, value in enumerate(row):
        if isinstance(value, str):
            _write_text(sheet, number, place, value, formats[place])
        elif isinstance(value, datetime):
            sheet.write_datetime(number, place, value, formats[place])
        elif value is not None and math.isinf(value):
            sheet.write_string(number, place, "∞" if value > 0 else "-∞", formats[place])
        elif value is not None:
            sheet.write_number(number, place, value, formats[place])


def _write_text(sheet: Any, number: int, place: int, text: str, cell_format: Any) -> None:
    text = text.encode(errors="backslashreplace").decode()  # an argument may have bytes that are not UTF-8
    _check_limit(len(text.encode("utf-16-le")) // 2, _MAX_CHARACTERS, "characters in a cell")
    first, *others = _BREAKS.split(text)
    if others:  # xlsxwriter ignores two runs unless a format is between them
        sheet.write_rich_string(number, place, first, cell_format, *others, cell_format)
    elif text:
        sheet.write_string(number, place, text, cell_format)


def _check_limit(needed: int, limit: int, things: str, advice: str = "use CSV or JSON") -> None:
    if needed > limit:
        raise BudgetError(f"the answer needs {needed:,} {things}, and Excel has room for {limit:,}: {advice}")
