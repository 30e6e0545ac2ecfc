"""Reads the columns of one Parquet file in batches, without unpacking any that is past the limits."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from fifg_stream.errors import InputError
from fifg_stream.readers.tables.arrow import Batch
from fifg_stream.readers.tables.arrow_text import Unreadable, check_type, is_list
from fifg_stream.readers.tables.parquet_sizes import measure, oversized

_DELTA_TEXT = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}  # pyarrow cannot read these as a dictionary
_DICTIONARY = {"PLAIN_DICTIONARY", "RLE_DICTIONARY"}
_JOINED_BYTES = 8 << 20


class ParquetFile:
    """A Parquet file, with a column for each of its partition values. It is open only while it is being read."""

    def __init__(self, source: Path | IO[bytes], name: str, partitions: dict[str, str]) -> None:
        self.name = name
        self._source = source
        self._partitions = partitions
        with self._errors("its end is missing, damaged or encrypted"), self._open() as opened:
            file = parquet.ParquetFile(opened)
            self.n_rows: int = file.metadata.num_rows
            schema = file.schema_arrow
            names = [name for name in schema.names if not name.startswith("__index_level_")]
        if len(set(names)) < len(names):
            raise InputError(f"{name}: two of its columns have the same name")
        # pandas writes its index last. An unnamed index is dropped, and a named one goes first, as in a frame's CSV.
        with suppress(ValueError, LookupError, TypeError):
            indexes = schema.pandas_metadata["index_columns"]
            names = sorted(names, key=lambda name: name not in indexes)
        self.column_names = [*names, *partitions]

    def batches(self, names: list[str], n_rows: int) -> Iterator[Batch]:
        """Yield the named columns, about `n_rows` rows at a time. A file with no rows gives one empty batch."""
        with (
            self._errors("its data is damaged, or is packed in a way that is not supported"),
            self._open() as source,
        ):
            for count, arrays in _joined(_Reader(source, names).pieces(n_rows), n_rows):
                columns = [arrays[name] if name in arrays else self._absent(name, count) for name in names]
                yield Batch(count, columns, self.name)

    def _open(self) -> AbstractContextManager[IO[bytes]]:
        return self._source.open("rb") if isinstance(self._source, Path) else nullcontext(self._source)

    def _absent(self, name: str, n_rows: int) -> Any:
        """Return what stands for a column that is not in the file itself."""
        if name not in self._partitions:
            return Unreadable("is missing, though other files of the folder have it")
        return pa.DictionaryArray.from_arrays(np.zeros(n_rows, np.int32), [self._partitions[name]])

    @contextmanager
    def _errors(self, cause: str) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError) as error:
            if isinstance(error, FileNotFoundError | PermissionError):
                cause = str(error.strerror)
            raise InputError(f"{self.name}: it cannot be read as Parquet: {cause}") from error


# A number of rows, and an array or an `Unreadable` for each column, by name.
_Piece = tuple[int, dict[str, Any]]


class _Reader:
    """Some columns of an open file. Text that the file has in a dictionary is read as one, so it is held only once."""

    def __init__(self, source: IO[bytes], names: list[str]) -> None:
        self._source = source
        plain = parquet.ParquetFile(source)
        self._metadata = plain.metadata
        self._groups = [plain.metadata.row_group(number) for number in range(plain.num_row_groups)]
        self._places: dict[str, int] = {}  # of each column that can be read, among the file's columns of plain values
        self._nested: dict[str, Unreadable] = {}
        schema, wanted = plain.schema_arrow, set(names)
        for field, place in zip(schema, accumulate(map(_count_leaves, schema.types), initial=0), strict=False):
            if field.name in wanted:
                try:
                    check_type(field.type)
                    self._places[field.name] = place
                except Unreadable as error:
                    self._nested[field.name] = error
        self._file = parquet.ParquetFile(
            source,
            metadata=plain.metadata,
            read_dictionary=list(filter(self._has_dictionary, self._places.values())),
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # nanoseconds reach only the year 2262
        )
        schema = self._file.schema_arrow
        self._types = {name: schema.field(name).type for name in self._places}
        self._columns = {name: self._file.schema.column(place) for name, place in self._places.items()}

    def _has_dictionary(self, place: int) -> bool:
        encodings = {encoding for group in self._groups for encoding in group.column(place).encodings}
        return bool(encodings & _DICTIONARY) and not encodings & _DELTA_TEXT

    def pieces(self, n_rows: int) -> Iterator[_Piece]:
        """Yield the rows in pieces of at most `n_rows`. Each row group has its own dictionaries, so none spans two."""
        if not self._metadata.num_rows:
            yield 0, self._nested | {name: pa.nulls(0, kind) for name, kind in self._types.items()}
        for number, group in enumerate(self._groups):
            left_out = self._nested | self._too_large(group)
            names = [name for name in self._places if name not in left_out]
            places = [self._places[name] for name in names]
            for batch in self._file.reader.iter_batches(n_rows, [number], places, use_threads=False):
                arrays = {name: _with_meaning(batch.column(name), self._columns[name]) for name in names}
                yield batch.num_rows, left_out | arrays

    def _too_large(self, group: Any) -> dict[str, Unreadable]:
        sizes = {}
        for name, kind in self._types.items():
            is_dictionary = pa.types.is_dictionary(kind.value_type if is_list(kind) else kind)
            chunk = group.column(self._places[name])
            sizes[name] = measure(self._source, chunk, self._columns[name], keeps_dictionary=is_dictionary)
        return {
            name: Unreadable(cause, has_lists=is_list(self._types[name])) for name, cause in oversized(sizes).items()
        }


def _count_leaves(kind: Any) -> int:
    """Return how many columns of plain values Parquet stores a type in."""
    kind = getattr(kind, "storage_type", kind)
    return sum(_count_leaves(kind.field(number).type) for number in range(kind.num_fields)) or 1


def _with_meaning(array: Any, column: Any) -> Any:
    """Return an array with what only Parquet's own type says: that INT96 times are in UTC, or that bytes are UUIDs."""
    if column.physical_type == "INT96":
        kind = pa.timestamp("us", "UTC")
    elif column.logical_type.type == "UUID":
        kind = pa.uuid()
    else:
        return array
    return array.cast(pa.list_(kind) if is_list(array.type) else kind)


def _joined(pieces: Iterator[_Piece], n_rows: int) -> Iterator[_Piece]:
    """Yield the pieces with the small ones joined, since each block of a table has a cost of its own."""
    waiting: list[_Piece] = []
    rows = size = 0
    for count, arrays in pieces:
        waiting.append((count, arrays))
        rows += count
        size += sum(array.get_total_buffer_size() for array in arrays.values() if isinstance(array, pa.Array))
        if 2 * rows >= n_rows or size > _JOINED_BYTES:
            yield rows, _concatenated(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield rows, _concatenated(waiting)


def _concatenated(pieces: list[_Piece]) -> dict[str, Any]:
    joined = {}
    for name in pieces[0][1]:
        arrays = [piece[name] for _, piece in pieces]
        unreadable = [array for array in arrays if isinstance(array, Unreadable)]
        joined[name] = (unreadable or arrays)[0] if unreadable or len(arrays) == 1 else pa.concat_arrays(arrays)
    return joined
