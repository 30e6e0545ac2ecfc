"""Reads a sheet of an Excel or OpenDocument workbook as a table."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgpack
import numpy as np

from fifg_stream.model.labels import LabelEncoder, Labels
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.streams import Content
from fifg_stream.readers.tables.blocks import BLOCK_CELLS, Block, entries_that, trimmed_column
from fifg_stream.readers.tables.plan import Head, Plan, head_rows
from fifg_stream.readers.tables.shapes import MAX_TITLE_ROWS

_BASE_MEMORY = 512 << 20
_MEMORY_PER_BYTE = 200  # of the file; an ordinary export needs under 40
_SHEETS_SHOWN = 10


class Sheet:
    """One sheet as a `Table`. Its rows have the numbers that the spreadsheet shows."""

    def __init__(self, content: Content, settings: ReadSettings, report: ReadReport) -> None:
        report.unit = "row"
        found = _run_reader(b"".join(content.chunks), settings.sheet, report)
        if "sheets" in found:
            names = found["sheets"][:_SHEETS_SHOWN]
            cause = "it has several sheets" if settings.sheet is None else f"it has no sheet {settings.sheet!r}"
            more = " and more" if len(found["sheets"]) > len(names) else ""
            raise report.unclear(
                f"{cause}: pass --sheet with one of {', '.join(map(repr, names))}{more}",
                *(replace(settings, sheet=name.strip()) for name in names),
            )
        self._columns = [trimmed_column(texts, np.frombuffer(ids, np.int32)) for texts, ids in found["columns"]]
        self._n_rows = len(self._columns[0].ids) if self._columns else 0
        is_filled = np.zeros(self._n_rows, np.bool_)
        for column in self._columns:
            is_filled |= entries_that(bool, column)
        filled = np.flatnonzero(is_filled)
        shown = filled[: MAX_TITLE_ROWS + head_rows(len(self._columns))]
        rows = list(map(list, zip(*(column[shown] for column in self._columns), strict=True)))
        self.head = Head(rows, (shown + 1).tolist(), is_whole=len(shown) == len(filled))

    def blocks(self, plan: Plan) -> Iterator[Block]:
        """Yield the rows from `plan.first_line` on, with the columns that the plan names."""
        encoder = LabelEncoder()
        item_ids = [encoder.recode(self._columns[number]) for number in plan.item_columns]
        step = BLOCK_CELLS // len(item_ids)
        for start in range(plan.first_line - 1, self._n_rows, step):
            rows = slice(start, min(start + step, self._n_rows))
            lines = np.arange(rows.start, rows.stop) + 1
            cells = Labels(encoder.labels, np.column_stack([ids[rows] for ids in item_ids]).ravel())
            columns = {number: self._columns[number][rows] for number in plan.other_columns}
            yield Block(lines, columns, np.arange(len(lines) + 1) * len(item_ids), cells)


def _run_reader(workbook: bytes, sheet: str | None, report: ReadReport) -> Any:
    """Return what `workbook_process.py` finds in a workbook. Raise `InputError` if it cannot read it."""
    limit = _BASE_MEMORY + _MEMORY_PER_BYTE * len(workbook)
    arguments = [str(limit), *([] if sheet is None else [sheet])]
    done = subprocess.run(
        [sys.executable, "-P", "-m", f"{__name__}_process", *arguments],
        input=workbook,
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    if done.returncode and (done.returncode < 0 or b"memory" in done.stderr.lower()):
        raise report.refusal(
            f"its cells need more than the limit of {limit >> 20:,} MiB of memory for a workbook of its size: "
            "delete any stray cell far from the table, or save the sheet as CSV"
        )
    if done.returncode:
        raise report.refusal("it cannot be read as a workbook: save it again, or save the sheet as CSV")
    found = msgpack.unpackb(done.stdout)
    if "error" in found:
        raise report.refusal(found["error"])
    return found
