"""Records of the itemset topic."""

from fifg_stream.model.times import iso_time
from fifg_stream.output.result_table import ResultTable, json_rows, json_text

MAX_ITEMSET_BYTES, MAX_RULE_BYTES = 900_000, 80_000  # together under Kafka's default limit
_LEAST_ROW_BYTES = 50


def result_record(itemsets: ResultTable, rules: ResultTable | None, mined_ms: int) -> str:
    """One JSON object that fits a Kafka record: the best rows, and whether any itemsets were left out."""
    rows, truncated = _first_rows(itemsets, MAX_ITEMSET_BYTES)
    opening = next(json_text(itemsets, mined_at=iso_time(mined_ms), truncated=truncated))
    more = b"" if rules is None else b', "rules": [%s]' % _first_rows(rules, MAX_RULE_BYTES)[0]
    return b"".join([opening, rows, b"]", more, b"}"]).decode()


def _first_rows(sheet: ResultTable, most_bytes: int) -> tuple[bytes, bool]:
    rows, between = b"", f'}}, {{"{next(iter(sheet.columns))}": '.encode()  # in a label, its quotes would be escaped
    for block in json_rows(sheet.head(most_bytes // _LEAST_ROW_BYTES)):
        if len(rows := rows + block) > most_bytes:
            return rows[: max(rows.rfind(between, 0, most_bytes) + 1, 0)], True
    return rows, len(sheet) > most_bytes // _LEAST_ROW_BYTES
