"""Guesses the options for each kind of table, from the columns that `roles.py` chooses.

A guess need not be right: `trials.py` tries it before it is offered.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fifg_stream.model.columns import SEGMENT, TIME
from fifg_stream.parsing.quantities import is_ticked
from fifg_stream.readers.settings import DAY_KEY, NO_SEPARATOR, ColumnNames, Layout, ReadSettings
from fifg_stream.readers.suggestions.basket_rows import basket_rows
from fifg_stream.readers.suggestions.roles import Roles
from fifg_stream.readers.suggestions.sample import SampleColumn, columns_of, header_row
from fifg_stream.readers.tables import column_names as names
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.list_signs import bracketed_lists, likely_separator
from fifg_stream.readers.tables.plan import Head
from fifg_stream.readers.tables.totals import may_be_total, without_totals


def guesses(head: Head, given: ReadSettings) -> Iterator[list[ReadSettings]]:
    """Yield the guesses for each kind of table, from the kind with the plainest signs to that with the least."""
    head = without_totals(head)
    base = replace(given, layout=None, columns=ColumnNames())
    top = header_row(head, given.header_line)
    header, body = (None, head.rows) if top is None else (head.rows[top], head.rows[top + 1 :])
    if body and (head.has_names or names.has_header_words(header or ()) or shapes.has_columns(body) or len(body) < 2):
        columns = columns_of(header, body)
        roles = Roles(columns, given)
        in_columns = replace(base, header_line=0) if top is None else base
        row_key = roles.row_key()
        yield _lists(roles, in_columns, are_whole_baskets=bool(row_key and len(row_key.values) == len(row_key.cells)))
        yield _onehot(columns, roles, replace(in_columns, header_line=head.lines[top]) if top else in_columns)
        yield _item_rows(roles, in_columns)
        yield _lists(roles, in_columns, are_whole_baskets=True, has_any_name=True)
    if given.columns.item is None:
        yield [_after_fields(Roles(fields, base), settings) for fields, settings in basket_rows(head, base)]


def _item_rows(roles: Roles, base: ReadSettings) -> list[ReadSettings]:
    """Return the guesses with one item in each row. A customer's basket is what they bought on one day."""
    found: list[ReadSettings] = []
    for key in roles.keys()[:3]:
        by_day = [DAY_KEY] if roles.times and key[0].is_named(names.CUSTOMER_NAMES) else []
        for item in roles.items(key[0])[: 1 if found else 2]:
            columns = ColumnNames(
                basket=(*(column.name for column in key), *by_day),
                item=item.name,
                quantity=_name(roles.quantity()),
                name=_name(roles.product_name(item, key[0])),
                **_time_and_shop(roles, key[0]),
            )
            found.append(replace(base, columns=columns))
    return found


def _lists(
    roles: Roles, base: ReadSettings, *, are_whole_baskets: bool, has_any_name: bool = False
) -> list[ReadSettings]:
    """Return the guesses with a list of items in each row, in a column that is named for them unless `has_any_name`."""
    key = roles.row_key()
    texts = [c for c in roles.columns if c not in roles.times and not (c.are_numbers and len(roles.columns) > 2)]
    texts = [column for column in texts if not column.is_named([*names.NOT_LIST_NAMES, *names.RECEIPT_NAMES])]
    found = []
    for column in roles.columns:
        is_named = column.is_named(names.LIST_NAMES)
        if not (is_named or (has_any_name and column in texts)):
            continue
        is_plural = is_named and column.name.lower().rstrip(")").endswith(("s", "list"))
        is_lenient = is_plural or (are_whole_baskets and (is_named or texts == [column]))
        separator = base.item_separator or likely_separator(column.cells, are_whole_baskets=is_lenient)
        columns = ColumnNames((key.name,) if key and key is not column else (), column.name, **_time_and_shop(roles))
        if bracketed_lists(column.cells):
            found.append(replace(base, columns=columns))
        elif separator and separator != NO_SEPARATOR and any(separator in value for value in column.values):
            found.append(replace(base, columns=columns, item_separator=separator))
    return found


def _onehot(columns: list[SampleColumn], roles: Roles, base: ReadSettings) -> list[ReadSettings]:
    """Return the guess with a column for each item, if most columns are such and many of their cells are false."""
    first = columns[0]
    totals = {column.name for column in columns if may_be_total(column.name)}
    named = [column for column in columns if column.name and column.name not in totals]
    used = [column for column in (*roles.times, roles.shop()) if column and not column.are_flags]
    fields = {c for c in named if c in used or not _holds_ticks(c) or (c is first and _holds_row_ids(c))}
    items = [column for column in named if column not in fields]
    n_with_false = sum(not all(map(is_ticked, {*column.cells})) for column in items)
    n_named_as_fields = sum(names.has_header_words([column.name]) for column in items)
    if len(items) < 2 or 2 * n_with_false < len(items) or 2 * n_named_as_fields >= len(items):
        return []
    # A few flags beside other facts, as in `member,replied,region`, are a survey.
    has_other_facts = fields - {first, *used} or (fields and first not in fields and not roles.times)
    if has_other_facts and len(items) < 4 * len(fields):
        return []
    is_key = first in fields - {*used} and (first.is_named(names.RECEIPT_NAMES) or len(first.values) < len(first.cells))
    ignored = [c.name for c in named if c in fields and c not in used and not (c is first and is_key)]
    chosen = ColumnNames((first.name,) if is_key else (), ignore=tuple(ignored), **_time_and_shop(Roles(used, base)))
    return [replace(base, columns=chosen, layout=Layout.ONEHOT)]


def _holds_ticks(column: SampleColumn) -> bool:
    """Return whether a column could be an item's in a one-hot table."""
    is_field = names.is_id_name(column.name) or column.is_named(names.DETAIL_NAMES)
    return not column.values or column.are_flags or (column.are_numbers and not is_field)


def _holds_row_ids(column: SampleColumn) -> bool:
    return column.name == "Row Labels" or shapes.is_index(column.name, column.cells, in_onehot=True)


def _after_fields(fields: Roles, base: ReadSettings) -> ReadSettings:
    """Return the guess in which some columns describe the basket that the rest of each row lists."""
    key = fields.row_key()
    unused = tuple(column.name for column in fields.columns if column not in (key, fields.shop(), *fields.times))
    return replace(base, columns=ColumnNames((key.name,) if key else (), ignore=unused, **_time_and_shop(fields)))


def _time_and_shop(roles: Roles, key: SampleColumn | None = None) -> dict[str, Any]:
    """Return the arguments of `ColumnNames` for the time and the shop."""
    time, second_time, *_ = *map(_name, roles.times), None, None
    by_role = {TIME: time, SEGMENT: _name(roles.shop(key))}
    return {"basket_columns": {role: name for role, name in by_role.items() if name}, "second_time": second_time}


def _name(column: SampleColumn | None) -> str | None:
    return column.name if column else None
