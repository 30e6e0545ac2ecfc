"""Converts Python lists to baskets, and itemsets to Python tuples.

Reading and making Python objects is most of the time that `fifg.mine(lists).to_list(ordered=False)` takes. So these
kernels keep the interpreter's lock and call CPython's stable C API, to which an object is its address, or `id`.

The best library ways make that whole call slower, in the cases of `benchmarks/mining.py` that use public data:

- In place of `from_lists`, pyarrow takes 1.6 times as long (geometric mean; up to 4.1), and plain Python 1.9 times.
- In place of `to_lists`, numpy's object arrays take 2.1 times as long where there are over 200,000 itemsets (geometric
  mean; up to 3.3). Small results take the same time either way.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import date, time
from decimal import Decimal
from enum import Enum
from itertools import count
from typing import Any
from uuid import UUID

import numpy as np
from numba.types import ExternalFunction, intc, intp, void

from fifg_stream.errors import InputError
from fifg_stream.mining.itemsets import NO_ITEM, ItemsetArray
from fifg_stream.model.arrays import Floats, Ids, Longs, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.labels import LabelEncoder, Labels
from fifg_stream.model.limits import as_basket_sets
from fifg_stream.records.values import as_plain
from fifg_stream.runtime.jit import gil_kernel, unsigned
from fifg_stream.text import label_of, plain_labels

WRITTEN_AS_TEXT = (Decimal, UUID, date, time, np.datetime64, Enum)  # values that are labels by what `as_plain` gives
MATRIX_ADVICE = "If each column is a product, give a frame with their names: pandas.DataFrame(matrix, columns=products)"
ZEROS_AND_ONES = f"it is a matrix of 0 and 1. {MATRIX_ADVICE}. If 0 and 1 are the items, give each basket as a set"

_CACHE_SLOTS = 1 << 14
_BOOLEANS = (True, False, np.True_, np.False_)  # each is the only one of its kind, and a dict takes it for 1 or 0

# A function that returns an object returns 0 if it fails. The two SetItem functions take over the caller's reference.
PyList_GetItem = ExternalFunction("PyList_GetItem", intp(intp, intp))
PyList_SetItem = ExternalFunction("PyList_SetItem", intc(intp, intp, intp))
PyTuple_New = ExternalFunction("PyTuple_New", intp(intp))
PyTuple_SetItem = ExternalFunction("PyTuple_SetItem", intc(intp, intp, intp))
PyObject_GetItem = ExternalFunction("PyObject_GetItem", intp(intp, intp))
PySequence_Concat = ExternalFunction("PySequence_Concat", intp(intp, intp))
PyLong_AsSsize_t = ExternalFunction("PyLong_AsSsize_t", intp(intp))
PyLong_FromSsize_t = ExternalFunction("PyLong_FromSsize_t", intp(intp))
Py_IncRef = ExternalFunction("Py_IncRef", void(intp))
Py_DecRef = ExternalFunction("Py_DecRef", void(intp))
PyErr_Clear = ExternalFunction("PyErr_Clear", void())


def from_lists(baskets: Sequence[Iterable[Any]], first: int = 0) -> Baskets:
    """Return a batch with a basket for each list of items. Messages number the baskets from `first`."""
    lists: list[Any] = list(baskets)
    basket_types = set(map(type, lists))
    for kind in basket_types:
        if issubclass(kind, str | bytes) or not issubclass(kind, Iterable):
            raise InputError(
                f"basket {first + list(map(type, lists)).index(kind)} is {kind.__name__}, not a list of items"
            )
    if basket_types != {list}:
        lists = list(map(list, lists))
    offsets = offsets_of(np.fromiter(map(len, lists), np.int64, len(lists)))
    ids = np.empty(offsets[-1], np.int32)
    item_ids = defaultdict[Hashable, int](count().__next__)  # the kernel needs a bare dict, whose keys need not be text
    failed = _encode_items(id(lists), id(item_ids), np.array(list(map(id, _BOOLEANS))), offsets, ids)
    if failed >= 0:
        raise _bad_item(lists[failed], first + failed) or InputError(f"basket {first + failed} cannot be read")
    try:
        listed = _as_labels(list(item_ids), ids)
    except InputError:
        raise next(filter(None, map(_bad_item, lists, count(first)))) from None
    if first == 0 and basket_types.isdisjoint((set, frozenset)) and _is_one_hot(offsets, listed.names):
        raise InputError(f"the data is not lists of items: {ZEROS_AND_ONES}")
    try:
        offsets, items, problems = as_basket_sets(offsets, listed)
    except UnicodeError:
        raise InputError("an item is not valid Unicode") from None
    if problems:
        raise InputError(f"basket {first + min(problems)}: {problems[min(problems)]}")
    return Baskets.numbered(offsets, items)


def to_lists(itemsets: ItemsetArray, items: Sequence[str]) -> list[tuple[tuple[str, ...], int]]:
    """Return each itemset as a tuple of labels, paired with its count. `items` has the label of each item id."""
    pairs: list[Any] = [None] * len(itemsets)
    singles = list(zip(items))
    addresses = np.fromiter(map(id, singles), np.int64, len(singles))
    if not _make_pairs(itemsets.items, itemsets.values, addresses, id(()), id(pairs)):
        raise MemoryError
    return pairs


def is_missing(value: object) -> bool:
    """Return whether a value is pandas' NA or NaT, which are recognised without importing pandas."""
    return type(value).__name__ in ("NAType", "NaTType")


