"""Reads CSV and TSV as a table.

pyarrow reads each chunk of lines that is a plain grid. It can neither read rows of different lengths nor say which line
a row is on, so Python's csv module reads the other chunks, and the table's head.
"""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from fifg_stream.model.arrays import offsets_of
from fifg_stream.readers.read_report import BLANK, ReadReport
from fifg_stream.readers.settings import Layout, ReadSettings
from fifg_stream.readers.streams import MAX_LINE_BYTES, NOT_UTF8, Content, peek
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.blocks import Block, column_of, trim
from fifg_stream.readers.tables.layout import Head, Plan
from fifg_stream.runtime.parallel import prefetch_map

_HEAD_BYTES = 1 << 18
_HEAD_LINES = shapes.MAX_TITLE_ROWS + 10
_DELIMITERS = "\t;,|"
_DECLARED_DELIMITER = re.compile(rb'"?sep=([\t,;|])"?[,;]*\n', re.IGNORECASE)  # a first line that Excel acts on
_BAD_QUOTES = "a quote is never closed, or has text after it (a quote within quotes is written twice)"


class DelimitedText:
    """CSV or TSV as a `Table`. `usual_delimiter` is the format's own, which the text or the user may overrule."""

    def __init__(self, content: Content, settings: ReadSettings, report: ReadReport, usual_delimiter: str) -> None:
        self._report = report
        start, self._chunks = peek(content.chunks, _is_enough_for_head)
        start = b"".join(start.splitlines(keepends=True)[: max(start.count(b"\n", 0, _HEAD_BYTES), _HEAD_LINES)])
        if declared := _DECLARED_DELIMITER.match(start):
            self._delimiter = settings.delimiter or declared[1].decode()
            rows, self._head_lines, unfinished = self._parse(start[declared.end() :], 2)
        else:
            self._delimiter = settings.delimiter or _guess_delimiter(start, usual_delimiter, settings, report)
            rows, self._head_lines, unfinished = self._parse(start, 1)
        filled = {line: row for line, row in zip(self._head_lines, map(trim, rows), strict=True) if any(row)}
        if unfinished and not filled:
            raise report.refusal(_BAD_QUOTES, 1)
        self.head = Head(list(filled.values()), list(filled))

    def blocks(self, plan: Plan) -> Iterator[Block]:
        """Yield the rows from `plan.first_line` on, with the columns that the plan names."""
        # A header with a line break in a cell takes more than one line.
        line = next((start for start in self._head_lines if start >= plan.first_line), plan.first_line)
        self._report.skip(BLANK, sorted({start for start in self._head_lines if start < line} - {*self.head.lines}))
        first_chunk = b"".join(next(self._chunks).split(b"\n", line - 1)[line - 1 :])
        widths = {len(row) for row, start in zip(self.head.rows, self.head.lines, strict=True) if start >= line}
        may_be_grid = plan.layout is not Layout.BASKET and len(plan.header) in widths
        unfinished = b""  # the lines of a row that is still within quotes at the end of a chunk
        for chunk, grid in prefetch_map(
            lambda chunk: (chunk, self._read_grid(chunk, plan) if may_be_grid and chunk else None),
            chain([first_chunk], self._chunks),
        ):
            if grid is not None and not unfinished:
                yield replace(grid, lines=grid.lines + line)
                line += len(grid)
            elif chunk:
                text = unfinished + chunk
                rows, lines, unfinished = self._parse(text, line)
                yield self._as_block(rows, lines, plan)
                line += text.count(b"\n") - unfinished.count(b"\n")
                if len(unfinished) > MAX_LINE_BYTES:
                    break
        if unfinished:
            raise self._report.refusal(_BAD_QUOTES, line)

    def _read_grid(self, chunk: bytes, plan: Plan) -> Block | None:
        """Read a chunk with pyarrow, numbering its lines from 0. Return None if the csv module must read it."""
        from fifg_stream.readers.tables.arrow import read_csv_grid

        return read_csv_grid(chunk, self._delimiter, plan)

    def _parse(self, chunk: bytes, first_line: int) -> tuple[list[list[str]], list[int], bytes]:
        """Parse whole lines with the csv module.

        Return the rows, the line on which each begins, and the lines of a last row that is still within quotes.
        """
        try:
            text = io.StringIO(chunk.decode())
        except UnicodeDecodeError as error:
            raise self._report.refusal(NOT_UTF8, first_line + chunk.count(b"\n", 0, error.start)) from None
        # An error that comes after the extra, empty line can only be that the text ends within quotes.
        reader = csv.reader(chain(text, [""]), delimiter=self._delimiter, skipinitialspace=True, strict=True)
        rows, lines = [], []
        lines_done = 0
        try:
            for row in reader:
                rows.append(row)
                lines.append(first_line + lines_done)
                lines_done = reader.line_num
        except csv.Error:
            row_lines = chunk.splitlines(keepends=True)[lines_done : reader.line_num]
            if reader.line_num > chunk.count(b"\n"):
                return rows, lines, b"".join(row_lines)
            raise self._report.refusal(self._fault_in(row_lines), first_line + lines_done) from None
        return rows[:-1], lines[:-1], b""

    def _fault_in(self, row_lines: list[bytes]) -> str:
        """Return why a row cannot be parsed. A reader that is not strict about quotes fails only on too long a cell."""
        try:
            list(csv.reader(map(bytes.decode, row_lines), delimiter=self._delimiter, skipinitialspace=True))
        except csv.Error:
            return f"a cell is over the limit of {csv.field_size_limit():,} characters, or {_BAD_QUOTES}"
        return _BAD_QUOTES

    def _as_block(self, rows: list[list[str]], lines: list[int], plan: Plan) -> Block:
        """Return parsed rows as a block. A row that is shorter than the header is padded with blank cells."""
        width = len(plan.header)
        is_ragged = plan.layout is Layout.BASKET  # a row may have any length, and cells past the header are items
        if is_ragged and len(plan.item_columns) == width:
            item_cells = [row or [""] for row in rows]
        else:
            for row, line in zip(rows, lines, strict=True):
                if len(row) != width and not is_ragged:
                    self._check_width(row, line, plan)
                row += [""] * (width - len(row))
            item_cells = [
                [*map(row.__getitem__, plan.item_columns), *(row[width:] if is_ragged else ())] for row in rows
            ]
        columns = {number: column_of([row[number] for row in rows]) for number in plan.other_columns}
        cells = column_of(list(chain.from_iterable(item_cells)))
        return Block(np.array(lines, np.int64), columns, offsets_of(list(map(len, item_cells))), cells)

    def _check_width(self, row: list[str], line: int, plan: Plan) -> None:
        """Raise `InputError` if a row's length shows that its cells may have moved.

        A row may add blank cells at its end, or leave out last cells that are not wanted.
        """
        filled = shapes.width(trim(row))
        if filled and (filled > len(plan.header) or len(row) <= plan.last_needed_column):
            raise self._report.refusal(
                f"it has {len(row)} {'cells' if len(row) > 1 else 'cell'}, "
                f"and the table has {len(plan.header)} columns (a cell that holds {self._delimiter!r} needs quotes)",
                line,
            )


