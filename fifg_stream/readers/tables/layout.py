"""Works out which row of a table is its header, and what each column is for.

Where either is not plain, the table is refused, and `suggestions/` looks for the options that would settle it. In the
examples, a slash separates rows.
"""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from fifg_stream.errors import InputError
from fifg_stream.parsing.quantities import NO
from fifg_stream.readers.read_report import HEADER, TITLE, ReadReport
from fifg_stream.readers.settings import DAY_KEY, ColumnNames, Layout, ReadSettings
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.cell_lists import split_rows
from fifg_stream.readers.tables.column_names import (
    ITEM_NAMES,
    QUANTITY_WORDS,
    has_header_words,
    is_header_row,
    is_id_name,
    is_named,
    words_in,
)
from fifg_stream.readers.tables.date_columns import with_date_columns
from fifg_stream.readers.tables.item_cells import known_lists, with_item_cells
from fifg_stream.readers.tables.plan import MAX_COLUMNS, Head, Plan, find_column
from fifg_stream.readers.tables.reused_keys import refuse_keys_of_several_tills
from fifg_stream.readers.tables.totals import may_be_total, total_columns, with_margin, without_totals

_COLUMNS_SHOWN = 30
_NAME_COLUMNS = "options must say what its columns are for"


def make_plan(head: Head, settings: ReadSettings, report: ReadReport) -> Plan:
    """Return the plan for a table whose head has at least one row. Raise `InputError` if the layout is not plain."""
    head = without_totals(head)
    plan = _plan_columns(head, settings, report)
    if not plan.item_columns:
        raise report.unclear("no column is left to hold items")
    plan = replace(plan, is_ragged=plan.layout is Layout.BASKET)
    plan = with_item_cells(plan, head, settings, report)
    if plan.layout is Layout.ITEM:
        _check_item_rows(plan, report)
    plan = with_date_columns(plan, head, settings, report)
    refuse_keys_of_several_tills(plan, head, settings, report)
    return with_margin(plan, head)


def _plan_columns(head: Head, settings: ReadSettings, report: ReadReport) -> Plan:
    """Return a plan that has the header, the layout, and the columns that hold items."""
    top = _find_header(head, settings, report)
    if top is None:
        numbers = [str(c + 1) for c in range(min(max(map(len, head.rows)), MAX_COLUMNS))]
        plan = Plan(numbers, head.lines[0], has_header=False)
    else:
        report.skip(TITLE, head.lines[:top])
        plan = Plan(head.rows[top], head.lines[top] + 1)
    if len(plan.header) > MAX_COLUMNS:
        raise report.refusal(f"it has {len(plan.header):,} columns, and the limit is {MAX_COLUMNS:,}")
    plan = _with_named_columns(plan, settings.columns, report)
    if settings.columns.item is not None:
        return plan

    # A single column of lists has the items.
    list_columns = [c for c in plan.item_columns if c in head.list_columns]
    if len(list_columns) == 1:
        return replace(plan, layout=Layout.BASKET, item_columns=list_columns)
    # With no header, each row lists a basket: `tea,jam / tea`. A plan with no columns of items is refused later.
    if (top is None and settings.layout is not Layout.ONEHOT) or not plan.item_columns:
        return replace(plan, layout=Layout.BASKET)
    body = head.body(plan.first_line)
    if len(plan.item_columns) == 1 and known_lists(shapes.column(body, plan.item_columns[0]), settings):
        return replace(plan, layout=Layout.BASKET)

    by_row = _plan_for_basket_rows(plan, body, settings.layout)
    if by_row is None and settings.layout:
        first = shlex.quote(plan.header[plan.item_columns[0]])
        raise report.unclear(f"{first} does not seem to hold items: pass it as --basket-column or --ignore-column")
    if by_row is None:
        raise _unclear(plan.header, report, _NAME_COLUMNS)
    for number in plan.item_columns:
        if may_be_total(plan.header[number]) and number not in (*by_row.item_columns, by_row.index):
            report.note(f"The column {plan.header[number]!r} was taken for totals, and not for an item.")
    if by_row.index is not None and is_named(plan.header[by_row.index], ITEM_NAMES[:-1]):
        raise report.refusal("it has a row for each product: swap its rows and columns, so that a row is a basket")
    if by_row.index is not None and plan.header[by_row.index]:
        report.note(f"The column {plan.header[by_row.index]!r} was taken to number the rows, and not for items.")
    if by_row.layout is Layout.BASKET and top is not None and not (head.has_names or settings.header_line):
        report.skip(HEADER, [head.lines[top]])  # it was a guess, and the row could have been a basket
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
    _check_rows_are_baskets(head, settings, report)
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
                raise _unclear(header, report, f"{report.unit} {head.lines[top]} may be a header")
            if shapes.width(header) == widest:  # no row under a full one can be the header
                break
    return None


