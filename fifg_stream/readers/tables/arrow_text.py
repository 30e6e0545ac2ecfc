"""Turns Arrow arrays of any type into columns of text. Each distinct value is converted, and held, only once."""

import json
import re
from bisect import bisect
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import accumulate, chain, pairwise
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from fifg_stream.model.arrays import Ids, Longs, offsets_of
from fifg_stream.model.labels import Labels
from fifg_stream.readers.tables.blocks import column_of, trimmed_column
from fifg_stream.text import label_of

_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_MOST_DIGITS = 100  # 1E+999999 is a decimal too, but is not worth writing out
_SAMPLE_CHARACTERS = 2000
_SAMPLE_ITEMS = 200


class Unreadable(Exception):
    """A column has no text to give. The cause follows the column's name in a message.

    A source of batches gives one of these in place of an array, since it matters only if the column is wanted.
    """

    def __init__(self, cause: str, *, has_lists: bool = False) -> None:
        super().__init__(cause)
        self.has_lists = has_lists


def neither_text_nor_numbers(what: str, *, has_lists: bool = False) -> Unreadable:
    """Return the error for a column that holds values of another kind, such as "records"."""
    return Unreadable(
        f"holds {'lists of ' if has_lists else ''}{what}, which are neither text nor numbers", has_lists=has_lists
    )


def is_list(kind: Any) -> bool:
    """Return whether an Arrow type is one of the kinds of list."""
    kinds = pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
    return isinstance(kind, kinds) and not pa.types.is_map(kind)


def check_type(kind: Any) -> None:
    """Raise `Unreadable` unless a type's values are single values, or lists of them."""
    value = kind.value_type if is_list(kind) else kind
    if pa.types.is_nested(getattr(value, "storage_type", value)):
        raise neither_text_nor_numbers("lists" if is_list(value) else "records", has_lists=is_list(kind))


def as_column(arrays: Sequence[Any]) -> Labels:
    """Return arrays of single values, joined end to end, as one column of trimmed text."""
    kinds = {str(array.type) for array in arrays}
    if len(arrays) == 1:
        return trimmed_column(*_encoded(arrays[0]))
    if len(kinds) == 1 and not pa.types.is_dictionary(arrays[0].type):
        return as_column([pa.concat_arrays(arrays)])
    names, ids = zip(*map(_encoded, arrays), strict=True)
    merged = column_of(list(chain.from_iterable(names)))
    starts = accumulate(map(len, names), initial=0)
    return Labels(
        merged.names, np.concatenate([merged.ids[start:][own] for start, own in zip(starts, ids, strict=False)])
    )


def as_cells(lists: Any) -> tuple[Longs, Labels]:
    """Return an array of lists as offsets and cells.

    A missing list becomes one blank cell, as a blank line does. An empty list stays empty.
    """
    cells = as_column([lists.flatten()])
    sizes = np.from_dlpack(lists.value_lengths().fill_null(-1))
    missing_at = offsets_of(np.maximum(sizes, 0))[:-1][sizes < 0]
    return offsets_of(np.abs(sizes)), trimmed_column(
        [*cells.names, ""], np.insert(cells.ids, missing_at, len(cells.names))
    )


def sample_cells(array: Any) -> list[str]:
    """Return an array's cells as text for a table's head. A list is JSON, and a long text or list is cut short."""
    offsets, cells = as_cells(array) if is_list(array.type) else (None, as_column([array]))
    texts = [name[:_SAMPLE_CHARACTERS] for name in cells.names]
    if offsets is None:
        return [texts[i] for i in cells.ids.tolist()]
    rows = []
    for (start, end), is_present in zip(pairwise(offsets.tolist()), array.is_valid().to_pylist(), strict=True):
        items = [texts[i] for i in cells.ids[start:end][:_SAMPLE_ITEMS].tolist()]
        n_kept = bisect(list(accumulate(map(len, items))), _SAMPLE_CHARACTERS)
        rows.append(json.dumps(items[:n_kept], ensure_ascii=False) if is_present else "")
    return rows


def _encoded(array: Any) -> tuple[list[str], Ids]:
    """Return the texts of the values that an array uses, and the place of each entry among them."""
    try:
        is_dictionary = pa.types.is_dictionary(array.type)
        keys = array.indices if is_dictionary else _hashable(array)
        encoded = keys.dictionary_encode(null_encoding="encode")
        values = (
            _hashable(array.dictionary, is_distinct=True).take(encoded.dictionary)
            if is_dictionary
            else encoded.dictionary
        )
        kind = array.type.value_type if is_dictionary else array.type
        return _texts(values, kind), np.from_dlpack(encoded.indices).astype(np.int32)
    except UnicodeError as error:
        raise Unreadable("holds text that is not UTF-8") from error
    except (pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        raise neither_text_nor_numbers("values of a special type") from error
    except (ValueError, OverflowError, IndexError) as error:
        raise Unreadable("holds a value that is damaged or out of range") from error


def _hashable(array: Any, *, is_distinct: bool = False) -> Any:
    """Return an array in a type that pyarrow can find the distinct values of, and can pick from if it `is_distinct`."""
    kind = array.type
    if getattr(kind, "extension_name", "").startswith("arrow."):  # those of pandas mean nothing without pandas
        return array.storage
    if pa.types.is_null(kind) or (is_distinct and pa.types.is_string_view(kind)):
        return array.cast(pa.large_string())
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return array.cast(pa.decimal128(kind.precision, kind.scale))
    return array.cast(pa.float64()) if pa.types.is_floating(kind) else array


def _texts(values: Any, kind: Any) -> list[str]:
    """Return values as text, given the type of their column. A missing value is blank."""
    if pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):  # whole numbers, as ids are, are much quicker to write as integers
            values, kind = values.cast(pa.int64()), pa.int64()
    write: Any = str
    if isinstance(kind, pa.UuidType):
        write = lambda value: str(UUID(bytes=value))  # noqa: E731
    elif isinstance(values.type, pa.BaseExtensionType):
        raise neither_text_nor_numbers("values of a special type")
    elif pa.types.is_floating(kind):
        write = label_of
    elif pa.types.is_decimal(kind):
        write = decimal_text
    elif "binary" in str(values.type):
        write = bytes_text
    elif pa.types.is_duration(kind):
        values = values.cast(pa.duration("us"), safe=False) if kind.unit == "ns" else values
    elif pa.types.is_time(kind):
        values, write = values.cast(pa.string()), _without_last_zeros
    elif pa.types.is_timestamp(kind) and kind.tz:
        # To print any zone, pyarrow needs the system's zone data. The values are in UTC already, so drop the zone.
        values, write = values.cast(pa.timestamp(kind.unit)).cast(pa.string()), "{}Z".format
    else:
        return [text or "" for text in values.cast(pa.large_string()).to_pylist()]
    return ["" if value is None else write(value) for value in values.to_pylist()]


def decimal_text(number: Decimal) -> str:
    """Return a decimal in its plainest form: 7.000 is 7, and 1.50 is 1.5."""
    if abs(number.adjusted()) > _MOST_DIGITS:
        return str(number)
    return _without_last_zeros(f"{number:f}") if number else "0"


def bytes_text(value: bytes) -> str:
    """Return bytes as the UTF-8 text that they hold, or as hexadecimal such as 0x00ff if they are not text."""
    if not _CONTROL_BYTE.search(value):
        with suppress(UnicodeError):
            return value.decode()
    return f"0x{value.hex()}"


def _without_last_zeros(text: str) -> str:
    return text.rstrip("0").removesuffix(".") if "." in text else text
