"""Python lists to arrays, and itemsets to tuples.

Making and reading Python's objects is most of the time that mining them takes, and numpy would handle each twice. So
these kernels hold the interpreter's lock and call its stable C interface, with objects known by their `id`.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
from numba import types

from fifg_stream.errors import InputError
from fifg_stream.mining.itemsets import NO_ITEM, ItemsetArray
from fifg_stream.model.arrays import Floats, Ids, Longs, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.labels import Labels
from fifg_stream.model.limits import as_basket_sets
from fifg_stream.runtime.jit import locked_kernel, unsigned
from fifg_stream.text import label_of

_RECENT = 1 << 14  # objects remembered by address, since most lists hold the same few again and again


def _python(name: str, result: Any, arguments: int) -> Any:
    return types.ExternalFunction(name, result(*[types.intp] * arguments))


_list_item = _python("PyList_GetItem", types.intp, 2)
_look_up = _python("PyObject_GetItem", types.intp, 2)
_as_int = _python("PyLong_AsSsize_t", types.intp, 1)
_new_int = _python("PyLong_FromSsize_t", types.intp, 1)
_joined = _python("PySequence_Concat", types.intp, 2)
_new_tuple = _python("PyTuple_New", types.intp, 1)
_put_in_tuple = _python("PyTuple_SetItem", types.intc, 3)
_put_in_list = _python("PyList_SetItem", types.intc, 3)
_hold = _python("Py_IncRef", types.void, 1)
_release = _python("Py_DecRef", types.void, 1)
_clear_error = _python("PyErr_Clear", types.void, 0)


def from_lists(baskets: Sequence[Iterable[Any]], first: int = 0) -> Baskets:
    """`first` is the number of the first, for messages."""
    lists: list[Any] = list(baskets)
    if not (kinds := set(map(type, lists))) <= {list}:
        for kind in kinds:
            if issubclass(kind, str | bytes) or not issubclass(kind, Iterable):
                raise InputError(
                    f"basket {first + list(map(type, lists)).index(kind)} is {kind.__name__}, not a list of items"
                )
        lists = list(map(list, lists))
    offsets = offsets_of(np.fromiter(map(len, lists), np.int64, len(lists)))
    ids, number = np.empty(offsets[-1], np.int32), defaultdict[Hashable, int](count().__next__)
    if (failed := _read(id(lists), id(number), offsets, ids)) >= 0:
        raise InputError(f"basket {first + failed} holds something that cannot be an item")
    kinds = set(map(type, number))
    label: Any = str if kinds == {int} else str.strip if kinds == {str} else label_of
    labels = list(map(label, number))
    if kinds != {int} and len(distinct := dict.fromkeys(["", *labels])) <= len(labels):
        places = dict(zip(distinct, range(-1, len(distinct) - 1), strict=True))
        ids, labels = np.array(list(map(places.get, labels)), np.int32)[ids], list(distinct)[1:]
    try:
        offsets, items, problems = as_basket_sets(offsets, Labels(labels, ids))
    except UnicodeError:
        raise InputError("an item is not valid Unicode") from None
    if problems:
        raise InputError(f"basket {first + min(problems)}: {problems[min(problems)]}")
    return Baskets.numbered(offsets, items)


def to_lists(itemsets: ItemsetArray, items: Sequence[str]) -> list[tuple[tuple[str, ...], int]]:
    """Each itemset as a tuple of items, with its count."""
    pairs: list[Any] = [None] * len(itemsets)
    singles = list(zip(items))
    addresses = np.fromiter(map(id, singles), np.int64, len(singles))
    if not _write(itemsets.items, itemsets.values, addresses, id(()), id(pairs)):
        raise MemoryError
    return pairs


@locked_kernel
def _read(lists: int, number: int, offsets: Longs, ids: Ids) -> int:
    """Returns the basket at which Python raised, or -1."""
    recent = np.zeros((_RECENT, 2), np.int64)
    for b in range(len(offsets) - 1):
        basket = _list_item(lists, b)
        for j in range(offsets[b + 1] - offsets[b]):
            address = _list_item(basket, j)
            slot = unsigned((address >> 4 ^ address >> 18) & _RECENT - 1)
            if recent[slot, 0] != address or not address:
                found = _look_up(number, address) if address else 0
                if not found:
                    _clear_error()
                    return b
                recent[slot, 0], recent[slot, 1] = address, _as_int(found)
                _release(found)
            ids[unsigned(offsets[b] + j)] = recent[slot, 1]
    return -1


@locked_kernel
def _write(rows: Ids, values: Floats, singles: Longs, empty: int, pairs: int) -> bool:
    """A row's tuple is that of its beginning, which is usually at hand, with one more. False if memory ran out."""
    beginnings = np.zeros(rows.shape[1] + 1, np.int64)  # of the latest row, by length
    beginnings[0], number, length, is_well = empty, 0, 0, True
    for x in range(len(rows)):
        c = 0
        while c < length and rows[x, c] == rows[x - 1, c]:
            c += 1
        while is_well and c < rows.shape[1] and rows[x, c] != NO_ITEM:
            _release(beginnings[c + 1])
            beginnings[c + 1] = _joined(beginnings[c], singles[unsigned(rows[x, c])])
            c, is_well = c + 1, beginnings[c + 1] != 0
        if x and values[x] == values[x - 1]:
            _hold(number)
        else:
            number = _new_int(int(values[x]))
        length, pair = c, _new_tuple(2)
        if not (is_well and number and pair):
            _clear_error()
            is_well = False
            break
        _hold(beginnings[length])
        _put_in_tuple(pair, 0, beginnings[length])
        _put_in_tuple(pair, 1, number)
        _put_in_list(pairs, x, pair)
    for c in range(1, len(beginnings)):
        _release(beginnings[c])
    return is_well
