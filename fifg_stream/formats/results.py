"""A result as JSON, CSV or FIMI text, a piece at a time so that a large one is never held as text."""

import json
from collections.abc import Iterator
from typing import Any

from fifg_stream.formats.text import iso_time, quoted
from fifg_stream.mining.query import Measure
from fifg_stream.mining.result import Result

MAX_RECORD_BYTES = 900_000  # under Kafka's default limit

_CAVEATS = {
    Measure.GSUP: "Gsup figures are upper bounds on support: these items may never have been bought together.",
    Measure.MIN: "Figures under min are upper bounds on support: these items may never have been bought together.",
    Measure.PRODUCT: "Figures under product are estimates that assume items sell independently within a granule.",
}


def notes(result: Result) -> list[str]:
    """What a reader must know so as not to misread the result."""
    query = result.query
    said = [_CAVEATS[query.measure]] if query.measure in _CAVEATS else []
    if query.measure is Measure.GSUP and query.length is None and query.max_length is None:
        lengths = query.longest if query.shortest == query.longest else f"{query.shortest} to {query.longest}"
        said.append(f"Under gsup the length is {lengths}, unless --length or --max-length says otherwise.")
    if query.gamma:
        said.append("The dynamic minimum support (--gamma) can drop itemsets that are frequent.")
    if not result.baskets:
        said.append("There are no baskets.")
    elif result.best_missed is not None:
        share = result.best_missed / result.baskets
        best = f"{result.best_missed}/{result.baskets}"
        said.append(f"No itemset was found at this threshold. The best support is {best} ({share * 100:.3g}%).")
    elif not result:
        said.append(f"No itemset was found {'at this threshold' if query.has_threshold else 'of this length'}.")
    return [*said, *result.omissions]


def min_count(result: Result) -> int | None:
    """The threshold in baskets, where it is a count."""
    query = result.query
    if query.measure is not Measure.EXACT or not query.has_threshold:
        return None
    return int(query.floor(result.baskets, query.shortest))


def json_text(result: Result) -> Iterator[str]:
    yield _opening(_header(result))
    yield from _json_rows(result)
    yield "]}\n"


def result_record(result: Result, mined_ms: int) -> str:
    """One JSON object that fits a Kafka record: the best rows, and whether any were left out."""
    rows, size = [], 0
    for row in _json_rows(result):
        if (size := size + len(row)) > MAX_RECORD_BYTES:
            break
        rows.append(row)
    header = _header(result) | {"mined_at": iso_time(mined_ms), "truncated": len(rows) < len(result)}
    return "".join([_opening(header), *rows, "]}"])


def csv_text(result: Result) -> Iterator[str]:
    """Items are a JSON list, which loads back whatever the labels are and which no spreadsheet takes for a formula."""
    cells = [quoted(label).replace('"', '""') for label in result.labels]
    yield "items,length,count,support,gsup\n"
    for items, count, support, gsup in result.rows():
        yield f'"[{", ".join([cells[item] for item in items])}]",{len(items)},{count or ""},{support},{gsup}\n'


def fimi_text(result: Result) -> Iterator[str]:
    words = [label if _is_plain_word(label) else quoted(label) for label in result.labels]
    for items, count, support, _ in result.rows():
        yield f"{' '.join([words[item] for item in items])} ({count or support})\n"


def _is_plain_word(label: str) -> bool:
    return label.isprintable() and " " not in label and label[0] not in '"('


def _header(result: Result) -> dict[str, Any]:
    query = result.query
    return {
        "baskets": result.baskets,
        "granules": result.granules,
        "measure": query.measure.value,
        "min_count": min_count(result),
        "top": query.best,
        "min_length": query.shortest,
        "max_length": query.longest,
        "notes": notes(result),
        "total": len(result),
    }


def _opening(header: dict[str, Any]) -> str:
    return json.dumps(header | {"itemsets": []}).removesuffix("]}")


def _json_rows(result: Result) -> Iterator[str]:
    strings = [json.dumps(label) for label in result.labels]
    comma = ""
    for items, count, support, gsup in result.rows():
        listed = ", ".join([strings[item] for item in items])
        yield f'{comma}{{"items": [{listed}], "count": {count or "null"}, "support": {support}, "gsup": {gsup}}}'
        comma = ", "
