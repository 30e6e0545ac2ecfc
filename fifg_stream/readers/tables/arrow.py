"""Arrow arrays to blocks. pyarrow is slow to load, so this is imported only when a table needs it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from fifg_stream.model.arrays import Longs, offsets_of
from fifg_stream.model.labels import Labels
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.blocks import Block, trimmed
from fifg_stream.readers.tables.layout import MAX_COLUMNS, Head, Plan
from fifg_stream.text import label_of

_HEAD_CELLS = 200_000
_BLOCK_CELLS = 1 << 21

Batches = Callable[[list[int], int], Iterable[Sequence[Any]]]  # those columns, about that many rows at a time


def csv_block(run: bytes, delimiter: str, width: int, plan: Plan) -> Block | None:
    """With lines numbered from 0. None unless each line is one row, of the table's width."""
    from pyarrow import csv

    names, wanted = list(map(str, range(width))), [*plan.columns, *plan.cells]
    included = [names[c] for c in dict.fromkeys(wanted)]
    try:
        table = csv.read_csv(
            pa.BufferReader(run + b"\n"),  # this blank line is a row only if no quote is left open
            csv.ReadOptions(use_threads=False, block_size=len(run) + 2, column_names=names),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(include_columns=included, column_types=dict.fromkeys(included, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != (lines := run.count(b"\n")) + 1:
        return None
    return _block([table.column(names[c]).combine_chunks()[:lines] for c in wanted], plan, 0)


class ArrowTable:
    def __init__(self, schema: Any, batches: Batches, report: ReadReport) -> None:
        self._batches = batches
        self._report = report
        report.unit = "row"
        names = [name.strip() for name in schema.names]
        lists = frozenset(c for c, kind in enumerate(schema.types) if _is_list(kind))
        sample: list[list[str]] = []
        if len(names) <= MAX_COLUMNS:
            with self._errors():
                first = next(iter(batches(list(range(len(names))), _HEAD_CELLS // max(len(names), 100) + 2)), [])
            sample = list(map(list, zip(*map(_shown, first), strict=True)))
        self.head = Head([names, *sample] if names else [], list(range(len(sample) + 1)), True, lists)

    def blocks(self, plan: Plan) -> Iterator[Block]:
        wanted, first = [*plan.columns, *plan.cells], 1
        with self._errors():
            for arrays in self._batches(wanted, _BLOCK_CELLS // max(len(wanted), 8)):
                yield (block := _block(arrays, plan, first))
                first += len(block)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise self._report.refusal(f"a column that is wanted holds neither text nor numbers ({error})") from error
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise self._report.refusal(f"it cannot be read ({str(error).strip()})") from error


def _block(arrays: Sequence[Any], plan: Plan, first_line: int) -> Block:
    """The arrays are the plan's columns, and then its cells."""
    columns, cells, n = arrays[: len(plan.columns)], arrays[len(plan.columns) :], len(arrays[0])
    if len(cells) == 1 and _is_list(cells[0].type):
        offsets, flat = _unnested(cells[0])
    else:
        by_column = _labels(cells)
        offsets = np.arange(n + 1) * len(cells)
        flat = Labels(by_column.names, by_column.ids.reshape(len(cells), n).T.ravel())
    named = {number: _labels([array]) for number, array in zip(plan.columns, columns, strict=True)}
    return Block(np.arange(first_line, first_line + n), named, offsets, flat)


def _unnested(lists: Any) -> tuple[Longs, Labels]:
    """A missing list becomes one blank cell, as a blank line does. An empty list stays empty."""
    flat, sizes = _labels([lists.flatten()]), np.from_dlpack(lists.value_lengths().fill_null(-1))
    places = offsets_of(np.maximum(sizes, 0))[:-1][sizes < 0]
    return offsets_of(np.abs(sizes)), trimmed([*flat.names, ""], np.insert(flat.ids, places, len(flat.names)))


def _labels(arrays: Sequence[Any]) -> Labels:
    """The arrays end to end."""
    if len({array.type for array in arrays}) > 1:
        arrays = list(map(_text, arrays))
    joined = pa.concat_arrays(arrays) if len(arrays) > 1 else arrays[0]
    if pa.types.is_dictionary(joined.type) or pa.types.is_null(joined.type):
        joined = _text(joined)
    encoded = joined.dictionary_encode(null_encoding="encode")
    return trimmed(
        [name or "" for name in _text(encoded.dictionary).to_pylist()], np.from_dlpack(encoded.indices).astype(np.int32)
    )


def _text(array: Any) -> Any:
    if pa.types.is_dictionary(array.type):
        array = _text(array.dictionary).take(array.indices)
    elif pa.types.is_floating(array.type):
        encoded = array.cast(pa.float64()).dictionary_encode()
        texts = list(map(label_of, encoded.dictionary.to_pylist()))
        array = pa.array(texts, pa.string()).take(encoded.indices)
    elif pa.types.is_timestamp(array.type) and array.type.tz:
        array = _utc_text(array)
    return array.cast(pa.string())


def _utc_text(times: Any) -> Any:
    """Return times that have a zone as text in UTC. To print any zone, pyarrow needs the system's zone data."""
    from pyarrow import compute

    without_zone = times.cast(pa.timestamp(times.type.unit))  # the values are in UTC already
    return compute.binary_join_element_wise(without_zone.cast(pa.string()), "Z", "")


def _shown(array: Any) -> list[str]:
    try:
        return list(_labels([array]))
    except pa.ArrowException:
        return ["(nested)"] * len(array)


def _is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))
