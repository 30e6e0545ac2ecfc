"""Reads a Parquet file, or a folder of them, as a table."""

import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING

from fifg_stream.readers.folders import find_parts, is_parquet, name_of
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.streams import Content
from fifg_stream.readers.tables.rows import Table

if TYPE_CHECKING:
    from fifg_stream.readers.tables.arrow import Batch
    from fifg_stream.readers.tables.parquet_file import ParquetFile


def open_parquet(content: Content, settings: ReadSettings, report: ReadReport) -> Table:
    """Return Parquet data as a table. The parts of a folder follow each other, and their columns are matched by name.

    Parquet is read from its end, so data that comes from a pipe, or was compressed whole, goes to a file first.
    """
    from fifg_stream.readers.tables.arrow import ArrowTable  # pyarrow is slow to load, so only when it is needed
    from fifg_stream.readers.tables.parquet_file import ParquetFile

    if content.path and content.path.is_dir():
        parts = find_parts(content.path)
        files = [ParquetFile(part.path, name_of(part.path), part.partitions) for part in parts]
        report.locate = partial(_locate, files)
    elif content.path and is_parquet(content.path):
        files = [ParquetFile(content.path, report.name, {})]
    else:
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        copy.writelines(content.chunks)
        files = [ParquetFile(copy, report.name, {})]
    names = list(dict.fromkeys(name for file in files for name in file.column_names))

    def read_batches(columns: list[int], n_rows: int) -> Iterator[Batch]:
        for file in files:
            yield from file.batches([names[c] for c in columns], n_rows)

    return ArrowTable(names, read_batches, report)


def _locate(files: list[ParquetFile], row: int) -> tuple[str, int]:
    """Return the part that has a row of the whole table, and the row's number in that part."""
    rows_before = [0, *accumulate(file.n_rows for file in files[:-1])]
    number = bisect_left(rows_before, row) - 1
    return files[number].name, row - rows_before[number]
