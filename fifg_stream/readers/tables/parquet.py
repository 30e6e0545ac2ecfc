"""Reads a Parquet file as a table."""

import tempfile
from collections.abc import Iterator
from typing import Any

from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.readers.streams import Content
from fifg_stream.readers.tables.rows import Table


def open_parquet(content: Content, settings: ReadSettings, report: ReadReport) -> Table:
    """Return Parquet data as a table.

    Parquet is read from its end, so data that comes from a pipe, or was compressed whole, goes to a file first.
    """
    import pyarrow.parquet  # slow to load, so only when it is needed

    from fifg_stream.readers.tables.arrow import ArrowTable

    source: Any = content.path.open("rb") if content.path else None
    if not source or source.read(4) != b"PAR1":
        source = tempfile.TemporaryFile()  # noqa: SIM115
        source.writelines(content.chunks)
    try:
        file = pyarrow.parquet.ParquetFile(source, pre_buffer=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise report.refusal(f"it cannot be read as Parquet ({str(error).strip()})") from error
    # pandas writes its index last. An unnamed index is dropped, and a named one goes first, as in the CSV of a frame.
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    kept = (column for column in file.schema_arrow if not column.name.startswith("__index_level_"))
    schema = pyarrow.schema(sorted(kept, key=lambda column: column.name not in indexes))
    if len(set(schema.names)) < len(schema.names):
        raise report.refusal("two of its columns have the same name")

    def read_batches(columns: list[int], n_rows: int) -> Iterator[list[Any]]:
        names = [schema.names[c] for c in columns]
        for batch in file.iter_batches(n_rows, columns=list(dict.fromkeys(names)), use_threads=False):
            yield [batch.column(name) for name in names]

    return ArrowTable(schema, read_batches, report)
