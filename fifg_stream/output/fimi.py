"""Itemsets as FIMI text."""

from collections.abc import Iterator

import numpy as np

from fifg_stream.output.result_table import ItemLists, ResultTable
from fifg_stream.output.row_text import Figure, Listed, rows_text
from fifg_stream.text import quoted


def fimi_text(sheet: ResultTable) -> Iterator[bytes]:
    items, names, figures = (
        sheet.columns["items"],
        sheet.setting.names,
        sheet.columns["count" if sheet.header["measure"] == "exact" else "support"],
    )
    assert isinstance(items, ItemLists)
    labels = list(map(str, items.labels))
    words = [
        label if label.isprintable() and " " not in label and label[0] not in '"(' else quoted(label)
        for label in labels
    ]
    parts: list[Listed | Figure] = [Listed("", items.ids, words, " "), Figure(np.asarray(figures), " ({})".format)]
    if names:
        parts.append(
            Listed(" # ", items.ids, [quoted(names[label]) if label in names else "null" for label in labels], ", ")
        )
    return rows_text(len(sheet), parts, "\n")
