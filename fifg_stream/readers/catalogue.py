"""A table of product ids and names."""

from collections.abc import Callable
from pathlib import Path

from fifg_stream.readers.files import find_inputs
from fifg_stream.readers.inputs import open_table
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ColumnNames, ReadSettings
from fifg_stream.readers.tables.layout import Plan, find_column
from fifg_stream.readers.tables.shapes import WORDS_FOR, has_header_words, likely_header, words_in


def read_catalogue(path: Path, reading: ReadSettings) -> dict[str, str]:
    """Its columns are those of --item-column and --name-column if it has them, or else plain from its header."""
    (found,) = find_inputs([path])
    report = ReadReport(found.name)
    table = open_table(found, ReadSettings(encoding=reading.encoding), report)
    if not table.head.rows:
        return {}
    top = 0 if table.head.is_named else likely_header(table.head.rows)
    header = table.head.rows[top]
    is_header = table.head.is_named or len(header) > 2 or all(has_header_words([cell]) for cell in header)
    item, name = _columns(header, reading.columns, report) if is_header or len(header) < 2 else (0, 1)
    plan = Plan(header, table.head.lines[top] + is_header, cells=[item], name=name)
    names: dict[str, str] = {}
    for block in table.blocks(plan):
        for line, label, text in zip(block.lines.tolist(), block.cells, block.columns[name], strict=True):
            if label and text and names.setdefault(label, text) != text:
                raise report.refusal(f"{label!r} is named both {names[label]!r} and {text!r}", line)
    return {label.removesuffix(".0"): text for label, text in names.items()} | names  # as pandas writes whole numbers


def _columns(header: list[str], given: ColumnNames, report: ReadReport) -> tuple[int, int]:
    words = list(map(words_in, header))

    def only(tests: list[Callable[[set[str]], object]], taken: int | None) -> int | None:
        """The column that the first test to fit any picks, if it picks just one."""
        for test in tests:
            if found := [c for c, some in enumerate(words) if c != taken and some and test(some)]:
                return found[0] if len(found) == 1 else None
        return None

    products, names, ids = (WORDS_FOR[role] for role in ("item", "name", "id"))
    name_tests = [
        lambda w: "name" in w and w <= products | names,
        lambda w: w & names and w <= products | names,
        names.__and__,
    ]
    name = next(iter(find_column(header, given.name)), only(name_tests, None))
    id_tests = [
        lambda w: w & products and w & ids,
        (products - {"product", "item"}).__and__,
        ids.__ge__,
        products.__and__,
    ]
    item = next(iter(find_column(header, given.item)), only(id_tests, name))
    if item is not None and name is not None:
        return item, name
    if len(header) == 2:
        return (1, 0) if item == 1 or name == 0 else (0, 1)
    found = ", ".join(map(repr, header[:20]))
    raise report.refusal(
        f"a catalogue needs one column of ids and one of names, such as id and name, and it has {found}"
    )
