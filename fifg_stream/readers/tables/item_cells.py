"""Decides whether the cells that are to be mined hold one item each or a list, and refuses those that hold neither."""

from dataclasses import replace
from itertools import pairwise

from fifg_stream.parsing.quantities import is_sale
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import NO_SEPARATOR, Layout, ReadSettings
from fifg_stream.readers.tables import shapes
from fifg_stream.readers.tables.cell_lists import START_OF_LIST, CellLists
from fifg_stream.readers.tables.list_signs import bracketed_lists, likely_separator, with_quantities
from fifg_stream.readers.tables.plan import Head, Plan

_MISSING = {"NA", "N/A", "#N/A", "NULL", "null", "NaN", "nan", "None", "<NA>", "\\N"}
_COLUMNS_CHECKED = 200


def known_lists(cells: list[str], settings: ReadSettings) -> CellLists | None:
    """Return how to split a column's cells, if their brackets or --item-separator say that they are lists."""
    if settings.item_separator == NO_SEPARATOR:
        return None
    given = CellLists(settings.item_separator) if settings.item_separator else None
    lists = bracketed_lists(cells, settings.item_separator) or given
    return with_quantities(lists, cells) if lists else None


def with_item_cells(plan: Plan, head: Head, settings: ReadSettings, report: ReadReport) -> Plan:
    """Return the plan with the way to split its cells. Raise `InputError` if they are not items or lists."""
    if plan.layout is Layout.ONEHOT:
        return plan
    body = head.body(plan.first_line)
    columns = [shapes.column(body, c) for c in plan.item_columns[:_COLUMNS_CHECKED]]
    is_typed = not head.list_columns.isdisjoint(plan.item_columns)
    lists = None if is_typed else next(filter(None, (known_lists(cells, settings) for cells in columns)), None)
    if is_typed or lists:
        if plan.quantity is not None or plan.name is not None:
            raise report.unclear("its items are in lists, which take no --quantity-column or --name-column")
        if lists and lists.item_key:
            report.note(f"The items are the {lists.item_key!r} of each object in the lists.")
        if lists and lists.with_quantity:
            report.note("The numbers beside the items in the lists were taken for their quantities.")
        return replace(plan, layout=Layout.BASKET, lists=lists)
    if settings.item_separator != NO_SEPARATOR:
        if len(columns) == 1 and not any(any(row[len(plan.header) :]) for row in body):
            _refuse_lists(columns[0], plan, body, settings, report)
        _refuse_parts_of_lists([cell for cells in columns for cell in cells], body, report)
    if plan.layout is Layout.ITEM or len(columns) == 1:
        return plan
    _refuse_other_values(columns, plan, report)
    padding = _padding(columns)
    if padding:
        report.note(f"{padding!r} at the end of a row was taken for padding, and not for an item.")
    return replace(plan, padding=padding)


def _refuse_other_values(columns: list[list[str]], plan: Plan, report: ReadReport) -> None:
    """Raise `InputError` if the rows of baskets have flags or quantities among their items."""
    are_numbers = [all(map(str.isdecimal, filter(None, cells))) for cells in columns]
    for number, cells, is_numbers in zip(plan.item_columns, columns, are_numbers, strict=False):
        if all(cells) and shapes.is_yes_and_no(cells) and not (is_numbers and shapes.are_numbered(plan.header)):
            raise report.unclear(f"the column {plan.header[number]!r} holds true and false, which are not items")
    if len(columns) > 3 and all(are_numbers[1::2]) and not any(are_numbers[::2]) and any(columns[3]):
        raise report.refusal("every second cell is a number, as in tea,2,jam,1: pass --ignore-column for each of them")


def _padding(columns: list[list[str]]) -> str | None:
    """Return the word for a missing value, if one fills up many rows to the same length and is nowhere else."""
    word = next((cell for cell in columns[-1] if cell in _MISSING), None)
    is_only_at_ends = word not in columns[0] and all(
        second == word
        for left, right in pairwise(columns)
        for first, second in zip(left, right, strict=True)
        if first == word
    )
    is_frequent = 10 * columns[-1].count(word or "") >= 3 * len(columns[-1])
    return word if is_only_at_ends and is_frequent and all(columns[-1]) else None


def _refuse_lists(cells: list[str], plan: Plan, body: shapes.Rows, settings: ReadSettings, report: ReadReport) -> None:
    """Raise `InputError` if the one column of items seems to hold lists."""
    keys = set(zip(*(shapes.column(body, c) for c in plan.keys), strict=True))
    separator = likely_separator(cells, are_whole_baskets=not keys or 10 * len(keys) > 9 * len(body))
    if separator:
        example = next(cell for cell in cells if separator in cell)
        raise report.unclear(
            f"cells such as {example[:40]!r} seem to be lists: pass the --item-separator that is between their items, "
            f"or --item-separator {NO_SEPARATOR} if each is one item",
            replace(settings.with_columns(quantity=None, name=None), item_separator=separator),
        )


def _refuse_parts_of_lists(cells: list[str], body: shapes.Rows, report: ReadReport) -> None:
    """Raise `InputError` at a list that the delimiter has cut up, and at Orange's way to write a quantity."""
    labels = dict.fromkeys(cells)
    advice = f"If it is really one item, pass --item-separator {NO_SEPARATOR}"
    has_end = any(cell.endswith(("]", "}", "')", '")')) and not {*"[{("} & {*cell} for row in body for cell in row)
    for label in labels:
        if has_end and START_OF_LIST.fullmatch(label):
            raise report.refusal(f"{label[:40]!r} is only the start of a list, which needs quotes around it. {advice}")
        item, _, quantity = label.rpartition("=")
        if item.strip() and item.strip() in labels and is_sale(quantity.strip()):
            raise report.refusal(f"{label[:40]!r} is an item with its quantity, a form that is not read. {advice}")
