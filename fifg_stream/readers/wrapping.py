"""Works out whether each JSON value of an input is one record, or is a page that holds a list of records.

An order with several shipments has the same shape as a page with several orders. So a value that can be read as one
record is taken for a page only if the list's key, or the path of the receipts' ids, says that it is one.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from fifg_stream.parsing.settings import FieldCondition, FieldPaths
from fifg_stream.records.paths import MISSING, FieldPath, from_json_text
from fifg_stream.text import first_few

Keys = tuple[str, ...]

_MOST_KEYS = 10  # a list that lies deeper than this is not looked at
_PACKED = ("baskets",)
_PAGE_KEYS = {"orders", "receipts", "transactions", "sales", "baskets", "invoices", "purchases", "carts"}
_PAGE_KEYS |= {"data", "results", "records"}
_AS_ONE = "If it is all one basket, pass --input-format jsonl"


class Wrapping(NamedTuple):
    """Where an input's values have their records, and the paths within each record."""

    keys: Keys | None  # those that lead to the list: none for a bare array, and None if each value is itself a record
    fields: FieldPaths
    doubt: str = ""  # the cause for refusing the input, should it turn out to have only one value


class UnclearWrapping(Exception):
    """The records are in a list, but cannot be read by the given paths. The only argument is the cause."""


def find_wrapping(values: list[Any], fields: FieldPaths, *, is_whole: bool = False) -> Wrapping:
    """Return how to read an input that begins with these decoded values. With `is_whole`, it has just the one."""
    if type(values[0]) is not list:
        return _in_objects(values, fields, is_whole)
    elements = _elements(values)
    first = next((element for element in elements if element is not None), None)
    if type(first) is dict and (inner := _in_objects(elements, fields, is_whole=False)).keys:
        return inner  # an array of pages
    if fields.lines or fields.envelope or type(first) is list or (is_whole and fields.items and not elements):
        return Wrapping((), fields)
    if type(first) is not dict:
        return Wrapping(None, fields)
    path = FieldPath(fields.items or "items")
    # If no element has the items, the first is then refused with the reason.
    if not fields.items or _are_baskets(elements, path) or not any(_has_items(element, path) for element in elements):
        return Wrapping((), fields)
    if len(elements) == 1 or _count_ids(elements, fields) == 1:
        return Wrapping(None, fields)
    advice = "If they are lines of receipts, pass --lines and --id-field"
    return Wrapping(None, fields, f"it is one array, whose records have one {path} each. {advice}. {_AS_ONE}")


def likely_records(values: list[Any], *, is_whole: bool) -> tuple[list[Any], str]:
    """Return what seem to be the records in some values of unknown shape, and what their paths must begin with."""
    if type(values[0]) is list and any(type(element) in (dict, list) for element in _elements(values)):
        values, is_whole = _elements(values), False
    lists = {keys: found for keys, found in _lists_in(values).items() if any(type(each) is dict for each in found)}
    pages = [keys for keys, found in lists.items() if _is_page_key(keys) or (is_whole and _lists_in(found))]
    if not pages:
        return values, ""
    keys = max(pages, key=lambda keys: (_is_page_key(keys), len(lists[keys])))
    return lists[keys], f"{'.'.join(keys)}." if len(lists) > 1 and _is_page_key(keys) else ""


def every_path(fields: FieldPaths) -> list[str]:
    """Return the paths that the user gave, including those of conditions."""
    return [*fields.given.values(), *(condition.path for _, condition in fields.conditions)]


def _in_objects(values: list[Any], fields: FieldPaths, is_whole: bool) -> Wrapping:
    """Return how to read values that are objects."""
    as_they_are = Wrapping(None, fields)
    if fields.envelope:
        return as_they_are
    lists = _lists_in(values)
    path = FieldPath(fields.items or "items")
    if any(_has_items(value, path) for value in values):
        keys = next((keys for keys in lists if keys == tuple(path.keys[: len(keys)])), None)
        has_several_ids = any(_count_ids([value], fields) > 1 for value in values)
        is_passed_through = keys != tuple(path.keys)
        return _on_the_path(keys, lists[keys], fields, has_several_ids) if keys and is_passed_through else as_they_are
    is_event = any(FieldPath(condition.path).found(value) for _, condition in fields.conditions for value in values)
    if is_event or (_PACKED in lists and not is_whole):
        return as_they_are
    pages = [keys for keys, found in lists.items() if _are_records(found, path, fields)]
    if not (pages or fields.items or any(type(value) is dict and "columns" in value for value in values)):
        # Under any other key, lists may as well be pairs of an item and its quantity. With "columns", they are rows.
        pages = [keys for keys, found in lists.items() if _is_page_key(keys) and list in map(type, found)]
    pages = pages or [keys for keys, found in lists.items() if _is_page_key(keys) and not found][:1]
    if len(pages) > 1:
        names = [".".join(keys) for keys in sorted(pages, key=_is_page_key, reverse=True)]
        raise UnclearWrapping(
            f"it has records under several keys ({first_few(map(repr, names))}): "
            f"begin every path with the one to read, as in --items-field {names[0]}.{path.text}"
        )
    return Wrapping(pages[0], fields) if pages else as_they_are


