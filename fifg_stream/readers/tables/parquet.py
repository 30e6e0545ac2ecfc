"""A Parquet file as a table."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from fifg_stream.readers.compression import peeked
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.arrow import ArrowTable


def open_parquet(path: Path | None, content: Iterable[bytes], report: ReadReport) -> ArrowTable:
    """Parquet is read from its end, so what comes from a pipe, or was compressed whole, goes to a file first."""
    start, content = peeked(content, bool)
    source: Any = path.open("rb") if path else None
    if not source or source.read(4) != start[:4]:
        source = tempfile.TemporaryFile()  # noqa: SIM115
        source.writelines(content)
    try:
        file = parquet.ParquetFile(source, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise report.refusal(f"it cannot be read as Parquet ({str(error).strip()})") from error
    # pandas puts its index last, where its CSV has it first.
    indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    kept = (column for column in file.schema_arrow if not column.name.startswith("__index_level_"))
    schema = pa.schema(sorted(kept, key=lambda column: column.name not in indexes))

    def batches(columns: list[int], rows: int) -> Iterator[list[Any]]:
        names = [schema.names[c] for c in columns]
        for batch in file.iter_batches(rows, columns=list(dict.fromkeys(names)), use_threads=False):
            yield [batch.column(name) for name in names]

    if len(set(schema.names)) < len(schema.names):
        raise report.refusal("two of its columns have the same name")
    return ArrowTable(schema, batches, report)