def _bad_item(basket: list[Any], number: int) -> InputError | None:
    """Return the error for the first value in a basket that cannot be an item, if it has one."""
    for item in basket:
        if isinstance(item, bool | np.bool_):
            return InputError(f"basket {number}: an item is text or a number, not {item}. {MATRIX_ADVICE}")
        try:
            _label(item)
        except InputError as error:
            return InputError(f"basket {number}: {error}")
    return None


def _is_one_hot(offsets: Longs, labels: Sequence[str]) -> bool:
    """Return whether lists seem to be the rows of a matrix of 0 and 1, given the labels of what they hold."""
    if not 0 < len(labels) <= 2 or not {*labels} <= {"0", "1"}:
        return False
    widths = np.diff(offsets)
    if len(widths) == 1:  # a stream may well give a lone basket such as [0, 1] or [1, 1, 1]
        return len(labels) == 2 < widths[0]
    return bool(widths.min() == widths.max() > 1)


def _label(item: Any) -> str:
    if isinstance(item, WRITTEN_AS_TEXT) and not isinstance(item, str | int):
        return "" if is_missing(item) else str(as_plain(item))
    return label_of(item)


def _as_labels(items: list[Any], ids: Ids) -> Labels:
    """Turn distinct Python objects into labels. 7, "7" and "7.0" become one, and a missing value gets the id -1."""
    item_types = set(map(type, items))
    if item_types == {int}:
        return Labels(list(map(str, items)), ids)
    has_others = any(issubclass(kind, WRITTEN_AS_TEXT) for kind in item_types)
    labels = plain_labels(list(map(str.strip if item_types == {str} else _label if has_others else label_of, items)))
    if len({"", *labels}) > len(labels):  # none is blank, and no two are the same
        return Labels(labels, ids)
    encoder = LabelEncoder()
    new_ids = encoder.encode(["", *labels])[1:] - 1
    return Labels(encoder.labels[1:], new_ids[ids])


@gil_kernel
def _encode_items(lists: int, item_ids: int, refused: Longs, offsets: Longs, ids: Ids) -> int:
    """Fill `ids[offsets[b]:offsets[b + 1]]` with the ids of basket b's items, which are looked up in a dict.

    `lists` is the address of a list of lists, and `item_ids` that of the dict. Returns the basket at which Python
    raised an exception or an item has one of the four addresses in `refused`, or -1. Most lists hold the same few
    objects again and again, so ids are cached by address.
    """
    cache = np.zeros((_CACHE_SLOTS, 2), np.int64)  # each slot has an object's address and its id
    first, second, third, fourth = refused
    for b in range(len(offsets) - 1):
        basket = PyList_GetItem(lists, b)
        for j in range(offsets[b + 1] - offsets[b]):
            item = PyList_GetItem(basket, j)
            slot = unsigned(((item >> 4) ^ (item >> 18)) & (_CACHE_SLOTS - 1))
            if cache[slot, 0] != item or not item:
                is_refused = (item == first) | (item == second) | (item == third) | (item == fourth)
                item_id = PyObject_GetItem(item_ids, item) if item and not is_refused else 0
                if not item_id:
                    PyErr_Clear()
                    return b
                cache[slot, 0], cache[slot, 1] = item, PyLong_AsSsize_t(item_id)
                Py_DecRef(item_id)
            ids[unsigned(offsets[b] + j)] = cache[slot, 1]
    return -1


@gil_kernel
def _make_pairs(rows: Ids, counts: Floats, singles: Longs, empty_tuple: int, pairs: int) -> bool:
    """Fill the list at the address `pairs` with a (tuple of labels, count) for each row. Return False if out of memory.

    Each of `rows` is an itemset's ids, padded with `NO_ITEM`. `singles[i]` is the address of a tuple that holds only
    item i's label. A row usually begins as the row before it does, so its tuple is made by extending a known prefix.
    """
    prefixes = np.zeros(rows.shape[1] + 1, np.int64)  # the tuples of the latest row's prefixes, by length
    prefixes[0] = empty_tuple
    count_object = last_length = 0
    has_memory = True
    for row in range(len(rows)):
        length = 0
        while length < last_length and rows[row, length] == rows[row - 1, length]:
            length += 1
        while has_memory and length < rows.shape[1] and rows[row, length] != NO_ITEM:
            Py_DecRef(prefixes[length + 1])
            prefixes[length + 1] = PySequence_Concat(prefixes[length], singles[unsigned(rows[row, length])])
            length += 1
            has_memory = prefixes[length] != 0
        last_length = length
        if row and counts[row] == counts[row - 1]:
            Py_IncRef(count_object)
        else:
            count_object = PyLong_FromSsize_t(int(counts[row]))
        pair = PyTuple_New(2)
        if not (has_memory and count_object and pair):
            PyErr_Clear()
            has_memory = False
            break
        Py_IncRef(prefixes[length])
        PyTuple_SetItem(pair, 0, prefixes[length])
        PyTuple_SetItem(pair, 1, count_object)
        PyList_SetItem(pairs, row, pair)
    for prefix in prefixes[1:]:
        Py_DecRef(prefix)
    return has_memory