def _check_rows_are_baskets(head: Head, settings: ReadSettings, report: ReadReport) -> None:
    """Raise `InputError` unless each row of a table with no known header can safely be taken as a list of items.

    `Monday / tea,jam / tea` may begin with a title, and `1,tea / 1,jam / 2,tea` seems to be in columns.
    """
    rows = head.rows
    lists = known_lists(shapes.column(rows, 0), settings) if max(map(shapes.width, rows)) == 1 else None
    if lists:
        rows = split_rows(shapes.column(rows, 0), lists)
    top = next((n for n, row in enumerate(rows[: shapes.MAX_TITLE_ROWS]) if is_header_row(row[: shapes.width(row)])), 0)
    if top or shapes.first_row_is_odd(rows):
        # The message names the last of the odd rows, since titles come before a header.
        while top < shapes.likely_header(rows) and rows[top][0] and shapes.first_row_is_odd(rows[top + 1 :]):
            top += 1
        is_over_columns = len(rows) > top + 3 and shapes.has_columns(rows[top + 1 :])
        if is_over_columns or sum(has_header_words([cell]) for cell in rows[top]) > 1:
            raise _unclear(rows[top], report, _NAME_COLUMNS)
        raise _unclear(rows[top], report, f"{report.unit} {head.lines[top]} may be a header or a title")
    if not (settings.layout or lists) and shapes.has_columns(rows):
        raise _unclear(rows[0], report, "its rows seem to be in columns")


def _with_named_columns(plan: Plan, given: ColumnNames, report: ReadReport) -> Plan:
    """Return the plan with the columns that the user named. Without --item-column, all the others hold items."""
    numbers: dict[str | None, int] = {}
    for name in given.named:
        found = find_column(plan.header, name)
        if len(found) != 1:
            cause = "several columns are" if found else "no column is"
            raise report.unclear(f"{cause} named {name!r}: it has {_listed(plan.header)}")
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
        clock=numbers.get(given.second_time),
        quantity=numbers.get(given.quantity),
        name=numbers.get(given.name),
    )


def _check_item_rows(plan: Plan, report: ReadReport) -> None:
    """Raise `InputError` if a table with one item in each row has no key. Point out quantities that are not used."""
    if not plan.keys:
        raise _unclear(plan.header, report, "--item-column needs --basket-column, to say which rows go together")
    quantity = next((name for name in plan.header if words_in(name) & QUANTITY_WORDS), None)
    if quantity and plan.quantity is None:
        report.note(f"Returns count as sales, unless you pass --quantity-column {shlex.quote(quantity)}.")


def _plan_for_basket_rows(plan: Plan, body: shapes.Rows, given: Layout | None) -> Plan | None:
    """Return a plan with one basket in each row, or None unless the columns or the given layout plainly say so.

    A given layout is trusted, unless the first column is named as an id and repeats a value: `order,tea / 7,1 / 7,0`.
    """
    named = [c for c in plan.item_columns if plan.header[c]]
    if not named:
        return None
    first = plan.item_columns[0]
    is_title = sum(map(bool, plan.header)) == 1  # one name over all the rows says nothing about their first cells
    for layout in [given] if given else [Layout.ONEHOT, Layout.BASKET]:
        has_index = _begins_with_index(plan, body, layout)
        index = first if has_index and not (is_title and plan.header[0] and not shapes.are_row_ids(body)) else None
        columns = [c for c in named if c != index]
        if layout is Layout.ONEHOT:
            columns = sorted(set(columns) - set(total_columns(plan.header, body, columns)))
        is_trusted = given and (index is not None or is_title or not is_id_name(plan.header[first]))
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


def _unclear(row: Sequence[str], report: ReadReport, cause: str) -> InputError:
    """Return an error that lists a row's cells as the columns."""
    error = report.unclear(f"{cause}. Its columns are {_listed(row)}")
    error.advice = (
        "No options were found that read it as sales. For one item a row, pass --basket-column and --item-column. "
        "For one basket a row, pass --layout basket or onehot, and --header-line N, or 0 if there is no header"
    )
    return error


def _listed(header: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in header[:_COLUMNS_SHOWN])
    return f"{shown} and {len(header) - _COLUMNS_SHOWN:,} more" if len(header) > _COLUMNS_SHOWN else shown
