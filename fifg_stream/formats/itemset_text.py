"""The two forms that only itemsets have: FIMI text, and the worker's record."""

from collections.abc import Iterator

import numpy as np

from fifg_stream.formats.rowtext import Figure, Listed, rows_text
from fifg_stream.formats.sheets import Items, Sheet, json_rows, json_text
from fifg_stream.formats.text import iso_time, quoted

MAX_ITEMSET_BYTES, MAX_RULE_BYTES = 900_000, 80_000  # together under Kafka's default limit
_LEAST_ROW_BYTES = 50


def fimi_text(sheet: Sheet) -> Iterator[bytes]:
    items, names, figures = (
        sheet.columns["items"],
        sheet.setting.names,
        sheet.columns["count" if sheet.header["measure"] == "exact" else "support"],
    )
    assert isinstance(items, Items)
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


def result_record(itemsets: Sheet, rules: Sheet | None, mined_ms: int) -> str:
    """One JSON object that fits a Kafka record: the best rows, and whether any itemsets were left out."""
    rows, truncated = _first_rows(itemsets, MAX_ITEMSET_BYTES)
    opening = next(json_text(itemsets, mined_at=iso_time(mined_ms), truncated=truncated))
    more = b"" if rules is None else b', "rules": [%s]' % _first_rows(rules, MAX_RULE_BYTES)[0]
    return b"".join([opening, rows, b"]", more, b"}"]).decode()


def _first_rows(sheet: Sheet, most_bytes: int) -> tuple[bytes, bool]:
    rows, between = b"", f'}}, {{"{next(iter(sheet.columns))}": '.encode()  # in a label, its quotes would be escaped
    for block in json_rows(sheet.head(most_bytes // _LEAST_ROW_BYTES)):
        if len(rows := rows + block) > most_bytes:
            return rows[: max(rows.rfind(between, 0, most_bytes) + 1, 0)], True
    return rows, len(sheet) > most_bytes // _LEAST_ROW_BYTES
