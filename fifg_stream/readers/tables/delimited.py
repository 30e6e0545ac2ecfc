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

from fifg_stream.readers.read_report import BLANK, ReadReport
from fifg_stream.readers.settings import InputFormat, Layout, ReadSettings
from fifg_stream.readers.streams import MAX_LINE_BYTES, NOT_UTF8, Content, peek
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.blocks import Block, trim
from fifg_stream.readers.tables.list_signs import likely_separator
from fifg_stream.readers.tables.plan import Head, Plan
from fifg_stream.readers.tables.text_rows import block_of_rows, count_before_footer
from fifg_stream.runtime.parallel import prefetch_map

_HEAD_BYTES = 1 << 18
_HEAD_LINES = shapes.MAX_TITLE_ROWS + 10
_DELIMITERS = "\t;,|"
_QUOTED_CELL = re.compile(r'"[^"]*"')
_BRACKETED_CELL = re.compile(r"(?:^|(?<=[\t;|]))[\[{(].*[\]})](?=$|[\t;|])", re.MULTILINE)
_DECLARED_DELIMITER = re.compile(rb'"?sep=([\t,;|])"?[,;]*\n', re.IGNORECASE)  # a first line that Excel acts on
_BAD_QUOTES = "a quote is never closed, or has text after it (a quote within quotes is written twice)"


class DelimitedText:
    """CSV or TSV as a `Table`. `usual_delimiter` is the format's own, which the text or the user may overrule."""

    def __init__(self, content: Content, settings: ReadSettings, report: ReadReport, usual_delimiter: str) -> None:
        self._report = report
        start, self._chunks = peek(content.chunks, _is_enough_for_head)
        is_whole = not _is_enough_for_head(start)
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
        self.head = Head(list(filled.values()), list(filled), is_whole=is_whole)

    def blocks(self, plan: Plan) -> Iterator[Block]:
        """Yield the rows from `plan.first_line` on, with the columns that the plan names."""
        # A header with a line break in a cell takes more than one line.
        line = next((start for start in self._head_lines if start >= plan.first_line), plan.first_line)
        self._report.skip(BLANK, sorted({start for start in self._head_lines if start < line} - {*self.head.lines}))
        first_chunk = b"".join(next(self._chunks).split(b"\n", line - 1)[line - 1 :])
        widths = {len(row) for row, start in zip(self.head.rows, self.head.lines, strict=True) if start >= line}
        may_be_grid = not plan.is_ragged and len(plan.header) in widths
        unfinished = b""  # the lines of a row that is still within quotes at the end of a chunk
        held_rows: list[list[str]] = []  # the last rows so far, if they may be a footer
        held_lines: list[int] = []
        for chunk, grid in prefetch_map(
            lambda chunk: (chunk, self._read_grid(chunk, plan) if may_be_grid and chunk else None),
            chain([first_chunk], self._chunks),
        ):
            if grid is not None and not (unfinished or held_rows):
                yield replace(grid, lines=grid.lines + line)
                line += len(grid)
            elif chunk:
                text = unfinished + chunk
                rows, lines, unfinished = self._parse(text, line)
                rows, lines = held_rows + rows, held_lines + lines
                n_rows = count_before_footer(rows, lines, plan)
                held_rows, held_lines = rows[n_rows:], lines[n_rows:]
                yield block_of_rows(rows[:n_rows], lines[:n_rows], plan, self._report)
                line += text.count(b"\n") - unfinished.count(b"\n")
                if len(unfinished) > MAX_LINE_BYTES:
                    break
        if unfinished:
            raise self._report.refusal(_BAD_QUOTES, line)
        self._report.skip("a footer", [line for line, row in zip(held_lines, held_rows, strict=True) if any(row)])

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


def _is_enough_for_head(start: bytes) -> bool:
    return len(start) > MAX_LINE_BYTES or (len(start) >= _HEAD_BYTES and start.count(b"\n") >= _HEAD_LINES)


def _guess_delimiter(start: bytes, usual: str, settings: ReadSettings, report: ReadReport) -> str:
    """Return the delimiter that splits the most lines of a table's start. Raise `InputError` if that is in doubt.

    If others come close, choose the one that is in the header, and then the one that splits every line evenly.
    """
    text = start.decode(errors="replace")
    unquoted = _QUOTED_CELL.sub("x", text)
    lines = [line for line in unquoted.split("\n") if line.strip()]
    if 2 * len(_BRACKETED_CELL.findall(unquoted)) >= len(lines) > 0:  # the commas in a list are not delimiters
        usual, text = "\t", _BRACKETED_CELL.sub("x", unquoted)
        lines = [line for line in text.split("\n") if line.strip()]
    n_split = {delimiter: sum(delimiter in line for line in lines) for delimiter in _DELIMITERS}
    if settings.item_separator in n_split and settings.columns.item is not None:
        header = lines[0] if lines else ""
        if settings.item_separator not in header:
            usual, n_split[settings.item_separator] = "\t" if usual == settings.item_separator else usual, 0
    most = max(n_split.values())
    if not most:
        if settings.is_of_table or not re.search(r"\S[ ,;]+\S", text):
            return usual
        words = [line.split() for line in lines]
        is_fimi = likely_separator(trim(lines), are_whole_baskets=True) == " " and not shapes.first_row_is_odd(words)
        raise report.unclear(
            f"no line has a {usual!r} between cells: pass --item-separator if each cell is a list of items, "
            "--input-format fimi if items have spaces between them, or --header-line 0 if each line is one item",
            replace(settings, format=InputFormat.FIMI) if is_fimi else replace(settings, layout=Layout.BASKET),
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
    raise report.unclear(
        f"its cells may be split by {' or '.join(map(repr, close))}: pass --delimiter",
        *(replace(settings, delimiter=delimiter) for delimiter in sorted(close, key=lambda d: d not in lines[0])),
    )
