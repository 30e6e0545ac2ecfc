"""Which row of a table is its header, and what each column is for. Where that is not plain, the user is asked."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fifg_stream.errors import InputError
from fifg_stream.parsing.quantities import NO
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import Layout, ReadSettings
from fifg_stream.readers.tables import shapes

MAX_COLUMNS = 100_000
_COLUMNS_SHOWN = 30


@dataclass(frozen=True)
class Head:
    """A table's first rows, less the blank ones."""

    rows: list[list[str]]
    lines: list[int]
    is_named: bool = False  # the first row is known to be its header
    lists: frozenset[int] = frozenset()  # the columns that hold a list in each row


@dataclass(frozen=True)
class Plan:
    """Columns are numbered from 0."""

    header: list[str]
    first_line: int  # of the data
    layout: Layout = Layout.ITEM
    cells: list[int] = field(default_factory=list)  # those that give items; under BASKET, so do any past the header
    keys: tuple[int, ...] = ()
    time: int | None = None
    segment: int | None = None
    quantity: int | None = None
    name: int | None = None
    index: int | None = None  # it only tells rows apart
    header_is_read: bool = True  # or else made up
    spells_no: bool = False  # a one-hot table does not leave its false cells blank

    @property
    def columns(self) -> list[int]:
        """The others that are read."""
        given = (*self.keys, self.time, self.segment, self.quantity, self.name, self.index)
        return sorted({number for number in given if number is not None})


def find_column(header: Sequence[str], name: str | None) -> list[int]:
    """Case, spaces and underscores matter only where they tell columns apart."""

    def plain(text: str) -> str:
        return re.sub(r"[\s_]+", "", text.casefold())

    if name is None:
        return []
    return [c for c, found in enumerate(header) if found == name.strip()] or [
        c for c, found in enumerate(header) if plain(found) == plain(name)
    ]


def plan_of(head: Head, reading: ReadSettings, report: ReadReport) -> Plan:
    """The head has a row at least."""
    if (top := _header_row(head, reading, report)) is None:
        numbers = [str(c + 1) for c in range(min(max(map(len, head.rows)), MAX_COLUMNS))]
        plan, body = Plan(numbers, head.lines[0], header_is_read=False), head.rows
    else:
        report.skip("above the header", head.lines[:top])
        plan, body = Plan(head.rows[top], head.lines[top] + 1), head.rows[top + 1 :]
    if len(plan.header) > MAX_COLUMNS:
        raise report.refusal(f"it has {len(plan.header):,} columns, and the limit is {MAX_COLUMNS:,}")
    plan = _with_named_columns(plan, reading, report)
    if reading.columns.item is not None:
        return _checked_item_layout(plan, head, report)
    if len(lists := head.lists.intersection(plan.cells)) == 1:
        return replace(plan, layout=Layout.BASKET, cells=list(lists))
    if top is None and reading.layout is not Layout.ONEHOT:
        return replace(plan, layout=Layout.BASKET)
    if plain := _by_row(plan, body, reading.layout):
        if plain.index is not None and (name := plan.header[plain.index]):
            report.note(f"The column {name!r} was taken to number the rows, and not for items.")
        if plain.layout is Layout.BASKET and top is not None and not (head.is_named or reading.header_line):
            report.skip("the header", [head.lines[top]])
        return plain
    if not plan.cells:
        raise report.refusal("no column is left to hold items")
    if reading.layout:
        first = shlex.quote(plan.header[plan.cells[0]])
        raise report.refusal(f"{first} does not seem to hold items: pass it as --basket-column or --ignore-column")
    raise _unclear(plan.header, report, "its layout is not plain")


def _header_row(head: Head, reading: ReadSettings, report: ReadReport) -> int | None:
    rows, line, named = head.rows, reading.header_line, reading.columns.named
    if head.is_named:
        return 0
    if line:
        if line not in head.lines:
            raise report.refusal(f"--header-line {line} is blank, or too far down")
        return head.lines.index(line)
    if line == 0:
        return None
    tops = range(min(len(rows), shapes.MOST_TITLE_ROWS + 1))
    if named:
        found = [sum(bool(find_column(rows[top], name)) for name in named) for top in tops]
        return found.index(max(found)) if any(found) else shapes.likely_header(rows)
    widest = max(map(shapes.width, rows))
    for top in tops:  # over flags, or over numbered columns
        header, body = rows[top], rows[top + 1 :]
        if len(header) >= widest and sum(map(bool, header)) >= widest - 1 - (not header[0]):
            plain = _by_row(Plan(header, 0, cells=list(range(len(header)))), body, None)
            if plain and (plain.layout is Layout.ONEHOT or not header[0] or shapes.first_row_is_odd(rows[top:])):
                return top
            if plain and any(len(row) > shapes.width(row) for row in body):  # numbers over numbers, in a padded table
                raise _unclear(header, report, f"line {head.lines[top]} may be a header", head.lines[top])
            if shapes.width(header) == widest:
                break
    if reading.layout is Layout.ONEHOT:
        return shapes.likely_header(rows)
    if shapes.first_row_is_odd(rows):
        top = 0
        while top < shapes.likely_header(rows) and shapes.first_row_is_odd(rows[top + 1 :]):
            top += 1
        raise _unclear(rows[top], report, f"line {head.lines[top]} may be a header or a title", head.lines[top])
    if not reading.layout and shapes.has_columns(rows):
        raise _unclear(rows[0], report, "its rows seem to be in columns", head.lines[0])
    return None