def _on_the_path(keys: Keys, elements: list[Any], fields: FieldPaths, has_several_ids: bool) -> Wrapping:
    """Return how to read objects in which the items' path passes through a list, which is at `keys`."""
    prefix = f"{'.'.join(keys)}."
    outside = [path for path in every_path(fields) if not path.startswith(prefix)]
    within = _without_prefix(fields, prefix)
    are_records = _are_records(elements, FieldPath(within.items or "items"), within)
    if fields.id in outside or (elements and not are_records):
        return Wrapping(None, fields)
    if _is_page_key(keys) or has_several_ids or (fields.lines and not outside):
        if outside:
            raise UnclearWrapping(
                f"its records seem to be under {prefix[:-1]!r}, so every path must begin with that, but "
                f"{outside[0]!r} does not. If the whole object is one receipt, give --id-field the path of its id"
            )
        return Wrapping(keys, within)
    if len(elements) < 2 or outside or fields.id:
        return Wrapping(None, fields)
    advice = f"If each is a basket, leave {prefix!r} out of the paths, as in --items-field {within.items}"
    cause = f"it is one object, with several lists of items under {prefix[:-1]!r}"
    return Wrapping(None, fields, f"{cause}. {advice}. {_AS_ONE}")


def _without_prefix(fields: FieldPaths, prefix: str) -> FieldPaths:
    def cut(path: str | None) -> str | None:
        return path and path.removeprefix(prefix)

    def cut_all(conditions: tuple[FieldCondition, ...]) -> tuple[FieldCondition, ...]:
        return tuple(FieldCondition(path.removeprefix(prefix), value) for path, value in conditions)

    return replace(
        fields,
        items=cut(fields.items),
        quantity=cut(fields.quantity),
        id=cut(fields.id),
        columns={name: path.removeprefix(prefix) for name, path in fields.columns.items()},
        only=cut_all(fields.only),
        delete_when=cut_all(fields.delete_when),
    )


def _is_page_key(keys: Keys) -> bool:
    return keys[-1].lower() in _PAGE_KEYS


def _elements(values: list[Any]) -> list[Any]:
    return [element for value in values if type(value) is list for element in value]


def _lists_in(values: list[Any]) -> dict[Keys, list[Any]]:
    """Return the lists that objects have outside any other list, by their keys. Those at the same keys are joined."""

    def lists_at(keys: Keys, value: Any) -> Iterator[tuple[Keys, list[Any]]]:
        if type(value) is dict and len(keys) < _MOST_KEYS:
            for key, member in value.items():
                yield from lists_at((*keys, str(key)), member)
        elif type(value) is list and keys:
            yield keys, value

    joined: dict[Keys, list[Any]] = {}
    for value in values:
        for keys, elements in lists_at((), value):
            joined.setdefault(keys, []).extend(elements)
    return joined


def _are_records(elements: list[Any], path: FieldPath, fields: FieldPaths) -> bool:
    """Return whether the elements of a list can be read as records, each on its own."""
    if fields.lines:
        return _count_ids(elements, fields) > 0 and any(_has_items(element, path) for element in elements)
    return _are_baskets(elements, path)


def _are_baskets(elements: list[Any], path: FieldPath) -> bool:
    """Return whether most of the elements that have items have a list of them."""
    has_list = [_meets_list(element, path) for element in elements if _has_items(element, path)]
    return 2 * sum(has_list) > len(has_list)


def _has_items(value: Any, path: FieldPath) -> bool:
    """Return whether a path leads to what may be an item, or to an empty list."""
    found = path.values(value)
    return not found or any(each is not MISSING and each is not None and type(each) is not dict for each in found)


def _meets_list(value: Any, path: FieldPath) -> bool:
    for key in path.keys:
        if type(value) is dict:
            value = from_json_text(value.get(key))
    return type(value) is list


def _count_ids(elements: list[Any], fields: FieldPaths) -> int:
    return len(set(map(str, FieldPath(fields.id).found(elements)))) if fields.id else 0
