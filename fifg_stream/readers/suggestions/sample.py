"""A table's first rows as named columns, with the facts about their values that the guesses rest on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from fifg_stream.parsing.quantities import parse_quantity
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.column_names import has_header_words, rank
from fifg_stream.readers.tables.plan import Head, head_rows

_FEW_COLUMNS = 40  # with more, short rows could stand for far more cells than the head has
_CURRENCIES = "$£€¥ "


@dataclass(frozen=True, eq=False)
class SampleColumn:
    """One column's name, and its cell in each row of the sample."""

    name: str
    cells: list[str]

    def rank(self, patterns: Sequence[str]) -> int:
        """Return the number of the first pattern that fits the name, or the number of patterns if none does."""
        found = rank(self.name, patterns)
        return len(patterns) if found is None else found

    def is_named(self, patterns: Sequence[str]) -> bool:
        """Return whether any of the patterns fits the name."""
        return self.rank(patterns) < len(patterns)

    @cached_property
    def values(self) -> list[str]:
        """The distinct cells that are not blank."""
        return list(dict.fromkeys(filter(None, self.cells)))

    @cached_property
    def share_filled(self) -> float:
        """The share of the cells that are not blank."""
        return sum(map(bool, self.cells)) / max(len(self.cells), 1)

    @cached_property
    def runs(self) -> list[slice]:
        """The stretches of rows that have one value. A blank goes on with the value above it."""
        starts, last = [], None
        for row, cell in enumerate(self.cells):
            if row == 0 or (cell and cell != last):
                starts.append(row)
                last = cell
        return [slice(start, stop) for start, stop in pairwise([*starts, len(self.cells)])]

    @cached_property
    def are_numbers(self) -> bool:
        """Whether every value is a number."""
        return all(parse_quantity(value) is not None for value in self.values)

    @property
    def are_amounts(self) -> bool:
        """Whether the values are numbers and some have decimals or a currency, as prices do and ids do not."""
        are_numbers = all(parse_quantity(value.strip(_CURRENCIES)) is not None for value in self.values)
        return are_numbers and any(not value.removesuffix(".0").isdecimal() for value in self.values)

    @property
    def may_number_rows(self) -> bool:
        """Whether each row has a number of its own."""
        return len(self.values) == len(self.cells) and self.are_numbers

    @property
    def are_flags(self) -> bool:
        """Whether the values are only true and false."""
        return shapes.are_flags([self.values], range(len(self.values)))

    def is_constant_in(self, key: SampleColumn) -> bool:
        """Return whether the column has at most one value in each run of a key."""
        return all(len({*self.cells[run]} - {""}) <= 1 for run in key.runs)

    def numbers_lines_of(self, key: SampleColumn) -> bool:
        """Return whether the column counts the rows of most runs of a key, as 1, 2, 3 or 10, 20, 30 do."""
        if not all(value.removesuffix(".0").isdecimal() and len(value) < 20 for value in self.values):
            return False
        numbers = [int(cell.removesuffix(".0") or 0) for cell in self.cells]
        steps = [second - first for run in key.runs for first, second in pairwise(numbers[run])]
        most_usual = max((len(list(same)) for step, same in groupby(sorted(steps)) if step in (1, 10, 100)), default=0)
        begin_alike = len({numbers[run.start] for run in key.runs}) <= 1 + len(key.runs) // 10
        return 5 * most_usual >= 4 * len(steps) > 0 and (begin_alike or len(self.values) == len(self.cells))


def header_row(head: Head, header_line: int | None) -> int | None:
    """Return which of the rows names the columns, if the table is in columns, or None if no row seems to."""
    if head.has_names or header_line == 0:
        return 0 if head.has_names else None
    if header_line in head.lines:
        return head.lines.index(header_line)
    first_rows = head.rows[: shapes.MAX_TITLE_ROWS]
    n_filled = [sum(map(bool, row[1:])) for row in first_rows]  # the first column may have no name
    n_words = [
        sum(has_header_words([cell]) and not shapes.all_have_digits([cell]) for cell in row) for row in first_rows
    ]
    if max(n_words) > 1:
        top = max(range(len(first_rows)), key=lambda row: (n_words[row], n_filled[row]))
    else:
        top = n_filled.index(max(n_filled))
    has_numbers = any(
        parse_quantity(cell) is not None or (len(below) > 0 and {_form(cell)} == set(map(_form, below)) != {cell})
        for cell, *below in zip(*head.rows[top : top + 5], strict=False)
    )
    return top if n_words[top] or (shapes.first_row_stands_alone(head.rows[top:]) and not has_numbers) else None


def _form(cell: str) -> str:
    """Return a cell without the values of its digits, so that T1001 and T1002 are the same."""
    return re.sub(r"\d+", "0", cell)


def columns_of(header: Sequence[str] | None, body: shapes.Rows) -> list[SampleColumn]:
    """Return a table's columns, without the rows that repeat its header. With no header, they are named 1, 2, 3."""
    rows = [row for row in body if row != header]
    names = header or [str(number + 1) for number in range(max(map(len, rows), default=0))]
    rows = rows[: head_rows(len(names)) if len(names) > _FEW_COLUMNS else None]
    return [SampleColumn(" ".join(name.split()), shapes.column(rows, number)) for number, name in enumerate(names)]
