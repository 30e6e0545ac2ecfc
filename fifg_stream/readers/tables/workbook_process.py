"""The program that reads one sheet of a workbook, from standard input to standard output.

calamine sets memory aside for the whole rectangle around a sheet's cells, and ends its process if that fails. One stray
cell in a small file can ask for hundreds of gigabytes, so it runs in a process of its own, with a limit on its memory.

The arguments are the limit in bytes and, if the user chose one, the sheet. The output is one msgpack map. It has either
"columns", each as its distinct texts and an index into them for each row, or "sheets" to choose from, or an "error".
"""

import io
import sys
from array import array
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta
from itertools import count, islice
from typing import Any

import msgpack
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError, SheetVisibleEnum

from fifg_stream.text import label_of

_BATCH_CELLS = 1 << 16
_FIRST_ROUNDED = 1e15  # a spreadsheet keeps 15 digits of a number


def read_sheet(content: bytes, wanted: str | None) -> dict[str, Any]:
    """Return the columns of the wanted sheet, or of the only visible one that has cells. Otherwise list the sheets."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if wanted is None:
        names = visible
    else:
        names = [name for name in book.sheet_names if name.strip().casefold() == wanted.casefold()]
        names = names or [name for number, name in enumerate(visible, 1) if str(number) == wanted]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    filled = list(islice((sheet for sheet in sheets if sheet.start is not None), 2))
    if len(filled) > 1 or not names:
        return {"sheets": visible}
    return {"columns": _columns(filled[0]) if filled else []}


def _columns(sheet: CalamineSheet) -> list[tuple[list[str], bytes]]:
    """Return each column from the sheet's first row down. Each distinct value is turned into text once."""
    numberings = [defaultdict[Any, int](count().__next__) for _ in range(sheet.width)]
    indexes = [array("i") for _ in numberings]
    rows = sheet.iter_rows()
    while batch := list(islice(rows, _BATCH_CELLS // sheet.width + 16)):
        for numbering, index, cells in zip(numberings, indexes, zip(*batch, strict=True), strict=True):
            index.extend(map(numbering.__getitem__, cells))
    return [(list(map(_text, values)), index.tobytes()) for values, index in zip(numberings, indexes, strict=True)]


def _text(value: Any) -> str:
    """Return a cell as a CSV file would have it. A number that has lost digits is written so that it is refused."""
    if isinstance(value, bool):
        return str(int(value))  # True and 1 are one key of a dict
    if isinstance(value, int | float):
        return f"{value:.14E}" if abs(value) >= _FIRST_ROUNDED else label_of(value)
    if isinstance(value, timedelta):
        return label_of(value / timedelta(days=1))
    return str(value)


def main() -> None:
    """Limit the process's memory where the system allows it, and then read the sheet."""
    limit, *sheet = sys.argv[1:]
    with suppress(ImportError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (int(limit), int(limit)))
    try:
        result = read_sheet(sys.stdin.buffer.read(), sheet[0] if sheet else None)
    except PasswordError:
        result = {"error": "it has a password: save it without one"}
    except CalamineError as error:
        if "limit exceeded" in str(error):  # its own limit, which is gigabytes
            raise MemoryError from error
        result = {
            "error": "it is not a workbook, or it is damaged or has a password. If it is a zip archive, unpack it"
        }
    msgpack.pack(result, sys.stdout.buffer)


if __name__ == "__main__":
    main()
