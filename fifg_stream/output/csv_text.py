"""Result tables as CSV. A list of items is a JSON list in one cell, so it loads back and is never run as a formula."""

from collections.abc import Iterator, Mapping

from fifg_stream.output.result_table import ResultTable
from fifg_stream.output.row_text import CellSyntax, columns_text
from fifg_stream.text import quoted, spreadsheet_text


def tables_csv(tables: Mapping[str | None, ResultTable], group_column: str | None) -> Iterator[bytes]:
    """Yield CSV in pieces. If the tables are by group, and not one under None, the first column has the group."""
    with_names = any(table.context.names for table in tables.values())
    for number, (group, table) in enumerate(tables.items()):
        columns = table.named_columns(always=with_names)
        first_heading, first_cell = ("", "") if group is None else (f"{group_column},", f"{_text_cell(group)},")
        if number == 0:
            yield f"{first_heading}{','.join(columns)}\n".encode()
        leads = [first_cell] + [","] * (len(columns) - 1)
        yield from columns_text(list(columns.values()), leads, "\n", CellSyntax('"[', ']"', _list_item, _text_cell, ""))


def _list_item(label: str | None) -> str:
    return quoted(label).replace('"', '""') if label else "null"


def _text_cell(text: str | None) -> str:
    cell = spreadsheet_text(text or "")
    needs_quotes = any(character in cell for character in '",;')
    return '"{}"'.format(cell.replace('"', '""')) if needs_quotes else cell
