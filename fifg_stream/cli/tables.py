"""Reports as aligned columns or as JSON. Cells are only ever text: nothing in them is markup or an escape code."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.cells import cell_len

from fifg_stream.model.position import offset_and_index
from fifg_stream.model.times import iso_time
from fifg_stream.text import printable

TABLE_ROWS = 20


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> None:
    """`align` has `<` or `>` for each column."""
    lines = [[printable(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for cell, width, side in zip(line, widths, align, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if side == "<" else padding + cell)
        print("  ".join(cells).rstrip())


def json_fields(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Times as ISO 8601, and positions as an offset and an index."""
    shown: dict[str, Any] = {}
    for key, value in pairs:
        if key.endswith("_ms"):
            shown[key.removesuffix("_ms")] = iso_time(value)
        else:
            shown[key] = offset_and_index(value) if key in ("start", "end") and value is not None else value
    return shown
