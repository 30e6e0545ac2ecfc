"""Works out which row of a table is its header, and what each column is for.

Where either is not plain, the table is refused with the options that would settle it. In the examples, a slash
separates rows.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from fifg_stream.errors import InputError
from fifg_stream.model.columns import TIME
from fifg_stream.parsing.quantities import NO
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import DAY_KEY, ColumnNames, Layout, ReadSettings
from fifg_stream.readers.tables import shapes

MAX_COLUMNS = 100_000
_COLUMNS_SHOWN = 30


@dataclass(frozen=True)
class Head:
    """A table's first rows, without the blank ones."""

    rows: list[list[str]]
    lines: list[int]  # the line on which each row begins
    has_names: bool = False  # whether the first row is known to be the header, as in Parquet
    list_columns: frozenset[int] = frozenset()  # the columns that hold a list in each row


@dataclass(frozen=True)
class Plan:
    """Where a table's data begins, and what each column is for. Columns are numbered from 0."""

    header: list[str]
    first_line: int  # of the data
    layout: Layout = Layout.ITEM
    item_columns: list[int] = field(default_factory=list)  # under `BASKET`, cells past the header are items too
    keys: tuple[int, ...] = ()  # rows that agree in these columns are one basket
    is_keyed_by_day: bool = False  # whether they must also be of one day
    basket_columns: Mapping[str, int] = field(default_factory=dict)  # keyed by the names in `model/columns.py`
    quantity: int | None = None
    name: int | None = None  # the column of product names
    index: int | None = None  # a column that only tells the rows apart
    unused_date: int | None = None  # a column that no option names, and that seems to hold the date of sale
    time_of_day: int | None = None  # likewise, a column that has times with no date
    has_header: bool = True  # if not, `header` is made up: 1, 2 and so on
    writes_false: bool = False  # whether a one-hot table writes out its false cells, and does not leave them blank

    @property
    def receipt_columns(self) -> list[int]:
        """The columns besides `item_columns` that are kept until the rows have been gathered into receipts."""
        return _distinct(*self.keys, *self.basket_columns.values(), self.quantity, self.unused_date, self.time_of_day)

    @property
    def other_columns(self) -> list[int]:
        """The columns that are read besides `item_columns`."""
        return _distinct(*self.receipt_columns, self.name, self.index)

    @cached_property
    def last_needed_column(self) -> int:
        """The last column that every row must have. A row may lack a date or a time that no option names."""
        return max(*replace(self, unused_date=None, time_of_day=None).other_columns, *self.item_columns, 0)

    @property
    def is_time_in_key(self) -> bool:
        """Whether the time column is one of the keys."""
        return self.basket_columns.get(TIME) in self.keys

    @property
    def text_keys(self) -> list[int]:
        """The keys that are compared as text, which are all but the time column. They are sorted by name."""
        keys = set(self.keys) - {self.basket_columns.get(TIME)}
        return sorted(keys, key=lambda number: (_simplified(self.header[number]), self.header[number]))

    @property
    def label_columns(self) -> dict[str, int]:
        """The basket columns that hold labels, which are all but the time."""
        return {name: number for name, number in self.basket_columns.items() if name != TIME}


def _distinct(*numbers: int | None) -> list[int]:
    return sorted({number for number in numbers if number is not None})


def find_column(header: Sequence[str], name: str) -> list[int]:
    """Return the numbers of the columns with a name. Case, spaces and underscores matter only to tell columns apart."""
    exact = [c for c, found in enumerate(header) if found == name.strip()]
    return exact or [c for c, found in enumerate(header) if _simplified(found) == _simplified(name)]


def _simplified(name: str) -> str:
    return re.sub(r"[\s_]+", "", name.casefold())


