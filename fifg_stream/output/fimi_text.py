"""Tables of itemsets as FIMI text, which has one itemset on each line, as in `jam tea (2)`."""

from collections.abc import Iterator, Mapping

import numpy as np

from fifg_stream.output.result_table import ItemLists, ResultTable
from fifg_stream.output.row_text import NumberCells, TextCells, rows_text
from fifg_stream.text import quoted


def tables_fimi(tables: Mapping[str | None, ResultTable]) -> Iterator[bytes]:
    """Yield FIMI text in pieces. A group's itemsets follow a comment that names the group."""
    for group, table in tables.items():
        if group is not None:
            yield f"# {quoted(group)}\n".encode()
        items, names = table.columns["items"], table.context.names
        assert isinstance(items, ItemLists)
        labels = list(map(str, items.labels))
        figures = np.asarray(table.columns["count" if table.header["measure"] == "exact" else "support"])
        cells: list[TextCells | NumberCells] = [
            TextCells("", items.ids, list(map(_word, labels)), " "),
            NumberCells(" (", figures),
        ]
        if names:
            product_names = [quoted(names[label]) if label in names else "null" for label in labels]
            cells.append(TextCells(") # ", items.ids, product_names, ", "))
        yield from rows_text(len(table), cells, "\n" if names else ")\n")


def _word(label: str) -> str:
    """Return a label as it is, or in quotes if it could be misread."""
    is_plain = label.isprintable() and " " not in label and label[0] not in '"('
    return label if is_plain else quoted(label)
