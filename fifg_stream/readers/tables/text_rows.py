"""Turns rows of text, of any lengths, into a block."""

from itertools import chain

import numpy as np

from fifg_stream.model.arrays import offsets_of
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.blocks import Block, column_of, trim
from fifg_stream.readers.tables.plan import Plan
from fifg_stream.readers.tables.totals import is_total

_MOST_FOOTER_ROWS = 6


def block_of_rows(rows: list[list[str]], lines: list[int], plan: Plan, report: ReadReport) -> Block:
    """Return rows as a block. A row that lacks columns that are read is padded with blank cells, in place."""
    width = len(plan.header)
    n_read = max(*plan.item_columns, *plan.other_columns, 0) + 1
    if plan.is_ragged and len(plan.item_columns) == width:
        item_cells = [row or [""] for row in rows]
    else:
        for row, line in zip(rows, lines, strict=True):
            if len(row) != width and not plan.is_ragged:
                _check_width(row, line, plan, report)
            row += [""] * (n_read - len(row))
        item_cells = [
            [*map(row.__getitem__, plan.item_columns), *(row[width:] if plan.is_ragged else ())] for row in rows
        ]
    columns = {number: column_of([row[number] for row in rows]) for number in plan.other_columns}
    cells = column_of(list(chain.from_iterable(item_cells)))
    return Block(np.array(lines, np.int64), columns, offsets_of(list(map(len, item_cells))), cells)


def count_before_footer(rows: list[list[str]], lines: list[int], plan: Plan) -> int:
    """Return how many rows come before some last ones that are too short to be sales, such as `Printed on Monday`.

    A footer begins with a line of words, or else after a blank line. So a row that was only cut short is not one.
    """
    start = len(rows)
    while start > max(len(rows) - _MOST_FOOTER_ROWS, 0) and len(rows[start - 1]) <= plan.last_needed_column:
        start -= 1
    if plan.is_ragged or not any(rows[start:]):
        return len(rows)
    follows_blank = not rows[start] or (start > 0 and lines[start] > lines[start - 1] + 1)
    is_words = 0 not in plan.item_columns and len(rows[start]) == 1 and " " in rows[start][0].strip()
    return start if follows_blank or is_words else len(rows)


def _check_width(row: list[str], line: int, plan: Plan, report: ReadReport) -> None:
    """Raise `InputError` if a row's length shows that its cells may have moved.

    A row may add blank cells at its end, or leave out last cells that are not wanted. A row of totals may be short.
    """
    filled = shapes.width(trim(row))
    is_short = len(row) <= plan.last_needed_column and filled and not is_total(row[0].strip())
    if filled > len(plan.header) or is_short:
        raise report.refusal(
            f"it has {len(row)} {'cells' if len(row) > 1 else 'cell'}, "
            f"and the table has {len(plan.header)} columns (a cell that holds the delimiter needs quotes)",
            line,
        )