def make_plan(head: Head, settings: ReadSettings, report: ReadReport) -> Plan:
    """Return the plan for a table whose head has at least one row. Raise `InputError` if the layout is not plain."""
    top = _find_header(head, settings, report)
    if top is None:
        numbers = [str(c + 1) for c in range(min(max(map(len, head.rows)), MAX_COLUMNS))]
        plan = Plan(numbers, head.lines[0], has_header=False)
    else:
        report.skip("above the header", head.lines[:top])
        plan = Plan(head.rows[top], head.lines[top] + 1)
    if len(plan.header) > MAX_COLUMNS:
        raise report.refusal(f"it has {len(plan.header):,} columns, and the limit is {MAX_COLUMNS:,}")
    plan = _with_named_columns(plan, settings.columns, report)
    if settings.columns.item is not None:
        return _plan_for_item_column(plan, head, report)

    # A single column of lists has the items.
    list_columns = [c for c in plan.item_columns if c in head.list_columns]
    if len(list_columns) == 1:
        return replace(plan, layout=Layout.BASKET, item_columns=list_columns)
    # With no header, each row lists a basket: `tea,jam / tea`. A plan with no columns of items is refused later.
    if (top is None and settings.layout is not Layout.ONEHOT) or not plan.item_columns:
        return replace(plan, layout=Layout.BASKET)

    by_row = _plan_for_basket_rows(plan, head.rows if top is None else head.rows[top + 1 :], settings.layout)
    if by_row is None and settings.layout:
        first = shlex.quote(plan.header[plan.item_columns[0]])
        raise report.refusal(f"{first} does not seem to hold items: pass it as --basket-column or --ignore-column")
    if by_row is None:
        raise _unclear(plan.header, report, "its layout is not plain")
    if by_row.index is not None and plan.header[by_row.index]:
        report.note(f"The column {plan.header[by_row.index]!r} was taken to number the rows, and not for items.")
    if by_row.layout is Layout.BASKET and top is not None and not (head.has_names or settings.header_line):
        report.skip("the header", [head.lines[top]])  # it was a guess, and the row could have been a basket
    return by_row


def _find_header(head: Head, settings: ReadSettings, report: ReadReport) -> int | None:
    """Return the index of the header in `head.rows`, or None if there is none. The first rule that fits decides."""
    if head.has_names:
        return 0
    if settings.header_line == 0:
        return None
    if settings.header_line:
        if settings.header_line not in head.lines:
            raise report.refusal(f"--header-line {settings.header_line} is blank, or too far down")
        return head.lines.index(settings.header_line)
    if settings.columns.named:
        return _row_with_most_names(head.rows, settings.columns.named)
    top = _row_over_plain_columns(head, report)
    if top is not None:
        return top
    if settings.layout is Layout.ONEHOT:
        return shapes.likely_header(head.rows)
    _check_rows_are_baskets(head, settings.layout, report)
    return None


def _row_with_most_names(rows: shapes.Rows, names: list[str]) -> int:
    """Return the first row with most of the column names that the user gave: for `sku`, row 1 of `March / id,sku`."""
    n_found = [sum(bool(find_column(row, name)) for name in names) for row in rows[: shapes.MAX_TITLE_ROWS + 1]]
    return n_found.index(max(n_found)) if any(n_found) else shapes.likely_header(rows)


def _row_over_plain_columns(head: Head, report: ReadReport) -> int | None:
    """Return the row that names columns of flags (`tea,jam / 1,0`) or numbers them (`Item 1,Item 2 / tea,jam`), if any.

    Raise `InputError` for a padded table such as `0,1,2 / 1,2, / 2,,`, whose first row may as well be a basket.
    """
    widest = max(map(shapes.width, head.rows))
    for top, header in enumerate(head.rows[: shapes.MAX_TITLE_ROWS + 1]):
        # A header spans the table, and leaves at most one column unnamed besides the first.
        if len(header) >= widest and sum(map(bool, header[1:])) >= widest - 2:
            body = head.rows[top + 1 :]
            plan = _plan_for_basket_rows(Plan(header, 0, item_columns=list(range(len(header)))), body, None)
            if plan and (plan.layout is Layout.ONEHOT or not header[0] or shapes.first_row_is_odd(head.rows[top:])):
                return top
            if plan and any(len(row) > shapes.width(row) for row in body):
                raise _unclear(header, report, f"line {head.lines[top]} may be a header", head.lines[top])
            if shapes.width(header) == widest:  # no row under a full one can be the header
                break
    return None


def _check_rows_are_baskets(head: Head, layout: Layout | None, report: ReadReport) -> None:
    """Raise `InputError` unless each row of a table with no known header can safely be taken as a list of items.

    `Monday / tea,jam / tea` may begin with a title, and `1,tea / 1,jam / 2,tea` seems to be in columns.
    """
    rows = head.rows
    if shapes.first_row_is_odd(rows):
        top = 0  # the message names the last of the odd rows, since titles come before a header
        while top < shapes.likely_header(rows) and shapes.first_row_is_odd(rows[top + 1 :]):
            top += 1
        raise _unclear(rows[top], report, f"line {head.lines[top]} may be a header or a title", head.lines[top])
    if not layout and shapes.has_columns(rows):
        raise _unclear(rows[0], report, "its rows seem to be in columns", head.lines[0])


