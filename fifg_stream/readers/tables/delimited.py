"""CSV and TSV to blocks.

pyarrow reads a run of lines that is a plain grid. It can neither read rows of different lengths nor say which line a
row is on, so Python's csv module takes the runs that are not, and the head.
"""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from fifg_stream.model.arrays import offsets_of
from fifg_stream.readers.compression import peeked
from fifg_stream.readers.lines import MAX_LINE_BYTES, NOT_UTF8
from fifg_stream.readers.read_report import BLANK, ReadReport
from fifg_stream.readers.settings import Layout, ReadSettings
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.blocks import Block, labels_of, trim
from fifg_stream.readers.tables.layout import Head, Plan
from fifg_stream.runtime.parallel import prefetch_map

_HEAD_BYTES = 1 << 18
_HEAD_LINES = shapes.MOST_TITLE_ROWS + 10
_DELIMITERS = "\t;,|"
_DECLARED = re.compile(rb'"?sep=([\t,;|])"?[,;]*\n', re.IGNORECASE)  # a first line that Excel acts on
_QUOTES = "a quote is never closed, or has text after it (a quote within quotes is written twice)"


class _Parsed(NamedTuple):
    rows: list[list[str]]
    lines: list[int]
    unfinished: bytes  # a row that is still within quotes


def _is_a_head(start: bytes) -> bool:
    return len(start) > MAX_LINE_BYTES or (len(start) >= _HEAD_BYTES and start.count(b"\n") >= _HEAD_LINES)