def _with_named_columns(plan: Plan, reading: ReadSettings, report: ReadReport) -> Plan:
    given, number = reading.columns, {}
    for name in given.named:
        if len(found := find_column(plan.header, name)) != 1:
            cause = f"{'several columns are' if found else 'no column is'} named {name!r}"
            raise report.refusal(f"{cause}: it has {_listed(plan.header)}")
        number[name] = found[0]
    used = set(number.values())
    if given.item is not None and number[given.item] in {number[name] for name in given.basket}:
        raise InputError("--item-column cannot be a --basket-column too")
    time, segment, quantity, product = (
        None if name is None else number[name]
        for name in (given.basket_columns.get("time"), given.basket_columns.get("segment"), given.quantity, given.name)
    )
    cells = [c for c in range(len(plan.header)) if c not in used] if given.item is None else [number[given.item]]
    keys = tuple(number[name] for name in given.basket)
    return replace(plan, cells=cells, keys=keys, time=time, segment=segment, quantity=quantity, name=product)


def _checked_item_layout(plan: Plan, head: Head, report: ReadReport) -> Plan:
    if plan.cells[0] in head.lists:
        if plan.quantity is not None or plan.name is not None:
            raise report.refusal("its items are in lists, which take no --quantity-column or --name-column")
        return replace(plan, layout=Layout.BASKET)
    if not plan.keys:
        raise _unclear(plan.header, report, "--item-column needs --basket-column, to say which rows go together")
    if plan.quantity is None and (unused := _guess(plan.header, "quantity")):
        report.note(f"Returns count as sales, unless you pass --quantity-column {shlex.quote(unused)}.")
    return plan


def _by_row(plan: Plan, body: shapes.Rows, layout: Layout | None) -> Plan | None:
    """A row for each basket, if the user or the columns plainly say so; less a column that only tells rows apart."""
    header = plan.header
    named = [c for c in plan.cells if header[c]]
    if not named:
        return None
    first, values = plan.cells[0], [row[c] for row in body for c in plan.cells[:1] if c < len(row)]
    for kind in [layout] if layout else [Layout.ONEHOT, Layout.BASKET]:
        has_index = not header[first] or shapes.is_index(header[first], values, beside_figures=kind is Layout.ONEHOT)
        has_index &= not shapes.are_numbered([header[c] for c in named]) or not header[first]
        cells = [c for c in named if c != first or not has_index]
        if kind is Layout.ONEHOT:
            is_plain = len(cells) > 1 and shapes.are_flags(body, cells) and not shapes.are_flags([header], cells)
        else:
            is_plain = shapes.are_numbered([header[c] for c in cells]) and not shapes.are_flags(body, cells)
            cells = plan.cells[has_index:]
        if is_plain or (layout and (has_index or not shapes.is_id(header[first]))):
            spells_no = kind is Layout.ONEHOT and any(
                row[c].lower() in NO - {""} for row in body[:9] for c in cells if c < len(row)
            )
            return replace(plan, layout=kind, cells=cells, index=first if has_index else None, spells_no=spells_no)
    return None


def _unclear(row: Sequence[str], report: ReadReport, cause: str, line: int | None = None) -> InputError:
    """`line` is given if that row may or may not be a header."""
    basket, item = (shlex.quote(_guess(row, role) or "NAME") for role in ("basket", "item"))
    options = f"--basket-column {basket} --item-column {item}"
    if quantity := _guess(row, "quantity"):
        options += f" --quantity-column {shlex.quote(quantity)}"
    advice = f"For one item a row, pass {options}. "
    if line:
        advice += (
            f"For one basket a row, pass --layout basket --header-line {line}, or --layout onehot. "
            "If there is no header, pass --header-line 0: columns are then named 1, 2 and so on"
        )
    else:
        advice += "For one basket a row, pass --layout basket or onehot, and --ignore-column for any that has no items"
    return report.refusal(f"{cause}. Its columns are {_listed(row)}. {advice}")


def _guess(header: Sequence[str], role: str) -> str | None:
    return next((name for name in header if shapes.words_in(name) & shapes.WORDS_FOR[role]), None)


def _listed(header: Sequence[str]) -> str:
    more = len(header) - _COLUMNS_SHOWN
    return ", ".join(repr(name[:60]) for name in header[:_COLUMNS_SHOWN]) + f" and {more:,} more" * (more > 0)