def _with_named_columns(plan: Plan, given: ColumnNames, report: ReadReport) -> Plan:
    """Return the plan with the columns that the user named. Without --item-column, all the others hold items."""
    numbers: dict[str | None, int] = {}
    for name in given.named:
        found = find_column(plan.header, name)
        if len(found) != 1:
            cause = "several columns are" if found else "no column is"
            raise report.refusal(f"{cause} named {name!r}: it has {_listed(plan.header)}")
        numbers[name] = found[0]
    keys = tuple(numbers[name] for name in given.key_columns)
    if numbers.get(given.item) in keys:
        raise InputError("--item-column cannot be a --basket-column too")
    unnamed = sorted(set(range(len(plan.header))) - set(numbers.values()))
    return replace(
        plan,
        item_columns=unnamed if given.item is None else [numbers[given.item]],
        keys=keys,
        is_keyed_by_day=DAY_KEY in given.basket,
        basket_columns={role: numbers[name] for role, name in given.basket_columns.items()},
        quantity=numbers.get(given.quantity),
        name=numbers.get(given.name),
    )


def _plan_for_item_column(plan: Plan, head: Head, report: ReadReport) -> Plan:
    """Return the plan for a table with --item-column, which has one item in each row or else a list of them."""
    if plan.item_columns[0] in head.list_columns:
        if plan.quantity is not None or plan.name is not None:
            raise report.refusal("its items are in lists, which take no --quantity-column or --name-column")
        return replace(plan, layout=Layout.BASKET)
    if not plan.keys:
        raise _unclear(plan.header, report, "--item-column needs --basket-column, to say which rows go together")
    quantity = _guess_column(plan.header, shapes.QUANTITY_WORDS)
    if quantity and plan.quantity is None:
        report.note(f"Returns count as sales, unless you pass --quantity-column {quantity}.")
    return plan


def _plan_for_basket_rows(plan: Plan, body: shapes.Rows, given: Layout | None) -> Plan | None:
    """Return a plan with one basket in each row, or None unless the columns or the given layout plainly say so.

    A given layout is trusted, unless the first column is named as an id and repeats a value: `order,tea / 7,1 / 7,0`.
    """
    named = [c for c in plan.item_columns if plan.header[c]]
    if not named:
        return None
    first = plan.item_columns[0]
    for layout in [given] if given else [Layout.ONEHOT, Layout.BASKET]:
        index = first if _begins_with_index(plan, body, layout) else None
        columns = [c for c in named if c != index]
        is_trusted = given and (index is not None or not shapes.is_id_name(plan.header[first]))
        if layout is Layout.ONEHOT and (is_trusted or shapes.is_onehot(plan.header, body, columns)):
            writes_false = any(row[c].lower() in NO - {""} for row in body[:9] for c in columns if c < len(row))
            return replace(plan, layout=layout, item_columns=columns, index=index, writes_false=writes_false)
        if layout is Layout.BASKET and (is_trusted or shapes.is_numbered_lists(plan.header, body, columns)):
            return replace(plan, layout=layout, item_columns=[c for c in plan.item_columns if c != index], index=index)
    return None


def _begins_with_index(plan: Plan, body: shapes.Rows, layout: Layout) -> bool:
    """Return whether the first of the item columns only tells the rows apart, and so has no items.

    It does if it has no name (`,tea,jam`), or looks like an index (`TID,a,b`) and is not one of a series (`Item 1`).
    """
    first = plan.item_columns[0]
    values = [row[first] for row in body if first < len(row)]
    return not plan.header[first] or (
        shapes.is_index(plan.header[first], values, in_onehot=layout is Layout.ONEHOT)
        and not shapes.are_numbered([plan.header[c] for c in plan.item_columns if plan.header[c]])
    )


def _unclear(row: Sequence[str], report: ReadReport, cause: str, line: int | None = None) -> InputError:
    """Return an error that lists a row's cells as the columns, and gives the options that would make the layout plain.

    `line` is the row's line, and is given only if the row may or may not be a header.
    """
    basket, item = (_guess_column(row, words) or "NAME" for words in (shapes.BASKET_WORDS, shapes.ITEM_WORDS))
    item_options = f"--basket-column {basket} --item-column {item}"
    if quantity := _guess_column(row, shapes.QUANTITY_WORDS):
        item_options += f" --quantity-column {quantity}"
    basket_options = "--layout basket or onehot, and --ignore-column for any that has no items"
    if line:
        basket_options = (
            f"--layout basket --header-line {line}, or --layout onehot. "
            "If there is no header, pass --header-line 0: columns are then named 1, 2 and so on"
        )
    return report.refusal(
        f"{cause}. Its columns are {_listed(row)}. "
        f"For one item a row, pass {item_options}. For one basket a row, pass {basket_options}"
    )


def _guess_column(header: Sequence[str], words: set[str]) -> str | None:
    """Return the first column name that has one of the words, quoted for a shell."""
    return next((shlex.quote(name) for name in header if shapes.words_in(name) & words), None)


def _listed(header: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in header[:_COLUMNS_SHOWN])
    return f"{shown} and {len(header) - _COLUMNS_SHOWN:,} more" if len(header) > _COLUMNS_SHOWN else shown