def _is_enough_for_head(start: bytes) -> bool:
    return len(start) > MAX_LINE_BYTES or (len(start) >= _HEAD_BYTES and start.count(b"\n") >= _HEAD_LINES)


def _guess_delimiter(start: bytes, usual: str, settings: ReadSettings, report: ReadReport) -> str:
    """Return the delimiter that splits the most lines of a table's start. Raise `InputError` if that is in doubt.

    If others come close, choose the one that is in the header, and then the one that splits every line evenly.
    """
    text = start.decode(errors="replace")
    lines = [line for line in re.sub(r'"[^"]*"', "x", text).split("\n") if line.strip()]  # quoted cells do not count
    n_split = {delimiter: sum(delimiter in line for line in lines) for delimiter in _DELIMITERS}
    most = max(n_split.values())
    if not most:
        if settings.is_of_table or not re.search(r"\S[ ,;]+\S", text):
            return usual
        raise report.refusal(
            f"no line has a {usual!r} between cells: pass --input-format fimi if items have spaces between them, "
            "or --header-line 0 if each line really is one item"
        )
    close = [delimiter for delimiter in _DELIMITERS if 2 * n_split[delimiter] > most]
    if usual == close[0] == "\t":
        return usual
    if settings.columns.named:
        header = next((line for line in lines if settings.columns.named[0].strip().casefold() in line.casefold()), "")
        close = [delimiter for delimiter in close if delimiter in header] or close
    even = [d for d in close if n_split[d] == most and len({line.count(d) for line in lines if d in line}) == 1]
    if len(close) == 1 or len(even) == 1:
        return (even or close)[0]
    raise report.refusal(f"its cells may be split by {' or '.join(map(repr, close))}: pass --delimiter")
