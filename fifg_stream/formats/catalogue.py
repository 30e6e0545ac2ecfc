"""A table of product ids and names."""

from pathlib import Path

from fifg_stream.formats.files import find_inputs
from fifg_stream.formats.inputs import open_table
from fifg_stream.formats.reading import Columns, Reading
from fifg_stream.formats.report import ReadReport
from fifg_stream.formats.tables.layout import Plan, find_column
from fifg_stream.formats.tables.shapes import likely_header, words_in

_NAME_WORDS = {"name", "description", "title"}
_ID_WORDS = {"id", "sku", "code", "stockcode", "barcode", "ean", "upc", "item", "product"}


def read_catalogue(path: Path, reading: Reading) -> dict[str, str]:
    """Its columns are those of --item-column and --name-column if it has them, or else plain from its header."""
    (found,) = find_inputs([path])
    report = ReadReport(found.name)
    table = open_table(found, Reading(encoding=reading.encoding), report)
    if not table.head.rows:
        return {}
    top = 0 if table.head.is_named else likely_header(table.head.rows)
    header = table.head.rows[top]
    item, name = _columns(header, reading.columns, report)
    is_header = table.head.is_named or len(header) > 2 or bool(words_in(" ".join(header)) & (_NAME_WORDS | _ID_WORDS))
    plan = Plan(header, table.head.lines[top] + is_header, cells=[item], name=name)
    names: dict[str, str] = {}
    for block in table.blocks(plan):
        for line, label, text in zip(block.lines.tolist(), block.cells, block.columns[name], strict=True):
            if label and text and names.setdefault(label, text) != text:
                raise report.refusal(f"{label!r} is named both {names[label]!r} and {text!r}", line)
    return names


def _columns(header: list[str], given: Columns, report: ReadReport) -> tuple[int, int]:
    words = list(map(words_in, header))
    names = find_column(header, given.name) or [c for c, some in enumerate(words) if some & _NAME_WORDS]
    items = find_column(header, given.item) or [
        c for c, some in enumerate(words) if some & _ID_WORDS and c not in names
    ]
    if len(names) == 1 and items and items[0] != names[0]:
        return items[0], names[0]
    if len(header) == 2:
        return 0, 1
    found = ", ".join(map(repr, header[:20]))
    raise report.refusal(f"a catalogue needs a column of ids and one of names, such as id and name, and it has {found}")