class DelimitedText:
    def __init__(self, runs: Iterator[bytes], reading: ReadSettings, report: ReadReport, usual: str) -> None:
        self._report = report
        start, self._runs = peeked(runs, _is_a_head)
        start = b"".join(start.splitlines(keepends=True)[: max(start.count(b"\n", 0, _HEAD_BYTES), _HEAD_LINES)])
        declared = _DECLARED.match(start)
        self._delimiter = reading.delimiter or (
            declared[1].decode() if declared else self._found(start, reading, usual)
        )
        # pyarrow would keep the quotes of a cell that has a space before them, and would allow text after them.
        mark = re.escape(self._delimiter.encode())
        self._odd_quotes = [
            re.compile(b' "(?<=[\n%s ] ")' % mark),
            *(re.compile(b'%s"(?:[^"\n]++|"")*+"[^\n%s]' % (before, mark)) for before in (mark, b"\n")),
        ]
        parsed = self._parse(start[declared.end() if declared else 0 :], 1 + bool(declared))
        filled = [(row, line) for row, line in zip(map(trim, parsed.rows), parsed.lines, strict=True) if any(row)]
        if parsed.unfinished and not filled:
            raise report.refusal(_QUOTES, 1)
        self.head = Head([row for row, _ in filled], [line for _, line in filled])
        self._starts = parsed.lines

    def blocks(self, plan: Plan) -> Iterator[Block]:
        line = next((start for start in self._starts if start >= plan.first_line), plan.first_line)
        above = [start for start in self._starts if start < line]
        self._report.skip(BLANK, sorted({*above} - {*self.head.lines}))
        first = b"".join(next(self._runs).split(b"\n", line - 1)[line - 1 :])
        widths = {len(row) for row, at in zip(self.head.rows, self.head.lines, strict=True) if at >= line}
        is_grid = plan.layout is not Layout.BASKET and len(plan.header) in widths
        unfinished = b""
        for run, block in prefetch_map(
            lambda run: (run, self._grid(run, plan) if is_grid else None), chain([first], self._runs)
        ):
            if block is not None and not unfinished:
                yield replace(block, lines=block.lines + line)
                line += len(block)
            elif run:
                rows, lines, left = self._parse(unfinished + run, line)
                yield self._block(rows, lines, plan)
                line, unfinished = line + (unfinished + run).count(b"\n") - left.count(b"\n"), left
                if len(unfinished) > MAX_LINE_BYTES:
                    break
        if unfinished:
            raise self._report.refusal(_QUOTES, line)

    def _grid(self, run: bytes, plan: Plan) -> Block | None:
        from fifg_stream.readers.tables.arrow import csv_block

        if not run or (b'"' in run and any(odd.search(b"\n" + run) for odd in self._odd_quotes)):
            return None
        return csv_block(run, self._delimiter, len(plan.header), plan)

    def _parse(self, run: bytes, first_line: int) -> _Parsed:
        try:
            text = run.decode()
        except UnicodeDecodeError as error:
            raise self._report.refusal(NOT_UTF8, first_line + run.count(b"\n", 0, error.start)) from None
        reader = csv.reader(io.StringIO(text), delimiter=self._delimiter, skipinitialspace=True, strict=True)
        rows, lines, done = [], [], 0
        try:
            for row in reader:
                rows.append(row)
                lines.append(first_line + done)
                done = reader.line_num
        except csv.Error as error:
            if "end of data" not in str(error):
                too_long = f"a cell is over the limit of {csv.field_size_limit():,} characters, or "
                raise self._report.refusal(too_long * ("limit" in str(error)) + _QUOTES, first_line + done) from None
            return _Parsed(rows, lines, run.split(b"\n", done)[done])
        return _Parsed(rows, lines, b"")

    def _block(self, rows: list[list[str]], lines: list[int], plan: Plan) -> Block:
        width = len(plan.header)
        if plan.layout is Layout.BASKET and len(plan.cells) == width:
            listed = [row or [""] for row in rows]
        else:
            for row, line in zip(rows, lines, strict=True):
                if len(row) != width and plan.layout is not Layout.BASKET:
                    self._check_width(row, line, plan)
                row += [""] * (width - len(row))
            past = width if plan.layout is Layout.BASKET else MAX_LINE_BYTES
            listed = [[*map(row.__getitem__, plan.cells), *row[past:]] for row in rows]
        columns = {number: labels_of([row[number] for row in rows]) for number in plan.columns}
        cells = labels_of(list(chain.from_iterable(listed)))
        return Block(np.array(lines, np.int64), columns, offsets_of(list(map(len, listed))), cells)

    def _check_width(self, row: list[str], line: int, plan: Plan) -> None:
        """Blank cells at the end may be left out or added. Any other difference may have moved the cells."""
        filled, needed = shapes.width(trim(row)), 1 + max(*plan.columns, *plan.cells, 0)
        if filled and (filled > len(plan.header) or len(row) < needed):
            cause = f"it has {len(row)} cell{'s' * (len(row) > 1)}, and the table has {len(plan.header)} columns"
            raise self._report.refusal(f"{cause} (a cell that holds {self._delimiter!r} needs quotes)", line)

    def _found(self, start: bytes, reading: ReadSettings, usual: str) -> str:
        """The delimiter that splits the most lines. Failing that, the one that splits them evenly."""
        whole = start.decode(errors="replace")
        lines = [line for line in re.sub(r'"[^"]*"', "x", whole).split("\n") if line.strip()]
        splits = {delimiter: sum(delimiter in line for line in lines) for delimiter in _DELIMITERS}
        if not (most := max(splits.values())):
            if reading.is_of_table or not re.search(r"\S[ ,;]+\S", whole):
                return usual
            raise self._report.refusal(
                f"no line has a {usual!r} between cells: pass --input-format fimi if items have spaces between them, "
                "or --header-line 0 if each line really is one item"
            )
        close = [delimiter for delimiter in _DELIMITERS if 2 * splits[delimiter] > most]
        if len(close) == 1 or usual == close[0] == "\t":
            return close[0]
        for name in reading.columns.named[:1]:
            header = next((line for line in lines if name.strip().casefold() in line.casefold()), "")
            close = [delimiter for delimiter in close if delimiter in header] or close
        even = [d for d in close if len({line.count(d) for line in lines if d in line}) == 1 and splits[d] == most]
        if len(close) == 1 or len(even) == 1:
            return (even or close)[0]
        raise self._report.refusal(f"its cells may be split by {' or '.join(map(repr, close))}: pass --delimiter")
